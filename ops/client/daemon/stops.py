"""Learning of a stop while a session is idle, as a duty of the daemon."""

from contextlib import suppress

from bus.refusals import Refusal
from ops.client import standing
from ops.client.daemon.connections import connect
from ops.client.daemon.duty import Shift
from ops.client.problem import Problem
from ops.client.sessions import live_sessions


def note_stops(shift: Shift) -> None:
    for identity in {session.identity for session in live_sessions(shift.home)}:
        with suppress(Problem, Refusal):  # the room is away, so the last answer stands
            standing.ask(shift.home, identity, connect(shift.home, identity))
