"""Reading artifacts."""

from actors.queries.log import why_withheld
from actors.queries.pages import PAGE_CHARS, fit, size, total_of
from actors.queries.reader import Reader
from actors.rules.model.seats import Seat
from actors.store.statements import ARTIFACT, ARTIFACT_PAGE
from bus import limits
from bus.contract.artifacts import GetArtifact
from bus.contract.base import UNTRUSTED
from bus.refusals import Code, Refusal
from bus.wire import Json, loads


async def get_artifact(reader: Reader, query: GetArtifact) -> Json:
    seat = reader.seat(query.circle)
    if query.name is None:
        return await _list(reader, seat, query.offset)
    if not (row := await reader.db.row(ARTIFACT, seat.id, query.name, query.version)):
        raise Refusal(Code.NOT_FOUND, "This circle has no such artifact or version. Leave `name` out to list them.")
    words, marks = row.pop("words"), {mark: row.pop(mark) for mark in ("quarantined", "before_sharing")}
    about = {"name": query.name} | row | {"author": (await reader.names([row["author"]])).of(row["author"], seat.id)}
    if words is None:
        return about | {"content": None, "withheld": why_withheld(marks), "next": None}
    whole: str = loads(words)["content"]
    part = whole[query.offset : query.offset + PAGE_CHARS]
    while (excess := size(part) - PAGE_CHARS) > 0:  # no character takes more than two once it is quoted
        part = part[: -(excess // 2 + 1)]
    end = query.offset + len(part)
    return about | {"chars": len(whole), "content": part, "next": end if end < len(whole) else None} | UNTRUSTED


async def _list(reader: Reader, seat: Seat, offset: int) -> Json:
    rows = await reader.db.rows(ARTIFACT_PAGE, seat.id, offset, limits.PAGE_ITEMS)
    total, names = total_of(rows), await reader.names(row["author"] for row in rows)
    shown = fit([row | {"author": names.of(row["author"], seat.id)} for row in rows])
    end = offset + len(shown)
    return {"artifacts": shown, "total": total, "next": end if end < total else None} | UNTRUSTED
