"""Checking the files of an edit or a commit against what others have reserved."""

from anyio.lowlevel import checkpoint

from actors.queries.reader import Reader
from actors.queries.registry import answers
from actors.store.statements import LIVE_RESERVATIONS, ROOMS_JOINED
from bus import limits
from bus.access.identity import Right
from bus.contract.reservations import CheckPaths, HeldPath, HeldPaths
from bus.refusals import Code, Refusal
from bus.repos.glob_sets import Subject, sets_of
from bus.wire import Json


@answers(CheckPaths)
async def check_paths(reader: Reader, query: CheckPaths) -> HeldPaths:
    taken = {glob: each for each in await _exclusive_of_others(reader, query.repo) for glob in each["paths"]}
    found: dict[str, Json] = {}
    for globs in sets_of(tuple(taken), Subject.FILE):
        found |= {path: taken[glob] for path in query.paths if path not in found and (glob := globs.first(path))}
        await checkpoint()  # other requests get their turn between two sets
    if not found:
        return {"held": []}
    names = await reader.names(each["holder"] for each in found.values())
    held: list[HeldPath] = [
        {
            "path": path,
            "holder": names.of(each["holder"], each["circle"]),
            "circle": reader.seats[each["circle"]].name,
            "expires_at": each["expires_at"],
        }
        for path in query.paths
        if (each := found.get(path))
    ]
    return {"held": held}


async def _exclusive_of_others(reader: Reader, repo: str | None) -> list[Json]:
    """All of them or a refusal, since a check against only some would let a reserved file through."""
    rooms = {room["id"] for room in await reader.db.rows(ROOMS_JOINED, reader.me.id, repo)}
    among = [id_ for id_ in reader.circles_with(Right.READ) if id_ in rooms or not reader.seats[id_].found]
    rows = await reader.db.rows(LIVE_RESERVATIONS, among, reader.now, limits.CHECKED_RESERVATIONS + 1)
    if len(rows) > limits.CHECKED_RESERVATIONS:
        message = f"Your circles hold over {limits.CHECKED_RESERVATIONS:,} reservations, which is too many to check."
        raise Refusal(Code.BLOCKED, f"{message} Have some released, or leave some circles.")
    return [row for row in rows if row["holder"] != reader.me.id and not row["shared"]]
