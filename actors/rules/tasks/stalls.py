"""Work that has stopped: it is an agent's move, and that agent is not going to make it."""

from datetime import datetime, timedelta
from typing import NamedTuple

from actors.rules.model import sides
from actors.rules.model.state import Circle, Task
from actors.rules.presence import Condition
from actors.rules.tasks.duties import may_take, waits_for_its_assignee
from actors.rules.tasks.reviews import reviewers
from bus import limits
from bus.access.identity import Kind, Right
from bus.contract.fleet import Presence
from bus.contract.states import Stall, State

AT_WORK = (Presence.WORKING, Presence.WAITING)
# How long a claim may stand still, by cause. A task that nobody has started may wait for `UNHEARD_S`.
PATIENCE_S = {
    Stall.REVOKED: 0,
    Stall.ENDED: limits.ENDED_S,
    Stall.SILENT: limits.SILENT_S,
    Stall.IDLE: limits.IDLE_S,
    Stall.FAILING: limits.IDLE_S,
    Stall.UNHEARD: limits.UNHEARD_S,
}


class Stalled(NamedTuple):
    why: Stall
    since: datetime


def whose_move(circle: Circle, task: Task) -> str | None:
    """The agent that the task waits for. One that has asked to pass it on waits for a human."""
    if task.state is State.SUBMITTED:
        return next((id_ for id_ in reviewers(circle, task) if circle.members[id_].kind is Kind.AGENT), None)
    held = task.state is State.CLAIMED and circle.may(task.assignee, Right.CLAIM) and not task.delegate
    return task.assignee if held or waits_for_its_assignee(circle, task) else None


def can_mend(circle: Circle, task: Task, human: str) -> bool:
    if task.state is State.SUBMITTED:
        return human in sides.humans(circle, Right.APPROVE, sides.requesting(circle, task))
    return human in (*sides.humans(circle, Right.APPROVE, sides.involved(circle, task)), circle.sponsor_for(task))


def has_lost_its_agent(circle: Circle, task: Task, agent: Condition, now: datetime) -> bool:
    """Whether a task of the pool goes back there. An agent that is idle or failing is its human's to look at."""
    if not task.pooled or task.state not in (State.CLAIMED, State.REWORK) or agent.presence is not Presence.GONE:
        return False
    return stall(circle, task, agent, now, ran_out=False) is not None


def will_be_taken(circle: Circle, task: Task, agents: dict[str, Condition]) -> bool:
    """Whether some agent is due an offer of this task of the pool, now or when its present work ends."""
    hopes = [it for id_, it in agents.items() if may_take(circle, task, id_) and id_ not in task.passed_by]
    on_hold = all(it.presence is Presence.STOPPED for it in agents.values())
    return on_hold or any(it.presence in AT_WORK or (it.presence is Presence.IDLE and it.listening) for it in hopes)


def due_since(circle: Circle, task: Task) -> datetime:
    return max([task.since, *(circle.tasks[id_].since for id_ in task.depends_on)])


def stall(circle: Circle, task: Task, agent: Condition, now: datetime, *, ran_out: bool) -> Stalled | None:
    """`ran_out` says that the task's last step was the end of its claim."""
    if ran_out and agent.presence is not Presence.STOPPED and not (agent.machine and agent.why is None):
        return Stalled(Stall.EXPIRED, task.since)  # unless a sensor sees the agent at work, or waiting
    if agent.why is None:
        return None
    due = due_since(circle, task)
    since = max(due, agent.since or due)
    patience_s = PATIENCE_S[agent.why] if task.state is State.CLAIMED else limits.UNHEARD_S
    deaf = agent.why is Stall.IDLE and not agent.listening and task.state is not State.CLAIMED
    overdue = since + timedelta(seconds=patience_s) <= now
    return Stalled(Stall.UNHEARD if deaf else agent.why, since) if overdue else None
