"""The time, as the rules see it. Tests pass a clock that they can move."""

from collections.abc import Callable
from datetime import UTC, datetime

Clock = Callable[[], datetime]
SteadyClock = Callable[[], float]  # seconds from any start; setting the time does not move it


def system_clock() -> datetime:
    """To the millisecond, as entries record it."""
    now = datetime.now(UTC)
    return now.replace(microsecond=now.microsecond // 1000 * 1000)
