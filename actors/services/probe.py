"""Checking what a host depends on, for its health and its metrics."""

from contextlib import suppress

import anyio
from prometheus_client import generate_latest

from actors.runtime.metrics import BROKEN, DATABASE_UP, DISK_FULL, HAS_KEY, QUEUED, REGISTRY
from actors.store.database import Database, StoreError
from actors.store.statements import COUNT_FAULTS
from actors.verifier.keyring import Keyring
from bus.access.identity import Principal
from bus.contract.base import AnyRequest
from bus.contract.directory import HostMetrics
from bus.transport import topology
from bus.transport.connection import BUS_ERRORS, Connection

PROBE_S = 0.9  # two of them fit into the time that a door waits for a host's metrics


class Probe:
    """Looks at what a host depends on when someone asks, so that an idle host costs nothing."""

    def __init__(self, db: Database, bus: Connection, keyring: Keyring) -> None:
        self._db = db
        self._jetstream = bus.nats.jetstream()
        self._keyring = keyring

    @property
    def disk_is_full(self) -> bool:
        return self._db.disk.full

    async def reaches_database(self) -> bool:
        with anyio.move_on_after(PROBE_S), suppress(StoreError):
            BROKEN.set(await self._db.value(COUNT_FAULTS))  # the verifier may be at work on another host
            return True
        return False

    async def metrics(self) -> str:
        DATABASE_UP.set(await self.reaches_database())
        DISK_FULL.set(self.disk_is_full)
        QUEUED.set(await self._queued())
        HAS_KEY.set(self._keyring.file.exists())
        return generate_latest(REGISTRY).decode()

    async def answer(self, _: AnyRequest, __: Principal | None) -> HostMetrics:
        return {"metrics": await self.metrics()}

    async def _queued(self) -> float:
        with anyio.move_on_after(PROBE_S), suppress(*BUS_ERRORS):
            return (await self._jetstream.stream_info(topology.STREAM)).state.messages
        return float("nan")
