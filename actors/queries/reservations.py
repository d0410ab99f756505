"""Reading who holds which paths."""

from actors.queries.pages import page, rows_as
from actors.queries.reader import Reader
from actors.queries.registry import answers
from actors.store.statements import LIVE_RESERVATIONS
from bus import limits
from bus.contract.reservations import ListReservations, ReservationLine, ReservationList
from bus.contract.results import UNTRUSTED
from bus.repos.globs import Matcher


@answers(ListReservations)
async def list_reservations(reader: Reader, query: ListReservations) -> ReservationList:
    found, offset = await live(reader, reader.readable(query.circle)), int(query.cursor or 0)
    if query.paths:
        matcher = Matcher()
        found = [each for each in found if any(matcher.overlapping(glob, query.paths) for glob in each["paths"])]
    shown, paged = page(found[offset:], offset, len(found))
    return {"reservations": shown, **paged, "trust": UNTRUSTED}


async def live(reader: Reader, among: list[str], *, mine: bool | None = None) -> list[ReservationLine]:
    """Everyone's, or only the caller's, or only the others'."""
    rows = await reader.db.rows(LIVE_RESERVATIONS, among, reader.now, limits.LISTED_RESERVATIONS)
    if not (rows := [row for row in rows if mine in (None, row["holder"] == reader.me.id)]):
        return []
    names = await reader.names(row["holder"] for row in rows)
    lines = [
        row | {"circle": reader.seats[row["circle"]].name, "holder": names.of(row["holder"], row["circle"])}
        for row in rows
    ]
    return rows_as(ReservationLine, lines)
