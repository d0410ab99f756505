"""Reading who holds which paths."""

from actors.queries.pages import page
from actors.queries.reader import Reader
from actors.store.statements import LIVE_RESERVATIONS
from bus import limits
from bus.contract.base import UNTRUSTED
from bus.contract.reservations import ListReservations
from bus.repos.globs import Matcher
from bus.wire import Json

READ_RESERVATIONS = 5 * limits.RESERVED_GLOBS


async def list_reservations(reader: Reader, query: ListReservations) -> Json:
    found, offset = await live(reader, reader.readable(query.circle)), int(query.cursor or 0)
    if query.paths:
        matcher = Matcher()
        found = [each for each in found if any(matcher.overlapping(glob, query.paths) for glob in each["paths"])]
    return page("reservations", found[offset:], offset, len(found)) | UNTRUSTED


async def live(reader: Reader, among: list[str], *, mine: bool | None = None) -> list[Json]:
    """Everyone's, or only the caller's, or only the others'."""
    rows = await reader.db.rows(LIVE_RESERVATIONS, among, reader.now, READ_RESERVATIONS)
    if not (rows := [row for row in rows if mine in (None, row["holder"] == reader.me.id)]):
        return []
    names = await reader.names(row["holder"] for row in rows)
    return [
        row | {"circle": reader.seats[row["circle"]].name, "holder": names.of(row["holder"], row["circle"])}
        for row in rows
    ]
