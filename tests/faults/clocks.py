"""A wall clock for each process, which libfaketime moves while the process runs. Steady clocks are left alone."""

import time
import uuid
from pathlib import Path

from tests.faults.isolation import SHARED_MEMORY
from tests.faults.patience import eventually

READ_WITHIN_S = 0.4  # less than the smallest offset, so that a true clock cannot pass for a moved one


def preloading():
    """The variables with which a process must start if its clock is to be moved."""
    library = next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"))
    settings = {"FAKETIME_DONT_FAKE_MONOTONIC": "1", "FAKETIME_CACHE_DURATION": "1", "FAKETIME_DISABLE_SHM": "1"}
    return {"LD_PRELOAD": str(library), **settings}


class WallClock:
    def __init__(self, ahead_s=0.0):
        self._file = SHARED_MEMORY / f"clock-{uuid.uuid4().hex}"  # PostgreSQL's account cannot enter the test's folder
        self.variables = {"FAKETIME_TIMESTAMP_FILE": str(self._file)}
        self.ahead_s = 0.0
        self.move(ahead_s)

    def move(self, by_s):
        self.ahead_s += by_s
        (draft := self._file.with_suffix(".new")).write_text(f"{self.ahead_s:+.3f}\n")
        draft.chmod(0o644)
        draft.replace(self._file)

    async def shows_in(self, read_time):
        """Wait until the process itself tells the moved time."""

        async def agrees():
            before, told, after = time.time(), await read_time() - self.ahead_s, time.time()
            return before - 0.01 <= told <= after + 0.01 < before + READ_WITHIN_S

        await eventually(agrees)
