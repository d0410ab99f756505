"""The hourly sweep: finding the posts that are past their circle's retention, and telling its actor.

It also deletes what the loop watch no longer counts.
"""

from datetime import timedelta

from actors.rules.model.meters import HOUR_MS, millis
from actors.runtime.clock_watch import ClockReading, ClockWatch
from actors.runtime.partitions import Partitions
from actors.store.database import Database
from actors.store.statements import CIRCLES_WITH_RETENTION, POSTS_AFTER, SWEEP_TALKS_ACROSS_CIRCLES
from bus import limits
from bus.contract.rooms import Sweep
from bus.refusals import Refusal
from bus.transport import client
from bus.transport.connection import Connection

LOOK_S = 60.0
EVERY_S = 3600.0


class Sweeper:
    def __init__(self, db: Database, bus: Connection, watch: ClockWatch, partitions: Partitions) -> None:
        self._db = db
        self._bus = bus
        self._watch = watch
        self._partitions = partitions
        self._due_s: dict[int, float] = {}  # by partition

    async def look(self) -> None:
        """A sweep that did not get through stays due."""
        time = await self._watch.read()
        for partition in self._partitions.held:
            if time.steady_s >= self._due_s.get(partition, time.steady_s) and await self._sweep_all(partition, time):
                self._due_s[partition] = time.steady_s + EVERY_S

    async def _sweep_all(self, partition: int, time: ClockReading) -> bool:
        await self._db.value(SWEEP_TALKS_ACROSS_CIRCLES, partition, millis(time.now) - HOUR_MS)
        circles = await self._db.rows(CIRCLES_WITH_RETENTION, partition)
        return all([await self._sweep(circle["id"], timedelta(days=circle["days"]), time) for circle in circles])

    async def _sweep(self, circle: str, kept: timedelta, time: ClockReading) -> bool:
        """Go past the posts that are spared or dated in the future, and stop at a page that holds only recent ones."""
        after, cutoff = 0, time.believed - kept
        while True:
            posts = await self._db.rows(POSTS_AFTER, circle, after, limits.ERASED_PER_ENTRY, cutoff)
            if all(cutoff < post["at"] <= time.now for post in posts):
                return True
            if seqs := [post["seq"] for post in posts if post["due"]]:
                try:
                    await client.send(self._bus, circle, Sweep(seqs=seqs), None)
                except Refusal:
                    return False
            after = posts[-1]["seq"]
