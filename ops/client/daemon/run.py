"""The daemon's life: alone in its home, at its duties, until it is stopped or no longer needed."""

import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from threading import Thread

from filelock import FileLock, Timeout

from bus import limits
from bus.wire import stamp
from ops.client import lineage, witness
from ops.client.daemon import control
from ops.client.daemon.desk import Desk
from ops.client.daemon.duty import Duty, Shift
from ops.client.daemon.listener import Listener, bound
from ops.client.daemon.memberships import Memberships
from ops.client.daemon.sensing import sense
from ops.client.daemon.stops import note_stops
from ops.client.daemon.witnessing import keep_checkpoints
from ops.client.home import Home, write_private
from ops.client.problem import Problem
from ops.client.sessions import birth_of, live_sessions

UNNEEDED_S = 30 * 60
HANDOVER_S = 5
LOOK_S = 1.0


class AlreadyRunning(Problem):
    def __init__(self) -> None:
        super().__init__("A daemon already runs for this home. See `agent-room daemon --status`, or `--stop`.")


def main(home: Home, *, on_demand: bool) -> None:
    lineage.serve_all_sessions()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    run(Shift(home, _log), UNNEEDED_S if on_demand else None)


def run(shift: Shift, unneeded_s: float | None) -> None:
    with _alone(shift.home), ExitStack() as stack:
        duties = [
            Duty("sensor", partial(sense, shift), every_s=1),
            Duty("witness", partial(keep_checkpoints, shift), every_s=witness.EVERY_S),
            Duty("stops", partial(note_stops, shift), every_s=limits.REPORT_S),
            *_chat(shift, stack),
        ]
        stack.callback(shift.over.set)
        stack.enter_context(_announced(shift.home))
        for duty in duties:
            Thread(target=duty.keep, args=[shift], name=duty.name, daemon=True).start()
        shift.log(f"The daemon runs, as process {os.getpid()}.")
        while _is_needed(shift, unneeded_s) and not shift.over.wait(LOOK_S):
            pass


def _chat(shift: Shift, stack: ExitStack) -> list[Duty]:
    """The duties that go with the socket; none where there can be no socket."""
    if trouble := control.why_no_socket(shift.home):
        shift.log(trouble)
        return []
    try:
        listening = stack.enter_context(bound(shift.home))
    except OSError as error:  # some file systems hold no sockets
        shift.log(f"Cannot listen at {control.socket_path(shift.home)}, so the daemon runs without chat: {error}")
        return []
    memberships = Memberships(shift)
    listener = Listener(shift, listening, Desk(shift, memberships).answer)
    return [Duty("socket", listener.serve, every_s=1), Duty("chat", memberships.tend, every_s=1)]


def _is_needed(shift: Shift, unneeded_s: float | None) -> bool:
    if not control.pid_file(shift.home).exists():  # its home was removed, and nobody could find it any more
        return False
    if live_sessions(shift.home):
        shift.needed()
    return unneeded_s is None or time.monotonic() - shift.needed_at < unneeded_s


@contextmanager
def _alone(home: Home) -> Iterator[None]:
    """It waits for one that is just ending, but not for one that runs."""
    control.daemon_folder(home).mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = FileLock(control.daemon_folder(home) / "lock", blocking=False)

    def settled() -> bool:
        with suppress(Timeout):
            lock.acquire()
        return lock.is_locked or bool(control.running_pid(home))

    if not (control.within(HANDOVER_S, settled) and lock.is_locked):
        raise AlreadyRunning
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _announced(home: Home) -> Iterator[None]:
    """Whoever finds the file can connect at once."""
    write_private(control.pid_file(home), f"{os.getpid()} {birth_of(os.getpid())}\n")
    try:
        yield
    finally:
        control.pid_file(home).unlink(missing_ok=True)


def _log(message: str) -> None:
    print(stamp(datetime.now(UTC)), message, file=sys.stderr, flush=True)
