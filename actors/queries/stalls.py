"""The queue's items for work that has stopped."""

from collections import defaultdict
from dataclasses import replace
from datetime import timedelta

from actors.queries.board import version
from actors.queries.items import Item
from actors.queries.reader import Reader
from actors.rules.model.state import Circle, Task
from actors.rules.presence import Condition
from actors.rules.tasks.duties import claimable
from actors.rules.tasks.stalls import Stalled, can_mend, due_since, has_lost_its_agent, stall, whose_move, will_be_taken
from actors.store.checkers import load_crews
from actors.store.statements import CLAIMS_RUN_OUT, LAST_WORDS_OF
from bus import limits
from bus.access.identity import Right
from bus.contract.inbox import QueueDetails
from bus.contract.states import Stall, State
from bus.pointers import STALLED

UNTAKEN = "No checker takes its delivery. Run agent-room doctor on the checker's machine."
UNWANTED = "This task is ready for any agent, but none is there to take it."
CAUSES = {
    Stall.ENDED: "its session has ended",
    Stall.FAILING: "its session is failing",
    Stall.SILENT: "its machine is silent",
    Stall.REVOKED: "it has no valid token",
    Stall.UNHEARD: "nobody listens for it, so it cannot be woken",
    Stall.IDLE: "it is idle, although it was woken",
}


async def stalled(reader: Reader, circles: list[Circle]) -> list[Item]:
    moves = [
        (circle, task, agent)
        for circle in circles
        for task in circle.open_tasks()
        if (agent := whose_move(circle, task)) and can_mend(circle, task, reader.me.id)
    ]
    roll = await reader.roll((agent for *_, agent in moves))
    dropped = [task.id for _, task, _ in moves if task.holders and task.state is State.APPROVED]
    ran_out = set(await reader.db.column(CLAIMS_RUN_OUT, dropped) if dropped else ())
    found, idle = defaultdict(list), []
    for circle, task, agent in moves:
        where = roll.of(agent, circle.id)
        if not has_lost_its_agent(circle, task, where, reader.now) and (
            stopped := stall(circle, task, where, reader.now, ran_out=task.id in ran_out)
        ):
            found[circle.id, agent].append((task, item := _item(circle, task, agent, where, stopped)))
            if task.state is State.CLAIMED and stopped.why is Stall.IDLE:
                idle.append((task, item))
    await _add_last_words(reader, idle)
    return (
        [item for each in found.values() for item in _folded(each)]
        + await _untaken(reader, circles)
        + await _unwanted(reader, circles)
    )


async def _unwanted(reader: Reader, circles: list[Circle]) -> list[Item]:
    """Ready tasks of a pool that no agent is going to take: all are gone, or have let their offers lapse."""
    pools = [
        (circle, [task for task in circle.open_tasks() if _lies_in_pool(reader, circle, task)]) for circle in circles
    ]
    roll = await reader.roll(id_ for circle, tasks in pools if tasks for id_ in circle.agents_who_may(Right.CLAIM))
    items = []
    for circle, ready in pools:
        agents = {id_: roll.of(id_, circle.id) for id_ in circle.agents_who_may(Right.CLAIM)} if ready else {}
        if tasks := [task for task in ready if not will_be_taken(circle, task, agents)]:
            items.append(_for_several(circle, tasks, (), UNWANTED, Stall.UNHEARD))
    return items


def _lies_in_pool(reader: Reader, circle: Circle, task: Task) -> bool:
    waiting = task.in_pool and not task.offered_to and claimable(circle, task) and can_mend(circle, task, reader.me.id)
    return waiting and due_since(circle, task) <= reader.now - timedelta(seconds=limits.UNHEARD_S)


def _for_several(circle: Circle, tasks: list[Task], who: tuple[str, ...], text: str, why: Stall) -> Item:
    first, details = tasks[0], QueueDetails(why=why, state=tasks[0].state)
    details |= {"more_tasks": len(tasks) - 1} if tasks[1:] else {}
    about = STALLED, circle.id, who, due_since(circle, first), first.spec_seq, first.id
    return Item(*about, text=text, version=version(circle, first), details=details)


async def _untaken(reader: Reader, circles: list[Circle]) -> list[Item]:
    """The deliveries that no checker takes have one cause, so each circle has one item for them."""
    items, overdue = [], reader.now - timedelta(seconds=limits.UNHEARD_S)
    for crew in await load_crews(reader.db, [circle for circle in circles if circle.pending()], reader.now):
        circle = crew.circle
        waiting = [task for task in circle.pending() if task.since <= overdue and not crew.yet_to_look(task)]
        if tasks := [task for task in waiting if can_mend(circle, task, reader.me.id)]:
            items.append(
                _for_several(circle, tasks, (tasks[0].worker or tasks[0].requester,), UNTAKEN, Stall.UNCHECKED)
            )
    return items


def _item(circle: Circle, task: Task, agent: str, where: Condition, stopped: Stalled) -> Item:
    has = {State.CLAIMED: "It holds this task", State.SUBMITTED: "It is to review this task"}
    if stopped.why is Stall.EXPIRED:
        text = "Its claim on this task ran out."
    else:
        text = f"{has.get(task.state, 'This task is ready for it')}, but {CAUSES[stopped.why]}."
    details = QueueDetails(why=stopped.why, state=task.state)
    if where.machine and not circle.sharing:  # a tenant does not see the other's machines
        details["machine"] = where.machine
    about = STALLED, circle.id, (agent,), stopped.since, task.spec_seq, task.id
    return Item(*about, text=text, version=version(circle, task), worker=agent, details=details)


def _folded(of_one_agent: list[tuple[Task, Item]]) -> list[Item]:
    """Thirty tasks that an agent has not started have one cause, so they are counted in one item."""
    own_items: list[Item] = []
    unstarted: list[Item] = []
    for task, item in sorted(of_one_agent, key=lambda each: (each[0].state is not State.CLAIMED, each[0].spec_seq)):
        begun = task.state in (State.CLAIMED, State.SUBMITTED) or item.details["why"] is Stall.EXPIRED
        (own_items if begun else unstarted).append(item)
    if not unstarted:
        return own_items
    if not own_items or own_items[0].details["state"] is State.SUBMITTED:
        own_items.insert(0, unstarted.pop(0))
    first, *rest = own_items
    return [replace(first, details=first.details | {"more_tasks": len(unstarted)}) if unstarted else first, *rest]


async def _add_last_words(reader: Reader, idle: list[tuple[Task, Item]]) -> None:
    """Only the human of the agent's machine gets them, and only those from after the task's last step."""
    rows = await reader.db.rows(LAST_WORDS_OF, [item.worker for _, item in idle], reader.me.token) if idle else []
    said = {row["agent"]: row for row in rows}
    for task, item in idle:
        if (row := said.get(item.worker)) and row["at"] >= task.since:
            item.details["said"] = row["text"]
