"""Waiting for a condition, saying that a wait is long, and backing off after a failure."""

import random
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

LOOK_S = 0.02
SLOW_S = 3.0


def within(patience_s: float, condition: Callable[[], object]) -> bool:
    """Whether the condition comes true in time."""
    deadline = time.monotonic() + patience_s
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(LOOK_S)
    return True


@contextmanager
def saying_if_slow(url: str) -> Iterator[None]:
    """Around a call to the room, so that a person can tell a slow answer from a program that hangs."""
    timer = threading.Timer(SLOW_S, print, [f"Waiting for the room at {url} to answer."], {"file": sys.stderr})
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def backoff_s(failures: int, first_s: float, longest_s: float) -> float:
    """It doubles with each failure. The jitter keeps many machines from retrying at the same moment."""
    return min(first_s * 2.0 ** min(failures, 30), longest_s) * random.uniform(0.5, 1)
