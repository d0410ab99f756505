"""Pulling commands from the partitions whose leases this host holds."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio
from anyio.abc import TaskGroup
from nats.aio.msg import Msg
from nats.js.kv import KeyValue

from actors.runtime.leases import Leases
from actors.runtime.metrics import PARTITIONS
from actors.runtime.supervise import repeat
from bus.transport import topology
from bus.transport.connection import BUS_ERRORS, Connection
from bus.wire import dumps

RENEW_S = 1.0
PULL_S = 1.0
PULL = dumps({"batch": 20_000, "expires": int(2 * PULL_S * 1e9)})


class Partitions:
    def __init__(
        self, bus: Connection, tasks: TaskGroup, accept: Callable[[Msg], Awaitable[None]], replicas: int
    ) -> None:
        self._jetstream = bus.nats.jetstream(timeout=2)
        self._bus = bus
        self._tasks = tasks
        self._accept = accept
        self._replicas = replicas
        self._leases = Leases(self._jetstream)
        self._bucket: KeyValue | None = None
        self._pulling: dict[int, anyio.CancelScope] = {}

    @property
    def held(self) -> set[int]:
        return set(self._pulling)

    def start_over(self) -> None:
        """NATS may have lost everything, and a missing consumer looks just like an idle one."""
        self._bucket = None
        self._leases.doubt()
        self._pull_only(set())

    async def balance(self) -> None:
        try:
            if (bucket := self._bucket) is None:
                await topology.ensure_stream(self._jetstream, self._replicas)
                bucket = self._bucket = await topology.ensure_leases(self._jetstream, self._replicas)
            share = await self._leases.my_share(bucket)
            self._pull_only(self.held & share)
            for partition in self._leases.held - share:
                await self._leases.release(partition)
            for partition in sorted(share):
                await self._leases.hold(bucket, partition)
        except BUS_ERRORS:
            self.start_over()
            raise
        self._pull_only(self._leases.held)

    async def hand_over(self) -> None:
        self._pull_only(set())
        with suppress(*BUS_ERRORS):
            await self._leases.leave()

    def _pull_only(self, partitions: set[int]) -> None:
        for partition in self.held - partitions:
            self._pulling.pop(partition).cancel()
        for partition in partitions - self.held:
            self._pulling[partition] = scope = anyio.CancelScope()
            self._tasks.start_soon(self._keep_pulling, partition, scope)
        PARTITIONS.set(len(self._pulling))

    async def _keep_pulling(self, partition: int, scope: anyio.CancelScope) -> None:
        with scope:
            await repeat("pulling commands", lambda: self._pull(partition), 0.25)

    async def _pull(self, partition: int) -> None:
        """Overlapping requests, so that one always stands. The library's `fetch` holds a command back until its batch
        is in, which made a flooded circle slow its neighbours."""
        inbox, subject = self._bus.nats.new_inbox(), topology.next_commands(partition)
        async with self._bus.subscription(inbox, self._receive):
            while True:
                await self._bus.publish(subject, PULL, inbox)
                await anyio.sleep(PULL_S)

    async def _receive(self, message: Msg) -> None:
        if message.reply:  # all else is a status, such as that a request has expired
            await self._accept(message)
