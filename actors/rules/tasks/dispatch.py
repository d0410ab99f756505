"""Which offers to make and to end, given who is free. The dispatcher gathers the facts, and sends these commands."""

import heapq
from collections.abc import Callable, Iterator
from datetime import datetime

from actors.rules.model.state import Circle, Task
from actors.rules.presence import Condition
from actors.rules.tasks.duties import claimable, may_take, waits_for_its_assignee
from actors.rules.tasks.pool import rank, rank_across_circles
from actors.rules.tasks.stalls import has_lost_its_agent
from bus.access.identity import Right
from bus.contract.fleet import Presence
from bus.contract.plans import OfferTask, ReturnToPool
from bus.contract.states import State

Roster = Callable[[str, str], Condition]  # of an agent, in a circle
Move = tuple[str, OfferTask | ReturnToPool]  # with its circle


def dispatch(circles: list[Circle], roster: Roster, busy: set[str], now: datetime) -> Iterator[Move]:
    """`busy` has the agents that hold a claim, in any circle. No agent gets two offers."""
    pooled = [(circle, task) for circle in circles for task in circle.open_tasks() if task.pooled]
    for circle, task in pooled:
        seen = {"task": task.id, "as_of": task.last_seq}
        holder = circle.members.get(task.assignee or "")
        if holder and has_lost_its_agent(circle, task, roster(holder.id, circle.id), now):
            yield circle.id, ReturnToPool.model_validate(seen)
        elif task.offered_to and not _stands(circle, task, roster, busy, now):
            lapsed = task.held_for(now) is None and task.offered_to not in busy
            yield circle.id, OfferTask.model_validate(seen | {"lapsed": lapsed})
    taken = busy | {task.offered_to for _, task in pooled if task.offered_to}
    for circle, task in heapq.merge(*map(_to_offer, circles), key=lambda each: rank_across_circles(each[1])):
        if agent := _best_for(circle, task, roster, taken):
            taken.add(agent)
            yield circle.id, OfferTask(task=task.id, as_of=task.last_seq, to=agent)


def is_under_way(circle: Circle) -> bool:
    """Whether its pool has an offer that can run out, or work whose agent can go silent."""
    held = (State.CLAIMED, State.REWORK)
    return any(task.pooled and (task.offered_to or task.state in held) for task in circle.open_tasks())


def _to_offer(circle: Circle) -> list[tuple[Circle, Task]]:
    ready = (task for task in circle.open_tasks() if task.in_pool and not task.offered_to and claimable(circle, task))
    return [(circle, task) for task in sorted(ready, key=rank)]


def _stands(circle: Circle, task: Task, roster: Roster, busy: set[str], now: datetime) -> bool:
    agent = task.held_for(now)
    able = agent and agent not in busy and may_take(circle, task, agent) and claimable(circle, task)
    return bool(agent and able and roster(agent, circle.id).presence is not Presence.STOPPED)


def _best_for(circle: Circle, task: Task, roster: Roster, taken: set[str]) -> str | None:
    """Whoever did a predecessor knows the code. One that dropped it comes late, and so does its reviewer-to-be."""
    asked = {other.assignee for other in circle.open_tasks() if waits_for_its_assignee(circle, other)}
    free = [
        agent
        for agent in set(circle.agents_who_may(Right.CLAIM)) - taken - asked - {*task.passed_by}
        if may_take(circle, task, agent) and (it := roster(agent, circle.id)).listening and it.presence is Presence.IDLE
    ]
    knowing = {circle.tasks[id_].assignee for id_ in task.depends_on}
    return min(
        free, key=lambda id_: (id_ in task.holders, id_ not in knowing, id_ == task.requester, id_), default=None
    )
