"""`verify --file` on a short export and a long one, beside a bare loop of parse, canonical form and hash."""

import subprocess
import sys
import time
from contextlib import suppress

import psutil

from ops.bench.figure import Figure
from ops.bench.stage import PYTHON, Stage
from ops.common.problem import Problem

BARE_LOOP = """
import hashlib, sys, orjson, rfc8785
with open(sys.argv[1], "rb") as lines:
    next(lines)
    for line in lines:
        hashlib.sha256(rfc8785.dumps(orjson.loads(line)["entry"])).hexdigest()
"""


def measure(short: Stage, long: Stage) -> list[Figure]:
    runs = []
    for room in (short, long):
        file = str(room.home.config / "export.jsonl")
        _run(room, *PYTHON, "ops", "export", "-o", file)
        runs.append(_run(room, *PYTHON, "ops", "verify", "--file", file))
    (_, short_bytes), (seconds, long_bytes) = runs
    bare_s, _ = _run(long, sys.executable, "-c", BARE_LOOP, file)
    return [
        Figure("Verifying the long export", seconds, "s"),
        Figure.at_most(2, "Verifying against a bare loop", seconds / bare_s, "x"),
        Figure("Its peak memory", long_bytes / 1e6, "MB"),
        Figure.at_most(1.05, "Peak memory, long export against short", long_bytes / short_bytes, "x"),
    ]


def _run(room: Stage, *command: str) -> tuple[float, int]:
    """How long it took, and the most resident memory that it was seen to have."""
    started, peak_bytes = time.perf_counter(), 0
    with subprocess.Popen(command, env=room.env, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak_bytes = max(peak_bytes, psutil.Process(process.pid).memory_info().rss)
            time.sleep(0.02)
    if process.returncode:
        raise Problem("A measured command failed; its own message is above.")
    return time.perf_counter() - started, peak_bytes
