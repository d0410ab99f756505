"""Finds and ends the processes that serve a data folder, whoever started them.

Each carries the folder's tag in its command line. Unlike a recorded pid, a tag cannot be written too late, be reused
by a stranger or be copied along with the folder, and it also marks the workers of a server that has died.
"""

import hashlib
import signal
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import psutil

from ops.common.patience import within
from ops.common.problem import Problem

TAG_PREFIX = "agent-room-"
STOP_TIMEOUT_S = 10
KILL_TIMEOUT_S = 5


def tag_of(folder: Path) -> str:
    """The same under every name of the folder, and different for a copy."""
    stat = folder.stat()
    return TAG_PREFIX + hashlib.sha256(f"{stat.st_dev}:{stat.st_ino}".encode()).hexdigest()[:16]


def find(tag: str, names: Collection[str]) -> list[psutil.Process]:
    """The tagged processes of the named programs, and their descendants."""
    found: set[psutil.Process] = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.name() in names and any(tag in argument for argument in process.cmdline()):
                found.update([process, *process.children(recursive=True)])
    return list(found)


def stop(processes: Collection[psutil.Process]) -> None:
    """Ask for a clean shutdown, and kill what outlasts the time limit or the user's patience."""
    try:
        _send(signal.SIGINT, _leaders(processes))
        _send(signal.SIGCONT, processes)
        within(STOP_TIMEOUT_S, lambda: not any(map(_is_alive, processes)))
    finally:
        kill(processes)


def kill(processes: Collection[psutil.Process]) -> None:
    # Leaders first, or PostgreSQL would replace its workers as they die.
    _send(signal.SIGKILL, [*_leaders(processes), *processes])
    if not within(KILL_TIMEOUT_S, lambda: not any(map(_is_alive, processes))):
        pids = " ".join(str(process.pid) for process in processes if _is_alive(process))
        raise Problem(f"A private server will not end. End it as root, with: kill -9 {pids}")


def _leaders(processes: Collection[psutil.Process]) -> list[psutil.Process]:
    leaders = []
    for process in processes:
        with suppress(psutil.Error):
            if process.parent() not in processes:
                leaders.append(process)
    return leaders


def _send(number: signal.Signals, processes: Collection[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)  # psutil first checks that the pid has not been reused


def _is_alive(process: psutil.Process) -> bool:
    """A zombie is dead once its last thread has gone. In a container with no init, nobody will ever reap it."""
    try:
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    except psutil.NoSuchProcess:
        return False
