"""Dismissing pointers. An inbox spans circles and is no part of any chain, so this is no circle's command."""

import uuid
from typing import cast

from actors.rules.model.receipts import Key, Receipt
from actors.runtime.announce import announce_change
from actors.runtime.clock import Clock
from actors.runtime.service import signed_in
from actors.store.circles import read_receipts, receipt_row
from actors.store.database import Database, Sql
from actors.store.guardrails import require_valid_token
from actors.store.seats import circle_names
from actors.store.statements import ADD_RECEIPT, DISMISS, DISMISS_LOSSES, RECEIPT_BY_KEY, SHARE_BRAKES
from bus.access.addressing import NO_CIRCLE, choose_circle
from bus.access.identity import Kind, Principal
from bus.contract.base import AnyRequest, result_of
from bus.contract.inbox import Dismiss, Dismissed
from bus.pointers import DROPPED
from bus.transport.connection import Connection


class Inboxes:
    def __init__(self, db: Database, bus: Connection, clock: Clock) -> None:
        self._db = db
        self._bus = bus
        self._clock = clock

    async def answer(self, request: AnyRequest, principal: Principal | None) -> Dismissed:
        assert isinstance(request, Dismiss)
        result = await self._dismiss_once(request, me := signed_in(principal))
        if me.kind is Kind.HUMAN:
            await announce_change(self._bus, me.tenant)
        return result

    async def _dismiss_once(self, request: Dismiss, me: Principal) -> Dismissed:
        async with self._db.transaction() as db:
            await db.value(SHARE_BRAKES)
            brakes = await require_valid_token(db, me, self._clock())
            by_ids_alone = me.kind is Kind.HUMAN and request.up_to is None  # no switch stops her in any circle
            names = {} if by_ids_alone else await circle_names(db, me.id)
            circle = NO_CIRCLE if request.up_to is None else choose_circle(names, request.circle)
            brakes.require_running(me, circle)
            stopped = [id_ for id_ in names if brakes.stop(me, id_)]
            if request.key is None:
                return await _dismiss(db, me.id, circle, request, stopped)
            key = Key.of(me.id, request.key, request)
            if not (receipt := read_receipts(await db.value(RECEIPT_BY_KEY, circle, key.hash)).retried(key)):
                result = await _dismiss(db, me.id, circle, request, stopped)
                receipt = Receipt.success(str(uuid.uuid4()), key, result, self._clock())
                await db.value(ADD_RECEIPT, receipt_row(receipt) | {"circle": circle})
            return cast(Dismissed, result_of(receipt.reply))


async def _dismiss(db: Sql, identity: str, circle: str, request: Dismiss, stopped: list[str]) -> Dismissed:
    dismissed = await db.value(DISMISS, identity, request.ids, circle, request.up_to, stopped)
    if DROPPED in request.ids and await db.value(DISMISS_LOSSES, identity):
        dismissed += 1
    return {"dismissed": dismissed}
