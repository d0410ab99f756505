"""Pulling commands from the partitions whose leases this host holds. The jobs of a host go by the same partitions.

A host keeps what it has, up to its quota. So only the share of a host that comes or goes changes hands.
"""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress

import anyio
from anyio.abc import TaskGroup
from nats.aio.msg import Msg
from nats.js.kv import KeyValue

from actors.runtime.clock import SteadyClock
from actors.runtime.leases import Leases
from actors.runtime.metrics import PARTITIONS
from actors.runtime.supervise import repeat
from bus import limits
from bus.transport import topology
from bus.transport.connection import BUS_ERRORS, Connection
from bus.transport.majority import send_pulse
from bus.wire import dumps

RENEW_S = 1.0
PULL_S = 1.0
# The holders of these partitions also do the work that belongs to no circle, tenant or human.
HOUSEKEEPING, REMINDING = 0, limits.PARTITIONS - 1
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
        self._hosts: list[str] = []
        self.upheavals = 0  # how often its partitions or the hosts have changed. Either can mean a lost hint
        self.resting = False  # while this host is cut off from the database

    @property
    def held(self) -> set[int]:
        return set(self._pulling)

    def start_over(self) -> None:
        """NATS may have lost everything, and a missing consumer looks just like an idle one."""
        self._bucket = None
        self._leases.doubt()
        self._pull_only(set())

    async def rest_unless_last(self) -> None:
        """It withdraws first and looks second. So if all hosts do this at once, at least one finds no other."""
        self.resting = True  # or `balance` could undo the withdrawal
        await self._leases.withdraw()
        self.resting = bool(await self._leases.other_hosts())

    async def balance(self) -> None:
        if self.resting:
            await self.hand_over()
            return
        try:
            if (bucket := self._bucket) is None:
                await topology.ensure_stream(self._jetstream, self._replicas)
                bucket = self._bucket = await topology.ensure_leases(self._jetstream, self._replicas)
            hosts = await self._leases.living_hosts(bucket)
            self.upheavals += hosts != self._hosts
            self._hosts, quota = hosts, self._leases.quota(hosts)
            surplus = set(sorted(self._leases.held)[quota:])
            self._pull_only(self.held - surplus)
            for partition in surplus:
                await self._leases.release(partition)
            await self._leases.fill(bucket, quota)
        except BUS_ERRORS:
            self.start_over()
            raise
        self._pull_only(self._leases.held)
        await send_pulse(self._bus)

    async def hand_over(self) -> None:
        self._pull_only(set())
        with suppress(*BUS_ERRORS):
            await self._leases.leave()

    def _pull_only(self, partitions: set[int]) -> None:
        self.upheavals += partitions != self.held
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


class Rounds:
    """When a job that follows hints must look at everything: after an upheaval or a failure, and now and then."""

    def __init__(self, partitions: Partitions, steady: SteadyClock) -> None:
        self._partitions = partitions
        self._steady = steady
        self._upheavals = 0
        self._due_s = float("-inf")

    @property
    def due(self) -> bool:
        return self._upheavals != self._partitions.upheavals or self._due_s <= self._steady()

    @contextmanager
    def round(self) -> Iterator[None]:
        self._upheavals, self._due_s = self._partitions.upheavals, self._steady() + limits.QUIET_ROUND_S
        with self.due_if_failing():
            yield

    @contextmanager
    def due_if_failing(self) -> Iterator[None]:
        """Around work on hints, which are gone if it fails."""
        try:
            yield
        except BaseException:
            self._due_s = float("-inf")
            raise
