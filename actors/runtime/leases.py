"""Sharing the partitions among hosts. A lease only spares wasted work: safety is the fence in PostgreSQL."""

import uuid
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
        self._host = uuid.uuid4().hex
        self._revisions: dict[int, int] = {}

    @property
    def held(self) -> set[int]:
        return set(self._revisions)

    def doubt(self) -> None:
        """After a failure or a reconnect. A wiped bucket counts revisions from 1 again, so ours prove nothing."""
        self._revisions.clear()

    async def my_share(self, bucket: KeyValue) -> set[int]:
        """Say that this host lives, and deal the partitions out in turn among all that do."""
        await bucket.put(HOST + self._host, b"")
        info = await self._jetstream.stream_info(STREAM, subjects_filter=f"{KEYS}{HOST}*")
        hosts = sorted({self._host, *(subject.rpartition(".")[2] for subject in info.state.subjects or ())})
        return set(range(hosts.index(self._host), limits.PARTITIONS, len(hosts)))

    async def hold(self, bucket: KeyValue, partition: int) -> None:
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

    async def release(self, partition: int) -> None:
        if self._revisions.pop(partition, None) is not None:
            await self._jetstream.purge_stream(STREAM, subject=f"{KEYS}{PARTITION}{partition}")

    async def leave(self) -> None:
        await self._jetstream.purge_stream(STREAM, subject=f"{KEYS}{HOST}{self._host}")
        for partition in self.held:
            await self.release(partition)
