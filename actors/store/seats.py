"""Loading an identity's seats, by circle id and in order of name. Load no more than a request concerns."""

from collections.abc import Iterable

from actors.rules.model.seats import Seat
from actors.store.database import Sql
from actors.store.statements import SEATS
from bus.wire import Json


async def load_seats(db: Sql, identity: str, called: str | None = None) -> dict[str, Seat]:
    return {row["id"]: Seat.from_row(row) for row in await _rows(db, identity, called)}


async def circle_names(db: Sql, identity: str, called: str | None = None) -> dict[str, str]:
    return {row["id"]: row["name"] for row in await _rows(db, identity, called)}


async def seats_among(db: Sql, identity: str, circles: Iterable[str]) -> dict[str, Seat]:
    rows = await db.rows(SEATS, identity, ids, None) if (ids := list(set(circles))) else []
    return {row["id"]: Seat.from_row(row) for row in rows}


async def _rows(db: Sql, identity: str, called: str | None) -> list[Json]:
    """Those that a name may mean. If it means none, or none is given, all: a refusal then suggests the nearest."""
    meant = await db.rows(SEATS, identity, None, called) if called else []
    return meant or await db.rows(SEATS, identity, None, None)
