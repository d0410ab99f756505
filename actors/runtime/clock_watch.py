"""Noticing that the clock has stepped, by comparing it with a steady clock and with what it showed last.

While no host runs, a step cannot be told from time that has passed. So a long outage counts as a jump ahead.
One host keeps the record, since two steady clocks cannot be compared. The others only read it.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

import anyio

from actors.runtime.clock import Clock, SteadyClock
from actors.runtime.partitions import HOUSEKEEPING, Partitions
from actors.store.database import Database
from actors.store.statements import CLOCK_WATCH, SAVE_CLOCK_WATCH

JUMP_S = 300  # a smaller step ahead counts as time that has passed
DOUBT_S = 24 * 3600  # how long hosts must run before a jump is believed
SAVE_S = 60
KEPT_JUMPS = 32


class Jump(NamedTuple):
    size_s: float
    doubt_left_s: float


@dataclass(frozen=True, slots=True)
class ClockReading:
    now: datetime
    steady_s: float
    believed: datetime  # now, less the jumps that are still in doubt. Whatever erases or removes by age uses this


class ClockWatch:
    def __init__(self, db: Database, clock: Clock, steady: SteadyClock, partitions: Partitions) -> None:
        self._partitions = partitions
        self._db = db
        self._clock = clock
        self._steady = steady
        self._saved: tuple[datetime, float] | None = None  # both clocks, when this host last saved
        self._reading = anyio.Lock()

    async def read(self) -> ClockReading:
        async with self._reading:
            [row] = await self._db.rows(CLOCK_WATCH)
            now, steady_s = self._clock(), self._steady()
            seen_at, jumps = row["seen_at"] or now, [Jump(*jump) for jump in row["jumps"]]
            ran_s = steady_s - self._saved[1] if self._saved and self._saved[0] == seen_at else None
            moved_s = (now - seen_at).total_seconds()
            if HOUSEKEEPING not in self._partitions.held:
                jumps = _in_doubt(jumps, 0, moved_s)
            elif ran_s is None or not (ran_s < SAVE_S and 0 <= moved_s < SAVE_S):
                jumps = _in_doubt(jumps, ran_s or 0, moved_s)
                await self._db.value(SAVE_CLOCK_WATCH, now, [list(jump) for jump in jumps])
                self._saved = now, steady_s
            return ClockReading(now, steady_s, now - timedelta(seconds=sum(jump.size_s for jump in jumps)))


def _in_doubt(jumps: list[Jump], ran_s: float, moved_s: float) -> list[Jump]:
    """Each jump has its own day, so a server that is switched off every night still comes to believe them."""
    jumps = [Jump(size_s, left_s - ran_s) for size_s, left_s in jumps if left_s > ran_s]
    if (size_s := moved_s - ran_s) > JUMP_S:
        merged, jumps = jumps[KEPT_JUMPS - 1 :], jumps[: KEPT_JUMPS - 1]
        jumps.append(Jump(size_s + sum(jump.size_s for jump in merged), DOUBT_S))
    return jumps
