"""Learning of a stop while a session is idle, as a chore of the daemon."""

from contextlib import suppress

from bus.refusals import Refusal
from ops.client.daemon.chores import Shift
from ops.client.guards import standing
from ops.client.link.connections import connect
from ops.common.problem import Problem
from ops.common.sessions import live_sessions


def note_stops(shift: Shift) -> None:
    for identity in {session.identity for session in live_sessions(shift.home)}:
        with suppress(Problem, Refusal):  # the room is away, so the last answer stands
            standing.ask(shift.home, identity, connect(shift.home, identity))
