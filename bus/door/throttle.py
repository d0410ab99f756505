"""Bounding what credentials that nobody knows can cost the database."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bus import limits
from bus.refusals import Code, Refusal, unavailable

WINDOW_S = 60


class Throttle:
    """Counts failed look-ups by address and in all. Past either bound, none is made until the minute is over."""

    def __init__(self) -> None:
        self._failures: Counter[str] = Counter()
        self._ends = 0.0
        self._turns = asyncio.Semaphore(limits.CONCURRENT_SIGN_INS)
        self._waiting = 0

    @asynccontextmanager
    async def attempt(self, address: str) -> AsyncIterator[None]:
        """The block fails by raising a `forbidden` refusal. Few run at once, so a burst cannot outrun the count."""
        self._check(address)
        if self._waiting >= limits.QUEUED_SIGN_INS:
            raise unavailable("Too many are signing in at once.")
        self._waiting += 1
        try:
            async with self._turns:
                self._check(address)
                try:
                    yield
                except Refusal as refusal:
                    self._failures[address] += refusal.code is Code.FORBIDDEN
                    raise
        finally:
            self._waiting -= 1

    def _check(self, address: str) -> None:
        if (now := time.monotonic()) >= self._ends:
            self._failures, self._ends = Counter(), now + WINDOW_S
        if self._failures[address] >= limits.BAD_TOKENS_PER_ADDRESS or self._failures.total() >= limits.BAD_TOKENS:
            wait_s = math.ceil(self._ends - now)
            message = f"Too many unknown tokens were tried. Check yours, and retry in {wait_s} s."
            raise Refusal(Code.RATE_LIMITED, message, retry_after_s=wait_s)
