"""Whom a human's command reached, and what a human tells the agents that they stop."""

from actors.chain import kinds
from actors.chain.words import Note
from actors.rules.model import blanks
from actors.rules.model.brakes import Brakes
from actors.rules.model.registry import rule
from actors.rules.model.turn import Turn
from bus import limits
from bus.access.identity import Kind
from bus.contract.guardrails import Counted, TellStopped
from bus.contract.results import Telling, ToldMember
from bus.pointers import Reason


def told(turn: Turn, brakes: Brakes) -> Telling:
    """For a human's result: everyone else who got a pointer, and whether it wakes them."""
    if turn.principal is None or turn.agent or not turn.pointers:
        return {}
    ids = dict.fromkeys(addressed.identity for addressed in turn.pointers if addressed.identity != turn.actor)
    lines = [
        ToldMember(
            name=member.name,
            kind=member.kind,
            listening=blanks.listening(member.id),
            stopped=member.kind is Kind.AGENT and brakes.touch(member.id, [turn.circle.id]),
        )
        for member in (turn.circle.members[id_] for id_ in ids if id_ in turn.circle.members)
    ]
    if len(lines) > limits.NAMED_AS_TOLD:
        return {"told": lines[: limits.NAMED_AS_TOLD], "more_told": len(lines) - limits.NAMED_AS_TOLD}
    return {"told": lines} if lines else {}


@rule(TellStopped)
def tell_stopped(turn: Turn, cmd: TellStopped) -> Counted:
    """The stop withholds these pointers, so each agent is woken by its pointer at the resume."""
    if agents := [id_ for id_ in cmd.agents if id_ in turn.circle.members]:
        turn.record(kinds.AgentsStopped(by=cmd.by, agents=agents), Note(note=cmd.message))
        turn.point(agents, Reason.STOPPED)
    return {"count": len(agents)}
