"""Tasks for a human who decides: one with all that bears on it, and how the open ones depend on each other."""

from graphlib import TopologicalSorter
from operator import attrgetter

from actors.queries import tasks
from actors.queries.deliveries import delivery_in_full, in_brief
from actors.queries.pages import HUMAN_PAGE_BYTES, page
from actors.queries.reader import Reader
from actors.queries.registry import answers
from actors.rules.model import sides
from actors.rules.model.lookup import Lookup
from actors.rules.model.state import Circle, Task
from actors.rules.model.turn import Turn
from actors.rules.tasks import duties
from actors.rules.tasks.lifecycle import Action, begin
from actors.rules.tasks.reviews import can_review, why_a_human
from actors.store.circles import load_circles, load_words
from actors.store.statements import TASK_STEPS
from bus import limits
from bus.access.identity import SYSTEM, Right
from bus.contract.checks import CheckStatus
from bus.contract.plans import GetSteps, PlanSteps, StepInFull
from bus.contract.results import UNTRUSTED
from bus.contract.states import State
from bus.contract.task_reads import Board, BoardTask, GetBoard, GetTaskInContext, TaskInContext
from bus.contract.tasks import RelatedTask, TaskSpec, TaskType
from bus.refusals import Refusal


@answers(GetBoard)
async def get_board(reader: Reader, query: GetBoard) -> Board:
    circle = await reader.circle(query.circle)
    ordered = [circle.tasks[id_] for id_ in _predecessors_first(circle)]
    progress: dict[str, str] = {}
    for task in ordered:
        progress[task.id] = _progress(circle, task, progress)
    readable = [task for task in ordered if sides.reads(circle, reader.me.id, task.spec_seq)]
    shown = [task for task in readable if task.open] + [task for task in readable if not task.open][: limits.OPEN_TASKS]
    known = {task.id for task in shown}
    lines: list[BoardTask] = [
        {
            **line,
            "progress": progress[task.id],
            "for": line["assignee"] or _first_suggested(circle, task),
            "depends_on": [id_ for id_ in task.depends_on if task.open and id_ in known],
        }
        for task, line in zip(shown, await tasks.summaries(reader, [(circle.id, task) for task in shown]), strict=True)
    ]
    return {"tasks": lines, "agents": _assignable(circle), "trust": UNTRUSTED}


@answers(GetTaskInContext)
async def get_task_in_context(reader: Reader, query: GetTaskInContext) -> TaskInContext:
    circle, task = await tasks.load_task(reader, query)
    result = await tasks.in_full(reader, circle, task)
    [steps] = await reader.db.rows(TASK_STEPS, task.id, query.seen)
    seqs = task.submission, task.rework_seq, steps["earlier_spec"], steps["delegation"]
    found = await load_words(reader.db, [(circle.id, seq) for seq in seqs if seq])
    evidence, sent_back, before, delegation = (found.get((circle.id, seq or 0), {}) for seq in seqs)
    names = await reader.names(steps[who] for who in ("written_by", "returned_by", "delivered_by"))
    written_by, returned_by, delivered_by = (
        names.of(steps[who], circle.id) for who in ("written_by", "returned_by", "delivered_by")
    )
    changed = task.state is State.PROPOSED and before and steps["earlier_spec"] != task.spec_seq
    return {
        **result,
        "version": version(circle, task),
        "spec_seq": task.spec_seq,
        "written_by": written_by,
        "before": tasks.as_spec(before) if changed else None,
        "before_was": "seen" if steps["earlier_spec"] == query.seen else steps["earlier_was"],
        "evidence": evidence.get("evidence"),
        "delivered_by": delivered_by,
        "sent_back": {"by": returned_by, "reason": sent_back.get("note")} if task.rework_seq else None,
        "delegation_note": delegation.get("note"),
        "last_try": task.rejections + 1 >= limits.REJECTIONS or circle.closed,
        "seen": await delivery_in_full(reader, circle.id, task)
        if task.submission and (task.check or circle.checkers) and task.type is TaskType.WORK
        else None,
        "needs_a_human": why_a_human(circle, task) if task.state is State.SUBMITTED else None,
        "reviewers": _other_reviewers(circle, task, reader.me.id) if task.state is State.SUBMITTED else [],
        "predecessors": await _lines(reader, circle, [circle.tasks[id_] for id_ in task.depends_on if task.open]),
        "dependants": await _lines(reader, circle, circle.dependants(task)),
        "agents": _assignable(circle, None if circle.may(reader.me.id, Right.APPROVE) else reader.me.id),
        "may": _allowed(reader, circle, task, result["spec"]),
    }


def version(circle: Circle, task: Task) -> str:
    """It changes with all that a decision on this task rests on, and not with a renewal of its claim."""
    people = ((id_ or "")[:8] for id_ in (task.assignee, task.delegate, task.endorser))
    lost = len(duties.lost_predecessors(circle, task)) if task.open else 0
    marks = (task.spec_seq, task.state, task.submission or 0, lost, int(bool(task.ok_hash)), *people, task.check_status)
    return ".".join(map(str, marks))


def _predecessors_first(circle: Circle) -> list[str]:
    needs = {task.id: task.depends_on for task in sorted(circle.open_tasks(), key=attrgetter("spec_seq"))}
    return list(TopologicalSorter(needs).static_order())


def _progress(circle: Circle, task: Task, known: dict[str, str]) -> str:
    """The task's state, or a finer word for it. What waits for a stuck task is stuck too."""
    if task.landed or task.check_status is CheckStatus.PENDING:
        return "landed" if task.landed else "checking"
    if task.is_plan and task.state is State.APPROVED:
        return "needs_ok" if duties.lacks_ok(circle, task) else "under_way"
    if task.state not in (State.PROPOSED, *duties.UNCLAIMED):
        return task.state
    if duties.lost_predecessors(circle, task) or "stuck" in map(known.get, task.depends_on):
        return "stuck"
    if task.state is State.PROPOSED:
        return task.state
    if circle.unfinished(task.depends_on):
        return "blocked"
    return "ready" if duties.claimable(circle, task) else "needs_ok" if duties.lacks_ok(circle, task) else "stuck"


def _first_suggested(circle: Circle, task: Task) -> str | None:
    member = circle.members.get(task.worker or "")
    return member.name if member else None


def _assignable(circle: Circle, sponsor: str | None = None) -> list[str]:
    """A sponsor assigns only to her own agents."""
    able = circle.agents_who_may(Right.CLAIM)
    own = [id_ for id_ in able if sponsor and circle.sponsor_of(id_) == sponsor]
    return sorted(circle.members[id_].name for id_ in own or able)


def _other_reviewers(circle: Circle, task: Task, me: str) -> list[str]:
    able = circle.humans_who_may(Right.REVIEW) + (
        [] if why_a_human(circle, task) else circle.agents_who_may(Right.REVIEW)
    )
    return sorted(circle.members[id_].name for id_ in able if id_ != me and can_review(circle, task, id_))


@answers(GetSteps)
async def get_steps(reader: Reader, query: GetSteps) -> PlanSteps:
    circle_id, plan = await tasks.find_task(reader, reader.readable(query.circle), query.task)
    [circle], steps = await load_circles(reader.db, [circle_id]), await tasks.steps_of(reader, circle_id, plan)
    circle, offset = circle.knowing(steps), int(query.cursor or 0)
    words = await load_words(
        reader.db, [(circle_id, seq) for each in steps[offset:] for seq in (each.spec_seq, each.submission) if seq]
    )
    names = await reader.names(id_ for each in steps for id_ in (each.assignee, each.reviewer))
    lines = []
    for step in steps[offset:]:
        spec = tasks.as_spec(words.get((circle_id, step.spec_seq)))
        line = StepInFull(
            task=step.id,
            name=spec.get("name", "") if spec else "",
            state=step.state,
            progress=_progress(circle, step, {}),
            covered=step.spec_hash in plan.covers,
            spec_hash=step.spec_hash,
            spec=spec,
            assignee=names.of(step.assignee, circle_id),
            signed_off_by=names.of(step.reviewer or SYSTEM, circle_id) if step.state is State.DONE else None,
            evidence=words.get((circle_id, step.submission or 0), {}).get("evidence"),
        )
        if step.submission:
            line["delivery"] = in_brief(await delivery_in_full(reader, circle_id, step))
        lines.append(line)
    shown, paged = page(lines, offset, len(steps), HUMAN_PAGE_BYTES)
    return {"steps": shown, **paged, "trust": UNTRUSTED}


async def _lines(reader: Reader, circle: Circle, related: list[Task]) -> list[RelatedTask]:
    lines = await tasks.summaries(reader, [(circle.id, task) for task in related])
    return [RelatedTask(task=line["task"], state=line["state"], title=line["title"]) for line in lines]


def _allowed(reader: Reader, circle: Circle, task: Task, spec: TaskSpec | None) -> list[str]:
    """The rules themselves are asked, so a page offers nothing that they would refuse to this human."""
    turn = Turn(
        circle.knowing([task]), reader.me, reader.now, Lookup(words={task.spec_seq: dict(spec)} if spec else {}), bytes
    )
    allowed = []
    for action in Action:
        try:
            begin(turn, task.id, action)
        except Refusal:
            continue
        allowed.append(action.value)
    return allowed
