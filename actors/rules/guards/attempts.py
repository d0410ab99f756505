"""What an agent's session was refused on its own machine. It goes into the chain, and into its humans' queue."""

from actors.chain import kinds
from actors.rules.model import sides
from actors.rules.model.registry import rule
from actors.rules.model.turn import Turn, Void
from bus.access.identity import Right
from bus.contract.machines import ReportAttempt
from bus.contract.results import Nothing
from bus.pointers import Reason


@rule(ReportAttempt)
def report(turn: Turn, cmd: ReportAttempt) -> Nothing:
    """A repeat takes the place of the last attempt of its kind, so one agent cannot fill the queue."""
    meter = turn.meter(turn.actor)
    if earlier := meter.attempts.get(cmd.tried):
        turn.void(Void(seq=earlier, reason=Reason.ATTEMPT))
    seq = turn.record(kinds.AttemptRefused(tried=cmd.tried))
    turn.point(sides.humans(turn.circle, Right.MODERATE, [sides.of(turn.circle, turn.actor)]), Reason.ATTEMPT)
    turn.metered[turn.actor] = meter._replace(attempts=meter.attempts | {cmd.tried.value: seq})
    return {}
