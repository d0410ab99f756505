"""Answering a query: the snapshot, the brakes and the caller's circles, which every answer starts from."""

from dataclasses import replace

from actors.queries.reader import Reader
from actors.queries.readings import Readings
from actors.queries.registry import ANSWERS, UNSEATED_QUERIES
from actors.queries.usual import usual_circle
from actors.rules.model.allowances import Quotas
from actors.runtime.clock import Clock
from actors.runtime.service import signed_in
from actors.store.database import Database
from actors.store.guardrails import require_valid_token
from actors.store.seats import load_seats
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
        self._readings = Readings()

    async def answer(self, query: AnyRequest, principal: Principal | None) -> AnyResult:
        me = signed_in(principal)
        async with self._db.transaction(snapshot=True) as db:
            brakes = await require_valid_token(db, me, now := self._clock())
            if not isinstance(query, WHILE_STOPPED):
                brakes.require_running(me)
            reader = Reader(db, self._bus, me, now, {}, brakes, self._quotas, self._readings)
            if type(query) not in UNSEATED_QUERIES:
                reader = await _seated(reader, query)
            return await ANSWERS[type(query)](reader, query)


async def _seated(reader: Reader, query: AnyRequest) -> Reader:
    named = query.circle if isinstance(query, CircleQuery) else None
    reader = await reader.with_seats(await load_seats(reader.db, reader.me.id, named))
    if isinstance(query, CircleQuery) and named is None and len(reader.seats) > 1:
        return replace(reader, usual=await usual_circle(reader, query.cited_seq()))
    return reader


import_all("actors.queries")
