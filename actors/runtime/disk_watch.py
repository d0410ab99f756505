"""Noticing that the database's disk is full, keeping space back for a stop, and noticing that there is space again.

A host learns of a full disk in one of three ways: PostgreSQL refuses a write, another host says so, or the folder of
its private PostgreSQL has little space left. The last comes before PostgreSQL runs out of WAL, which would crash it.
"""

import logging
import shutil
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import anyio
from anyio.abc import TaskStatus
from nats.aio.msg import Msg

from actors.runtime.supervise import attempt, repeat
from actors.store.database import Database, DiskFull
from actors.store.statements import KEEP_RESERVE, RELEASE_RESERVE
from bus.transport import subjects
from bus.transport.connection import Connection

log = logging.getLogger(__name__)

T = TypeVar("T")

MB = 1024 * 1024
RESERVE_BYTES = 24 * MB  # a WAL segment has 16 MB, and a stop or a recovery may need a new one
SPARE_BYTES = 32 * MB  # with less than this, a disk is full
LOOK_S = 2.0
STOP_ATTEMPTS = 10
STOP_RETRY_S = 0.5


class DiskWatch:
    """`folder` is on the database's disk, if that is a disk of this machine."""

    def __init__(self, db: Database, bus: Connection, folder: Path | None) -> None:
        self._db = db
        self._bus = bus
        self._folder = folder
        self._announced = False

    async def run(self, task_status: TaskStatus[None]) -> None:
        async with self._bus.subscription(subjects.DISK_FULL, self._on_news):
            await attempt("making the disk's reserve", self._look)
            task_status.started()
            await repeat("watching the disk", self._look, LOOK_S)

    async def _look(self) -> None:
        await self._announce()
        with suppress(DiskFull):
            self._require_free(SPARE_BYTES + (RESERVE_BYTES if self._db.disk.full else 0))
            was_full = self._db.disk.full
            await self._db.value(KEEP_RESERVE, RESERVE_BYTES, SPARE_BYTES if was_full else 0)
            if was_full:
                self._db.disk.full = self._announced = False
                log.warning("The database's disk has space again, and commands are taken")
        await self._announce()

    def _require_free(self, size_bytes: int) -> None:
        if self._folder and shutil.disk_usage(self._folder).free < size_bytes:
            self._db.disk.full = True
            raise DiskFull

    async def _announce(self) -> None:
        if self._db.disk.full and not self._announced:
            self._announced = True
            log.error("The database's disk is full. Commands are refused until it has space; a stop still works")
            await self._bus.publish(subjects.DISK_FULL)

    async def _on_news(self, _: Msg) -> None:
        self._db.disk.full = self._announced = True


async def drawing_on_reserve(db: Database, write: Callable[[], Awaitable[T]]) -> T:
    """For a write that is safe to repeat. The reserve goes only now, or whatever fills the disk would take it too."""
    for failures in range(STOP_ATTEMPTS - 1):
        with suppress(DiskFull):
            return await write()
        with suppress(DiskFull):  # PostgreSQL may be recovering from a PANIC
            await db.value(RELEASE_RESERVE)
        await anyio.sleep(STOP_RETRY_S if failures else 0)
    return await write()
