"""The hourly sweep: finding the posts that are past their circle's retention, and telling its actor."""

from datetime import timedelta

from actors.runtime.clock_watch import ClockReading, ClockWatch
from actors.store.database import Database
from actors.store.statements import CIRCLES_WITH_RETENTION, POSTS_AFTER
from bus import limits
from bus.contract.rooms import Sweep
from bus.refusals import Refusal
from bus.transport import client
from bus.transport.connection import Connection

LOOK_S = 60.0
EVERY_S = 3600.0


class Sweeper:
    def __init__(self, db: Database, bus: Connection, watch: ClockWatch) -> None:
        self._db = db
        self._bus = bus
        self._watch = watch
        self._due_s = float("-inf")

    async def look(self) -> None:
        """A sweep that did not get through stays due."""
        if (time := await self._watch.read()).steady_s >= self._due_s:
            circles = await self._db.rows(CIRCLES_WITH_RETENTION)
            if all([await self._sweep(circle["id"], timedelta(days=circle["days"]), time) for circle in circles]):
                self._due_s = time.steady_s + EVERY_S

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
