"""Sharing the partitions among hosts. A lease only spares wasted work: safety is the fence in PostgreSQL."""

import secrets
import time
from contextlib import suppress

from nats.js import JetStreamContext
from nats.js.errors import KeyNotFoundError, KeyWrongLastSequenceError
from nats.js.kv import KeyValue

from bus import limits
from bus.transport import topology

STREAM = f"KV_{topology.LEASES}"
KEYS = f"$KV.{topology.LEASES}."
HOST, PARTITION = "host.", "partition."


class Leases:
    def __init__(self, jetstream: JetStreamContext) -> None:
        self._jetstream = jetstream
        self._host = f"{time.time_ns():016x}{secrets.token_hex(8)}"  # so that hosts sort by their start
        self._revisions: dict[int, int] = {}
        self._doubted: set[int] = set()

    @property
    def held(self) -> set[int]:
        return set(self._revisions)

    def doubt(self) -> None:
        """After a failure or a reconnect. A wiped bucket counts revisions from 1 again, so ours prove nothing."""
        self._doubted = self.held or self._doubted
        self._revisions.clear()

    async def living_hosts(self, bucket: KeyValue) -> list[str]:
        """Say that this host lives, and return all that do, the oldest first."""
        await bucket.put(HOST + self._host, b"")
        return sorted({self._host, *await self.other_hosts()})

    def quota(self, hosts: list[str]) -> int:
        """An equal part, where the older hosts get the remainder. So a new host never raises another's quota."""
        return len(range(hosts.index(self._host), limits.PARTITIONS, len(hosts)))

    async def fill(self, bucket: KeyValue, quota: int) -> None:
        """Renew the leases that this host has, and take free ones up to its quota. Those in doubt are tried first."""
        ours = self.held or self._doubted
        for partition in sorted(range(limits.PARTITIONS), key=lambda each: each not in ours):
            if partition in self._revisions or len(self._revisions) < quota:
                await self._hold(bucket, partition)

    async def _hold(self, bucket: KeyValue, partition: int) -> None:
        """Renew the lease, or take it if it is free."""
        key, revision = f"{PARTITION}{partition}", self._revisions.get(partition)
        if revision is None:
            revision = 0
            with suppress(KeyNotFoundError):
                if (lease := await bucket.get(key)).value != self._host.encode():
                    return
                revision = lease.revision or 0
        try:
            self._revisions[partition] = await bucket.update(key, self._host.encode(), last=revision)
        except KeyWrongLastSequenceError:
            self._revisions.pop(partition, None)

    async def other_hosts(self) -> set[str]:
        info = await self._jetstream.stream_info(STREAM, subjects_filter=f"{KEYS}{HOST}*")
        return {subject.rpartition(".")[2] for subject in info.state.subjects or ()} - {self._host}

    async def release(self, partition: int) -> None:
        if self._revisions.pop(partition, None) is not None:
            await self._jetstream.purge_stream(STREAM, subject=f"{KEYS}{PARTITION}{partition}")

    async def withdraw(self) -> None:
        """Stop counting among the living hosts, until the next call of `living_hosts`."""
        await self._jetstream.purge_stream(STREAM, subject=f"{KEYS}{HOST}{self._host}")

    async def leave(self) -> None:
        await self.withdraw()
        for partition in self.held:
            await self.release(partition)
