"""Answering a query: the snapshot, the brakes and the caller's circles, which every answer starts from."""

from dataclasses import replace

from actors.queries.reader import Reader
from actors.queries.registry import ANSWERS
from actors.queries.usual import usual_circle
from actors.rules.model.allowances import Quotas
from actors.rules.model.seats import Seat
from actors.runtime.clock import Clock
from actors.runtime.service import signed_in
from actors.store.database import Database
from actors.store.guardrails import load_brakes
from actors.store.statements import SEATS
from bus.access.identity import Principal
from bus.contract.base import AnyRequest, CircleQuery
from bus.contract.guardrails import Standing
from bus.contract.inbox import OpenPointers
from bus.contract.results import AnyResult
from bus.system.modules import import_all
from bus.transport.connection import Connection

WHILE_STOPPED = (Standing, OpenPointers)  # to a stopped agent, these say only that it is stopped


class Queries:
    def __init__(self, db: Database, bus: Connection, clock: Clock, quotas: Quotas) -> None:
        self._db = db
        self._bus = bus
        self._clock = clock
        self._quotas = quotas

    async def answer(self, query: AnyRequest, principal: Principal | None) -> AnyResult:
        me = signed_in(principal)
        async with self._db.transaction(snapshot=True) as db:
            brakes, now = await load_brakes(db, me.tenant, me), self._clock()
            brakes.require_token(me, now)
            if not isinstance(query, WHILE_STOPPED):
                brakes.require_running(me)
            seats = {row["id"]: Seat.from_row(row) for row in await db.rows(SEATS, me.id)}
            reader = Reader(db, self._bus, me, now, seats, brakes, self._quotas)
            await reader.keep_to_its_shares()
            if isinstance(query, CircleQuery) and query.circle is None and len(seats) > 1:
                reader = replace(reader, usual=await usual_circle(reader, query.cited_seq()))
            return await ANSWERS[type(query)](reader, query)


import_all("actors.queries")
