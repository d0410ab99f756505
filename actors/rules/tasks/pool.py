"""The pool: approved tasks for any agent that may claim. Only the dispatcher knows who is free."""

from datetime import datetime

from actors.chain import kinds
from actors.rules.model.registry import rule
from actors.rules.model.state import Circle, Task
from actors.rules.model.turn import Turn
from actors.rules.tasks.duties import claimable, may_take, waits_for_its_assignee
from actors.rules.tasks.lifecycle import Action, begin
from actors.rules.tasks.specs import standing
from bus import limits
from bus.contract.plans import OfferTask, ReturnToPool
from bus.contract.results import Nothing
from bus.contract.states import State
from bus.contract.tasks import TaskStanding, UpdateTask
from bus.pointers import Reason
from bus.refusals import Code, Refusal


def ready_for(circle: Circle, agent: str, now: datetime) -> list[Task]:
    """The tasks that this agent can claim now, best first."""
    own = [task for task in circle.open_tasks() if task.assignee == agent and waits_for_its_assignee(circle, task)]
    free = (task for task in circle.open_tasks() if task.in_pool and task.held_for(now) in (None, agent))
    pool = [task for task in free if may_take(circle, task, agent) and claimable(circle, task)]
    return sorted(own + pool, key=lambda task: rank(task, agent))


def rank(task: Task, agent: str | None = None) -> tuple[bool, int, bool, int]:
    """By priority; then what nobody else can take before the rest; then the oldest. What it dropped comes last."""
    own = agent is not None and agent in (task.assignee, task.offered_to)
    return agent in task.holders and not own, task.priority, not own, task.spec_seq


def rank_across_circles(task: Task, agent: str | None = None) -> tuple[bool, int, bool, datetime]:
    """For choosing among the best tasks of several circles. Their seqs do not compare, so the longest wait decides."""
    return *rank(task, agent)[:-1], task.since


@rule(OfferTask)
def offer(turn: Turn, cmd: OfferTask) -> Nothing:
    """The dispatcher decided on what it last read, so an offer that no longer fits changes nothing."""
    circle = turn.circle
    if (task := circle.tasks.get(cmd.task)) and task.last_seq == cmd.as_of and task.in_pool:
        if cmd.to and claimable(circle, task) and may_take(circle, task, cmd.to):
            turn.record(kinds.TaskOffered(task=task.id, agent=cmd.to, hold_s=limits.OFFER_S))
        elif not cmd.to and task.offered_to:
            turn.record(kinds.OfferEnded(task=task.id, agent=task.offered_to, lapsed=cmd.lapsed))
    return {}


@rule(ReturnToPool)
def return_to_pool(turn: Turn, cmd: ReturnToPool) -> Nothing:
    task = turn.circle.tasks.get(cmd.task)
    if task and task.last_seq == cmd.as_of and task.pooled and task.state in (State.CLAIMED, State.REWORK):
        turn.record(kinds.TaskReleased(task=task.id))
        turn.point([task.assignee] if task.state is State.CLAIMED else [], Reason.RELEASED, task.id)
    return {}


def prioritize(turn: Turn, cmd: UpdateTask, priority: int) -> TaskStanding:
    """The priority is no part of the spec, so the approval stands. A plan passes it on to its steps."""
    if turn.agent:
        raise Refusal(Code.FORBIDDEN, "Only a human changes a task's priority. Leave `priority` out.")
    task = begin(turn, cmd.task, Action.PRIORITIZE, cmd.spec_hash)
    for each in (task, *turn.circle.steps_of(task)):
        if each.open and each.priority != priority:
            turn.record(kinds.TaskPrioritized(task=each.id, priority=priority))
    return standing(turn, task.id)
