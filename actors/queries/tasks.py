"""Reading tasks."""

from collections.abc import Sequence
from typing import cast

from actors.chain import kinds
from actors.chain.words import Note
from actors.queries.deliveries import delivery_in_full, in_brief
from actors.queries.log import messages
from actors.queries.pages import PAGE_BYTES, fit, size, total_of
from actors.queries.reader import Reader
from actors.queries.registry import answers
from actors.rules.model.state import Circle, Task, only_task
from actors.rules.tasks import duties
from actors.store.circles import TASK, id_range, load_circles, load_words
from actors.store.statements import ARTIFACTS_CITED, FOLLOW_UPS, TASK_HISTORY, TASK_PAGE, TASKS_BETWEEN, TASKS_BY_ID
from bus import limits
from bus.contract.checks import DeliveryInFull, GetDelivery
from bus.contract.posts import LogMessage
from bus.contract.results import UNTRUSTED
from bus.contract.sharing import BEFORE_SHARING
from bus.contract.states import OPEN_STATES, State
from bus.contract.task_reads import (
    GetSpec,
    GetTask,
    GetTaskInContext,
    Holdup,
    ListTasks,
    SpecAtSeq,
    TaskInFull,
    TaskLine,
    TaskList,
    TaskNote,
    TaskStep,
)
from bus.contract.tasks import StepLine, TaskSpec
from bus.refusals import Code, Refusal
from bus.wire import Json, stamp

PARTIES = (
    "proposer",
    "requester",
    "assignee",
    "reviewer",
    "named_reviewer",
    "offered_to",
    "delegate",
    "endorser",
    "endorsed_for",
)
NOTED = {kind for kind, fact in kinds.KINDS.items() if fact.words is Note}


@answers(ListTasks)
async def list_tasks(reader: Reader, query: ListTasks) -> TaskList:
    among = reader.readable(query.circle)
    circles = {circle.id: circle for circle in await reader.circles_at_work(among)}
    states = {"open": OPEN_STATES, "all": frozenset(State)}.get(query.state, frozenset([query.state]))
    ready = [task.id for circle in circles.values() for task in circle.open_tasks() if duties.claimable(circle, task)]
    filters = (reader.me.id if query.mine else None, ready if query.ready else None)
    cursor = int(query.cursor) if query.cursor else None
    rows = await reader.db.rows(TASK_PAGE, among, list(states), *filters, cursor, query.limit)
    found = [(row["circle"], TASK.validate_python(row["task"])) for row in rows]
    lines = await summaries(reader, found)
    shown = fit([_held_up(line, circles.get(id_), task) for line, (id_, task) in zip(lines, found, strict=True)])
    left = total_of(rows) - len(shown)
    return {
        "tasks": shown,
        "left": left,
        "next": str(rows[len(shown) - 1]["position"]) if left else None,
        "trust": UNTRUSTED,
    }


@answers(GetTask)
async def get_task(reader: Reader, query: GetTask) -> TaskInFull:
    return await in_full(reader, *await load_task(reader, query))


async def load_task(reader: Reader, query: GetTask | GetTaskInContext) -> tuple[Circle, Task]:
    circle_id, task = await find_task(reader, reader.readable(query.circle), query.task)
    [circle] = await load_circles(reader.db, [circle_id])
    return circle, task


async def in_full(reader: Reader, circle: Circle, task: Task) -> TaskInFull:
    circle_id = circle.id
    names = await reader.names([*task.suggested, *(getattr(task, party) for party in PARTIES)])
    words = await load_words(reader.db, [(circle_id, task.spec_seq), (circle_id, task.submission or 0)])
    rows = await reader.db.rows(TASK_HISTORY, task.id, limits.TASK_STEPS)
    steps = (await messages(reader, rows))[::-1]
    result: TaskInFull = {
        "task": task.id,
        "circle": reader.seats[circle_id].name,
        "state": task.state,
        "spec_hash": task.spec_hash,
        "spec": as_spec(words.get((circle_id, task.spec_seq))),
        "proposer": names.of(task.proposer, circle_id),
        "requester": names.of(task.requester, circle_id),
        "assignee": names.of(task.assignee, circle_id),
        "reviewer": names.of(task.reviewer or task.named_reviewer, circle_id),
        "from_ask": task.from_ask,
        "terminal_ok": task.ok_hash == task.spec_hash,
        "expires_at": stamp(task.expires_at) if task.expires_at else None,
        "rejections": task.rejections,
        "priority": task.priority,
        "history": [
            TaskStep(seq=each["seq"], at=each["at"], kind=each["kind"], author=each["author"]) for each in steps
        ],
        "evidence": None,
        "notes": [],
        "earlier": total_of(rows) - len(steps),
        "trust": UNTRUSTED,
    }
    result = {**result, **_holdup(circle, task)}
    suggested = [names.of(id_, circle_id) or "" for id_ in task.suggested]
    if result["spec"] and result["spec"]["suggested"] != suggested:
        result["suggested_now"] = suggested
    if task.delegate:
        result["delegate"] = names.of(task.delegate, circle_id)
    if task.endorser and task.state is State.PROPOSED:
        result["endorser"] = names.of(task.endorser, circle_id)
        result["endorsed_for"] = names.of(task.endorsed_for, circle_id)
    if task.spec_seq < reader.seats[circle_id].reads_from:
        result["withheld"] = BEFORE_SHARING
    if task.landed:
        result["landed"] = task.landed
    if task.plan:
        result["plan"] = task.plan
    if task.is_plan:
        result = cast(TaskInFull, result | await _as_plan(reader, circle_id, task))
    if task.held_for(reader.now):
        result["offered_to"] = names.of(task.offered_to, circle_id)
    if task.follows:
        result["follows"] = task.follows
    if task.state is State.DONE and (later := await reader.db.column(FOLLOW_UPS, task.id, limits.STATUS_ITEMS)):
        result["follow_ups"] = later
    if task.submission:
        result["delivery"] = in_brief(await delivery_in_full(reader, circle_id, task))
        if cited := await reader.db.column(ARTIFACTS_CITED, circle_id, task.submission):
            result["cites"] = cited
    evidence = words.get((circle_id, task.submission or 0), {}).get("evidence")
    return _with_what_fits(result, evidence, steps)


async def steps_of(reader: Reader, circle: str, plan: Task) -> list[Task]:
    rows = {row["id"]: row for row in await reader.db.column(TASKS_BY_ID, circle, list(plan.steps))}
    return [TASK.validate_python(rows[id_]) for id_ in plan.steps]


async def _as_plan(reader: Reader, circle: str, plan: Task) -> Json:
    """A plan has landed once each of its steps that has a commit has."""
    steps = await steps_of(reader, circle, plan)
    words = await load_words(reader.db, [(circle, step.spec_seq) for step in steps])
    lines = [
        StepLine(name=words.get((circle, each.spec_seq), {}).get("name", ""), task=each.id, state=each.state)
        for each in steps
    ]
    landings = [step.landed for step in steps if step.state is State.DONE and step.outcomes]
    return {"steps": lines} | (
        {"landed": landings[-1]} if plan.state is State.DONE and landings and all(landings) else {}
    )


@answers(GetDelivery)
async def get_delivery(reader: Reader, query: GetDelivery) -> DeliveryInFull:
    circle, task = await find_task(reader, reader.readable(query.circle), query.task)
    if task.submission is None:
        raise Refusal(Code.WRONG_STATE, f"This task is {task.state}, and has had no delivery.")
    return await delivery_in_full(reader, circle, task)


@answers(GetSpec)
async def get_spec(reader: Reader, query: GetSpec) -> SpecAtSeq:
    place = reader.seat(query.circle).id, query.seq
    words = (await load_words(reader.db, [place])).get(place, {})
    return {"spec": as_spec(words), "trust": UNTRUSTED}


async def summaries(reader: Reader, tasks: Sequence[tuple[str, Task]]) -> list[TaskLine]:
    """One line about each task, given with its circle's id."""
    if not tasks:
        return []
    words = await load_words(reader.db, [(circle, task.spec_seq) for circle, task in tasks])
    names = await reader.names(id_ for _, task in tasks for id_ in (task.requester, task.assignee))
    lines = []
    for circle, task in tasks:
        line = TaskLine(
            task=task.id,
            circle=reader.seats[circle].name,
            state=task.state,
            type=task.type,
            title=words.get((circle, task.spec_seq), {}).get("title"),
            requester=names.of(task.requester, circle),
            assignee=names.of(task.assignee, circle),
            since=stamp(task.since),
        )
        if task.landed:
            line["landed"] = task.landed
        if task.plan:
            line["plan"] = task.plan
        if task.is_plan:
            line["is_plan"] = True
        if task.priority != limits.PRIORITY:
            line["priority"] = task.priority
        lines.append(line | {"expires_at": stamp(task.expires_at)} if task.expires_at else line)
    return lines


def _holdup(circle: Circle | None, task: Task) -> Holdup:
    """What keeps an approved task from being claimed."""
    if circle is None or task.state not in duties.UNCLAIMED or (task.is_plan and not duties.lacks_ok(circle, task)):
        return {}
    waits_for = [predecessor.id for predecessor in circle.unfinished(task.depends_on)]
    waits_for += ["terminal_ok"] if duties.lacks_ok(circle, task) else []
    ready = duties.claimable(circle, task)
    return {"ready": ready, "waits_for": waits_for} if waits_for else {"ready": ready}


def _with_what_fits(result: TaskInFull, evidence: list[str] | None, steps: list[LogMessage]) -> TaskInFull:
    """Add evidence and the latest notes. What would make the result too long is named by its seq instead."""
    left_out = []
    if evidence and size(result) + size(evidence) > PAGE_BYTES:
        evidence, left_out = None, [result["delivery"]["seq"]]
    notes = [
        TaskNote(seq=step["seq"], kind=step["kind"], author=step["author"], note=step["body"])
        for step in reversed(steps)
        if step["kind"] in NOTED and step["body"]
    ]
    shown = fit(notes, PAGE_BYTES - size(result) - size(evidence), at_least=0)
    left_out += [note["seq"] for note in notes[len(shown) :]]
    result["evidence"], result["notes"] = evidence, shown[::-1]
    return result | {"left_out": left_out} if left_out else result


async def find_task(reader: Reader, among: list[str], ref: str) -> tuple[str, Task]:
    rows = await reader.db.rows(TASKS_BETWEEN, among, *id_range(ref))
    only_task([row["task"]["id"] for row in rows], ref)
    return rows[0]["circle"], TASK.validate_python(rows[0]["task"])


def _held_up(line: TaskLine, circle: Circle | None, task: Task) -> TaskLine:
    return {**line, **_holdup(circle, task)}


def as_spec(words: Json | None) -> TaskSpec | None:
    return cast(TaskSpec, words) if words and "nonce" in words else None
