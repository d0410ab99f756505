"""Waiting for a condition, and backing off after a failure."""

import random
import time
from collections.abc import Callable

LOOK_S = 0.02


def within(patience_s: float, condition: Callable[[], object]) -> bool:
    """Whether the condition comes true in time."""
    deadline = time.monotonic() + patience_s
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(LOOK_S)
    return True


def backoff_s(failures: int, first_s: float, longest_s: float) -> float:
    """It doubles with each failure. The jitter keeps many machines from retrying at the same moment."""
    return min(first_s * 2.0 ** min(failures, 30), longest_s) * random.uniform(0.5, 1)
