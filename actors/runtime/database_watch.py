"""A host that is cut off from the database leaves its work to the others.

NATS knows nothing of that, and would go on dealing it commands and requests. The last host stays, so that callers hear
why nothing works.
"""

import logging
from collections.abc import Sequence
from contextlib import suppress

import anyio

from actors.runtime.partitions import Partitions
from actors.runtime.service import QueueSeat
from actors.store.database import Away, Database
from actors.store.statements import PING

log = logging.getLogger(__name__)

LOOK_S = 1.0
CUT_OFF_S = 2.5
RETRY_S = 0.25


class DatabaseWatch:
    def __init__(self, db: Database, partitions: Partitions, seats: Sequence[QueueSeat]) -> None:
        self._db = db
        self._partitions = partitions
        self._seats = seats

    async def look(self) -> None:
        was_resting = self._partitions.resting
        if await self._reaches_database():
            self._partitions.resting = False
        else:
            await self._partitions.rest_unless_last()
        if (resting := self._partitions.resting) and not was_resting:
            log.warning("This host cannot reach the database, and leaves its work to the others until it can")
        for seat in self._seats:
            await (seat.leave() if resting else seat.take())

    async def _reaches_database(self) -> bool:
        with anyio.move_on_after(CUT_OFF_S):
            while True:
                with suppress(Away):
                    return bool(await self._db.value(PING))
                await anyio.sleep(RETRY_S)
        return False
