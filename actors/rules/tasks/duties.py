"""Whose move it is on each task. Pointers, `room_status` and the human's queue all follow from this one answer."""

from collections.abc import Iterable, Iterator
from operator import attrgetter, is_not
from typing import NamedTuple

from actors.chain.kinds import TaskFact
from actors.rules.model import sides
from actors.rules.model.state import Circle, Task
from actors.rules.model.turn import Turn, Void
from actors.rules.tasks.reviews import reviewers
from bus import limits
from bus.access.identity import Kind, Right
from bus.contract.states import State
from bus.contract.tasks import TaskType
from bus.pointers import Reason

UNCLAIMED = (State.APPROVED, State.REWORK)

WHO_MAY_WHAT = attrgetter("members", "custom_roles", "policy", "checkers")


class Duty(NamedTuple):
    identity: str
    reason: Reason
    task: str
    as_of: int  # the task's last entry: a task that changed is announced afresh


def lacks_ok(circle: Circle, task: Task) -> bool:
    return circle.policy.terminal_ok and task.type is TaskType.WORK and task.ok_hash != task.spec_hash


def claimable(circle: Circle, task: Task) -> bool:
    return (
        task.state in UNCLAIMED
        and not task.is_plan
        and not lacks_ok(circle, task)
        and not circle.unfinished(task.depends_on)
        and _has_able_assignee(circle, task)
    )


def waits_for_its_assignee(circle: Circle, task: Task) -> bool:
    """To be claimed. One that its assignee has asked to pass on waits for a human instead."""
    return task.assignee is not None and not task.delegate and claimable(circle, task)


def lost_predecessors(circle: Circle, task: Task) -> list[Task]:
    return [predecessor for predecessor in circle.unfinished(task.depends_on) if not predecessor.open]


def may_take(circle: Circle, task: Task, agent: str) -> bool:
    """From the pool."""
    able = agent in circle.members and circle.members[agent].kind is Kind.AGENT and circle.may(agent, Right.CLAIM)
    return able and agent != task.named_reviewer and sides.reads(circle, agent, task.spec_seq)


def _has_able_assignee(circle: Circle, task: Task) -> bool:
    if task.in_pool:
        return task.drops < limits.POOL_DROPS and any(may_take(circle, task, id_) for id_ in circle.members)
    return circle.may(task.assignee, Right.CLAIM) and sides.reads(circle, task.assignee, task.spec_seq)


def duties(circle: Circle, tasks: Iterable[Task]) -> Iterator[Duty]:
    for task in tasks:
        if move := _move(circle, task):
            reason, identities = move
            yield from (Duty(id_, reason, task.id, task.last_seq) for id_ in identities if id_ in circle.members)
        if task.delegate:
            deciders = sides.humans(circle, Right.APPROVE, sides.involved(circle, task))
            yield from (Duty(id_, Reason.DELEGATION, task.id, task.last_seq) for id_ in deciders)


def _move(circle: Circle, task: Task) -> tuple[Reason, list[str]] | None:
    if not task.open:
        return None
    if task.state is State.SUBMITTED:
        return Reason.REVIEW, reviewers(circle, task)
    assignee = [task.assignee] if task.assignee and sides.reads(circle, task.assignee, task.spec_seq) else []
    if claimable(circle, task):
        if task.in_pool:  # with no offer, it is the dispatcher's move
            return Reason.OFFERED, [task.offered_to] if task.offered_to else []
        return Reason.REWORK if task.state is State.REWORK else Reason.ASSIGNED, assignee
    approvers = sides.humans(circle, Right.APPROVE, sides.reading(circle, task))
    if (sponsor := circle.sponsor_for(task)) and sponsor not in approvers:
        approvers.append(sponsor)
    menders = sides.humans(circle, Right.APPROVE, sides.involved(circle, task))
    if (plan := circle.covering(task)) and (plan.state is State.PROPOSED or lacks_ok(circle, plan)):
        return None  # the plan is the one item to decide
    if lost_predecessors(circle, task):
        return Reason.STRANDED, menders + assignee
    if task.state is State.PROPOSED:
        return Reason.APPROVAL, [id_ for id_ in approvers if circle.tenant_of(id_) != circle.endorsing_tenant(task)]
    if not (task.is_plan or _has_able_assignee(circle, task)):
        return Reason.STRANDED, menders
    if task.state in UNCLAIMED and lacks_ok(circle, task):
        return Reason.TERMINAL_OK, approvers
    return None


def settle(turn: Turn, before: Circle) -> None:
    """After a rule: void the pointers that were acted on or whose duty ended, and point at the duties that began."""
    after = turn.circle
    if not (affected := _affected(before, after)):
        return
    was = set(duties(before, (before.tasks[id_] for id_ in affected if id_ in before.tasks)))
    now = set(duties(after, (after.tasks[id_] for id_ in affected)))
    acted_on = _acted_on(turn)
    for task in sorted(acted_on & before.tasks.keys()):
        turn.void(Void(identity=turn.actor, task=task))
    for duty in sorted(was - now):
        turn.void(Void(identity=duty.identity, task=duty.task, reason=duty.reason))
    for duty in sorted(now - was):
        # A result describes one task only. An agent that signs off a predecessor needs a pointer to its own task.
        turn.point([duty.identity], duty.reason, duty.task, actor_too=duty.task not in acted_on)


def _acted_on(turn: Turn) -> set[str]:
    facts = (link.entry.fact for link in turn.links if turn.principal and link.entry.actor == turn.actor)
    return {fact.task for fact in facts if isinstance(fact, TaskFact)}


def _affected(before: Circle, after: Circle) -> set[str]:
    if any(map(is_not, WHO_MAY_WHAT(before), WHO_MAY_WHAT(after))):
        return {task.id for task in before.open_tasks()}
    if before.tasks is after.tasks:
        return set()
    changed = [task for id_, task in after.tasks.items() if before.tasks.get(id_) is not task]
    return {affected.id for task in changed for affected in (task, *after.dependants(task), *after.steps_of(task))}
