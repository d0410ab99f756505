"""Keeping pages from taking the server's time away from agents."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bus import limits
from bus.refusals import unavailable

SHARE = 0.1  # of one core
BURST_S = 4.0  # how far it may run ahead of that share, so that a few pages are never held back


class Pace:
    """For work that no human is waiting for. One piece runs at a time, and the next waits until the share allows it."""

    def __init__(self) -> None:
        self._place = asyncio.Semaphore(1)
        self._paid_at = 0.0  # when the share will have covered all the work so far

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        async with in_turn(self._place):
            await asyncio.sleep(self._paid_at - BURST_S - time.monotonic())
            began, used_s = time.monotonic(), time.process_time()
            try:
                yield
            finally:
                cost_s = min((time.process_time() - used_s) / SHARE, BURST_S)
                self._paid_at = max(self._paid_at, began) + cost_s


@asynccontextmanager
async def in_turn(places: asyncio.Semaphore) -> AsyncIterator[None]:
    try:
        await asyncio.wait_for(places.acquire(), limits.PAGE_WAIT_S)
    except TimeoutError:
        raise unavailable("Too many pages are being shown.") from None
    try:
        yield
    finally:
        places.release()
