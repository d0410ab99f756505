"""Listening to an inbox subject on an agent's behalf."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from nats.aio.msg import Msg
from prometheus_client import Gauge

from bus import limits
from bus.access.identity import Principal
from bus.pointers import Notice
from bus.refusals import Code, Refusal, unavailable
from bus.transport import subjects
from bus.transport.connection import Connection
from bus.wire import loads

OPEN = Gauge("agent_room_subscriptions", "Wakers and waits that this edge listens for")


class Subscription:
    """A bounded queue of notices. After an overflow or a reconnect it holds one that says to read afresh."""

    def __init__(self) -> None:
        self._notices: list[Notice] = []  # an `asyncio.Queue` would take 3 KB for each idle waker
        self._arrived = asyncio.Event()
        self.pings: dict[str, str] = {}  # where to send the pong; a waker never names a subject itself

    async def next(self) -> Notice:
        while not self._notices:
            self._arrived.clear()
            await self._arrived.wait()
        return self._notices.pop(0)

    async def receive(self, message: Msg) -> None:
        notice: Notice = loads(message.data)
        if "ping" in notice:
            self.pings = dict(list(self.pings.items())[-limits.QUEUED_NOTICES :]) | {notice["ping"]: message.reply}
        if len(self._notices) >= limits.QUEUED_NOTICES:
            self.note_gap()
        elif any(notice.values()):  # an empty one only asked whether anyone listens
            self._notices.append(notice)
            self._arrived.set()

    def note_gap(self) -> None:
        self._notices = [Notice(pointers=[], reread=True)]
        self._arrived.set()


class Subscriptions:
    def __init__(self, bus: Connection) -> None:
        self._bus = bus
        self._per_identity: Counter[str] = Counter()
        self._total = 0

    @asynccontextmanager
    async def to_inbox_of(self, principal: Principal) -> AsyncIterator[Subscription]:
        if self._per_identity[principal.id] >= limits.SUBSCRIPTIONS_PER_IDENTITY:
            message = f"{limits.SUBSCRIPTIONS_PER_IDENTITY} wakers and waits are open for this identity. End some."
            raise Refusal(Code.RATE_LIMITED, message)
        if self._total >= limits.SUBSCRIPTIONS or not self._bus.connected:
            raise unavailable("This edge cannot listen for you now.")
        subscription = Subscription()
        self._count(principal.id, +1)
        try:
            with self._bus.on_reconnect(subscription.note_gap):
                async with self._bus.subscription(subjects.inbox(principal.tenant, principal.id), subscription.receive):
                    await self._bus.publish(subjects.changes(principal.tenant), subjects.Changed.AGENTS.encode())
                    yield subscription
        finally:
            self._count(principal.id, -1)

    def _count(self, identity: str, change: int) -> None:
        self._total += change
        self._per_identity[identity] += change
        if not self._per_identity[identity]:
            del self._per_identity[identity]
        OPEN.inc(change)
