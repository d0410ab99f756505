"""One caller's view of the room at one moment."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

from actors.queries.readings import Readings
from actors.rules.model import rights
from actors.rules.model.allowances import Quotas
from actors.rules.model.brakes import Brakes
from actors.rules.model.seats import Seat
from actors.rules.model.state import Circle
from actors.runtime.roll import Roll, call_roll
from actors.store.circles import load_circles
from actors.store.database import Sql
from actors.store.seats import seats_among
from actors.store.statements import CIRCLES_WITH_OPEN_TASKS, NAMES, READ_AS_GUEST
from bus.access.addressing import choose_circle
from bus.access.identity import SYSTEM, Principal, Right
from bus.contract.circles import OwnCircle
from bus.transport.connection import Connection
from bus.wire import Json

WHILE_ARCHIVED = frozenset({Right.READ, Right.MODERATE, Right.MANAGE})
FORMER_GUEST = "(a former guest)"


@dataclass(frozen=True, slots=True)
class Names:
    """Identities' names. A name ends in `@tenant` in a shared circle, and if it is another tenant's."""

    rows: dict[str | None, Json]
    reader: "Reader"

    def of(self, identity: str | None, circle: str) -> str | None:
        if (row := self.rows.get(identity)) is None:
            return SYSTEM if identity == SYSTEM else None
        seat = self.reader.seats[circle]
        if seat.reads_from and row["tenant"] not in (seat.tenant, self.reader.me.tenant):
            return FORMER_GUEST  # with whom the host shared earlier is not part of this guest's share
        in_full = seat.shared or row["tenant"] != self.reader.me.tenant
        return f"{row['name']}@{row['tenant_name']}" if in_full else str(row["name"])


@dataclass(frozen=True, slots=True)
class Reader:
    db: Sql
    bus: Connection
    me: Principal
    now: datetime
    seats: dict[str, Seat]  # by circle id, in order of name; only those that the query concerns
    brakes: Brakes
    quotas: Quotas
    readings: Readings
    usual: str | None = None  # the circle that is meant if none is named

    @property
    def stopped(self) -> list[str]:
        """The caller's circles in which a switch stops it."""
        return [id_ for id_ in self.seats if self.brakes.stop(self.me, id_)]

    async def with_seats(self, seats: dict[str, Seat]) -> "Reader":
        """From here on, the database gives this snapshot no words from before the caller became their guest."""
        reader = replace(self, seats=self.seats | seats)
        if any(seat.reads_from for seat in seats.values()):
            shares = {id_: seat.reads_from for id_, seat in reader.seats.items() if seat.reads_from}
            await self.db.value(READ_AS_GUEST, shares)
        return reader

    async def also_in(self, circles: Iterable[str]) -> "Reader":
        """A reader that also has whatever seats the caller holds in these circles."""
        return await self.with_seats(await seats_among(self.db, self.me.id, set(circles) - self.seats.keys()))

    async def looking_into(self, circles: dict[str, str]) -> "Reader":
        """A reader that can also name those who acted in these circles, given by id, but gets none of their words."""
        shares = {id_: seat.reads_from for id_, seat in self.seats.items()} | dict.fromkeys(circles, 2**53)
        await self.db.value(READ_AS_GUEST, shares)
        outside = {id_: Seat.outside(id_, name, self.me.tenant) for id_, name in circles.items()}
        return replace(self, seats=outside | self.seats)

    def rights(self, seat: Seat) -> frozenset[Right]:
        granted = frozenset() if self.brakes.stop(self.me, seat.id) else rights.effective(self.me, seat.roles)
        return granted & WHILE_ARCHIVED if seat.archived else granted

    def own_circle(self, seat: Seat) -> OwnCircle:
        roles = [role.name for role in seat.roles]
        circle = OwnCircle(name=seat.name, id=seat.id, roles=roles, rights=sorted(self.rights(seat)))
        return {**circle, **seat.marks}

    def choose(self, wanted: str | None) -> str:
        """An archived circle is meant only if it is named, or is all that the caller has."""
        names = {id_: seat.name for id_, seat in self.seats.items() if wanted or not seat.archived}
        return choose_circle(names or {id_: seat.name for id_, seat in self.seats.items()}, wanted or self.usual)

    def seat(self, wanted: str | None) -> Seat:
        """The one circle meant, if the caller may read it."""
        seat = self.seats[self.choose(wanted)]
        self.brakes.require_running(self.me, seat.id)
        rights.require(Right.READ, self.me, seat.roles)
        return seat

    def readable(self, wanted: str | None = None) -> list[str]:
        """The circle named, or else all that the caller may read."""
        if wanted or len(self.seats) == 1:
            return [self.seat(wanted).id]
        return self.circles_with(Right.READ)

    def circles_with(self, right: Right, among: list[str] | None = None) -> list[str]:
        return [id_ for id_ in (self.seats if among is None else among) if right in self.rights(self.seats[id_])]

    async def circle(self, wanted: str | None) -> Circle:
        [circle] = await load_circles(self.db, [self.seat(wanted).id])
        return replace(circle, name=self.seats[circle.id].name)

    async def circles_at_work(self, among: list[str]) -> list[Circle]:
        """Those of these circles that have open tasks."""
        ids = await self.db.column(CIRCLES_WITH_OPEN_TASKS, among)
        return await load_circles(self.db, ids) if ids else []

    async def roll(self, agents: Iterable[str]) -> Roll:
        return await call_roll(self.db, self.bus, self.brakes, self.now, agents)

    async def names(self, ids: Iterable[str | None]) -> Names:
        rows = await self.db.rows(NAMES, list(set(ids) - {SYSTEM, None}))
        return Names({row["id"]: row for row in rows}, self)
