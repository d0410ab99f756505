"""Finding, starting and stopping the daemon. Whatever starts it loads this, so it imports none of its work."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

import ops
from ops.client.control import wire
from ops.common.home import Home
from ops.common.patience import within
from ops.common.problem import Problem
from ops.common.sessions import birth_of

LOG_BYTES = 1024 * 1024
STOP_S = 10
INSTALLED_NS = Path(ops.__file__).stat().st_mtime_ns  # when this copy of the program was installed
# The daemon outlives the session that starts it, so it must not inherit these. `run.py` drops the clients' own.
OF_A_SESSION = ("AGENT_ROOM_SESSION", "AGENT_ROOM_IDENTITY", "GIT_INDEX_FILE")


def daemon_folder(home: Home) -> Path:
    return home.state / "daemon"


def pid_file(home: Home) -> Path:
    return daemon_folder(home) / "pid"


def install_file(home: Home) -> Path:
    """The daemon's process id, and its `INSTALLED_NS`."""
    return daemon_folder(home) / "install"


def log_file(home: Home) -> Path:
    return daemon_folder(home) / "log"


def socket_path(home: Home) -> str:
    return str(home.state / wire.SOCKET)


def why_no_socket(home: Home) -> str | None:
    return wire.channel.why_not(socket_path(home))


def running_pid(home: Home) -> int | None:
    try:
        pid, birth = map(int, pid_file(home).read_bytes().split())
    except (OSError, ValueError):
        return None
    return pid if birth_of(pid) == birth else None


def start(home: Home) -> None:
    """Start the daemon unless it runs. If several start at once, all but one exit."""
    if (pid := running_pid(home)) and _is_older(home, pid):
        with suppress(Problem):  # then the old one goes on
            stop(home)
    if running_pid(home):
        return
    home.state.mkdir(mode=0o700, parents=True, exist_ok=True)
    daemon_folder(home).mkdir(mode=0o700, exist_ok=True)
    environment = {name: value for name, value in os.environ.items() if name not in OF_A_SESSION} | home.variable
    command, flags = [sys.executable, "-m", "ops.client.daemon"], 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    else:  # through a shell that leaves at once, or the daemon would be a child of the client that the launcher becomes
        command = ["/bin/sh", "-c", '"$@" &', "sh", *command]
    with log_file(home).open("ab") as log:
        if log.tell() > LOG_BYTES:
            log.truncate(0)
        process = subprocess.Popen(
            command,
            cwd=daemon_folder(home),
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            creationflags=flags,
        )
    if sys.platform != "win32":
        process.wait()


def _is_older(home: Home, pid: int) -> bool:
    """Whether that daemon is of an earlier install than this program. One that does not say so counts as older."""
    try:
        its_pid, installed_ns = map(int, install_file(home).read_bytes().split())
    except (OSError, ValueError):
        return True
    return its_pid != pid or installed_ns < INSTALLED_NS


def stop(home: Home) -> bool:
    """Whether one was running."""
    if not (pid := running_pid(home)):
        return False
    with suppress(psutil.NoSuchProcess):
        try:
            psutil.Process(pid).terminate()
        except psutil.AccessDenied:
            raise Problem(f"The daemon, process {pid}, is another user's. Stop it as that user.") from None
    if not within(STOP_S, lambda: birth_of(pid) is None):
        raise Problem(f"The daemon has not ended in {STOP_S} s. Kill process {pid}.")
    return True
