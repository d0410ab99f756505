"""What a command in the sandbox must leave to the rest of the machine: disk space, memory and processes.

Each is read for the whole machine. That needs no cgroup, and it also counts what no single process shows, such as
shared memory and deleted files that are still open.
"""

import shutil
from pathlib import Path

import psutil

WRITTEN_BYTES = 10 * 1024**3  # by one command
SPARE_DISK_BYTES = 256 * 1024**2
SPARE_MEMORY_SHARE = 0.05
NEW_PROCESSES = 2_000


class Exhausted(Exception):
    """The message says what ran short."""


class Reserves:
    """Made before a command starts. On a machine that is short already, the command gets half of what is left."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        free_bytes, memory = shutil.disk_usage(folder).free, psutil.virtual_memory()
        self._least_disk_bytes = max(free_bytes - WRITTEN_BYTES, min(SPARE_DISK_BYTES, free_bytes // 2))
        self._least_memory_bytes = min(memory.total * SPARE_MEMORY_SHARE, memory.available // 2)
        self._most_processes = len(psutil.pids()) + NEW_PROCESSES

    def require(self) -> None:
        if shutil.disk_usage(self._folder).free < self._least_disk_bytes:
            raise Exhausted(f"over {WRITTEN_BYTES // 1024**3} GB were written, or the disk was nearly full")
        if psutil.virtual_memory().available < self._least_memory_bytes:
            raise Exhausted("the machine was nearly out of memory")
        if len(psutil.pids()) > self._most_processes:
            raise Exhausted(f"the machine had over {NEW_PROCESSES:,} new processes")
