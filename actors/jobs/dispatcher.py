"""The dispatcher: it offers each ready task of a pool to one agent that is free and listening, in any circle.

Who is free is known only across a tenant's circles, so hosts share this job by tenant. The dispatcher keeps the circles
in memory, and looks at a tenant's when it hears of a change. A claim or an offer can end with time alone, so it
looks at the circles that have one on every tick. An agent that counts as idle only because its sensor has gone silent
is found by the next full round.
"""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress

import anyio
from nats.aio.msg import Msg

from actors.rules.model.state import Circle
from actors.rules.tasks.dispatch import Move, dispatch, is_under_way
from actors.runtime.clock import Clock, SteadyClock
from actors.runtime.partitions import Partitions, Rounds
from actors.runtime.roll import call_roll
from actors.store.circles import load_circles
from actors.store.database import Database
from actors.store.guardrails import load_brakes
from actors.store.statements import CIRCLES_WITH_POOLS, POOLS_OF_TENANTS
from bus.access.changes import AccessChange
from bus.access.identity import Kind
from bus.refusals import Refusal
from bus.transport import client, subjects
from bus.transport.connection import Connection
from bus.transport.subjects import Changed, partition_of
from bus.wire import Json

TICK_S = 1.0
SEND_S = 3.0
FREEING = (Changed.AGENTS, Changed.QUEUE, Changed.OTHER)  # after these, an agent may be free


class Dispatcher:
    def __init__(
        self, db: Database, bus: Connection, clock: Clock, steady: SteadyClock, partitions: Partitions
    ) -> None:
        self._db = db
        self._bus = bus
        self._clock = clock
        self._partitions = partitions
        self._rounds = Rounds(partitions, steady)
        self._pools: dict[str, list[Circle]] = {}  # this and the next: by tenant
        self._under_way: dict[str, list[Circle]] = {}
        self._stirred: set[str] = set()
        self._looking = anyio.Lock()

    @asynccontextmanager
    async def following(self) -> AsyncIterator[None]:
        async with (
            self._bus.subscription(subjects.ALL_CHANGES, self._on_change),
            self._bus.subscription(subjects.ACCESS_CHANGED, self._on_access_changed),
        ):
            yield

    async def tick(self) -> None:
        if self._rounds.due:
            await self.look()
            return
        async with self._looking:
            stirred, self._stirred = self._stirred, set()
            with self._rounds.due_if_failing():
                await self._refresh(stirred, await self._db.rows(POOLS_OF_TENANTS, list(stirred)) if stirred else [])
                await self._dispatch(self._under_way | {id_: self._pools[id_] for id_ in stirred if id_ in self._pools})

    async def look(self) -> None:
        """Read all the pools of this host's tenants afresh."""
        async with self._looking:
            with self._rounds.round():
                self._stirred.clear()
                rows = await self._db.rows(CIRCLES_WITH_POOLS, list(self._partitions.held))
                self._pools, self._under_way = {}, {}
                await self._refresh((), rows)
                await self._dispatch(self._pools)

    async def _refresh(self, tenants: Collection[str], rows: list[Json]) -> None:
        """Replace these tenants' pools by those that the rows name. Only a circle whose head has moved is loaded."""
        known = {circle.id: circle for tenant in tenants for circle in self._pools.pop(tenant, ())}
        if moved := [row["id"] for row in rows if row["id"] not in known or known[row["id"]].head != row["head"]]:
            known |= {circle.id: circle for circle in await load_circles(self._db, moved)}
        for tenant in tenants:
            self._under_way.pop(tenant, None)
        for circle in (known[row["id"]] for row in rows if row["id"] in known):
            self._pools.setdefault(circle.tenant, []).append(circle)
            if is_under_way(circle):
                self._under_way.setdefault(circle.tenant, []).append(circle)

    async def _dispatch(self, pools: dict[str, list[Circle]]) -> None:
        """It reads outside the task group, which would wrap an outage in an error that is logged as a bug."""
        moves = [(tenant, move) for tenant, circles in pools.items() for move in await self._moves(tenant, circles)]
        async with anyio.create_task_group() as sending:
            for tenant, move in moves:
                sending.start_soon(self._send, tenant, move)

    async def _moves(self, tenant: str, circles: list[Circle]) -> list[Move]:
        agents = (each.id for circle in circles for each in circle.members.values() if each.kind is Kind.AGENT)
        roll = await call_roll(self._db, self._bus, await load_brakes(self._db, tenant), now := self._clock(), agents)
        return list(dispatch(circles, roll.of, roll.holding_claims, now))

    async def _send(self, tenant: str, move: Move) -> None:
        self._stirred.add(tenant)  # the next tick decides again, whatever becomes of this move
        with suppress(Refusal):
            await client.send(self._bus, *move, None, SEND_S)

    async def _on_change(self, message: Msg) -> None:
        tenant, change = message.subject.rpartition(".")[2], message.data.decode()
        matters = change == Changed.POOL or (change in FREEING and tenant in self._pools)
        if matters and partition_of(tenant) in self._partitions.held:
            self._stirred.add(tenant)

    async def _on_access_changed(self, message: Msg) -> None:
        """The resume of the whole server is announced only in this way."""
        change = AccessChange.decode(message.data)
        self._stirred.update(self._pools if change.of_everyone else filter(self._pools.__contains__, change.whose))
