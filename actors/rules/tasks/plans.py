"""Plans. Each step is a task, and the plan's spec lists the hashes of theirs, so one hash covers them all."""

from graphlib import CycleError, TopologicalSorter

from actors.chain import kinds
from actors.chain.words import Spec
from actors.rules.model.state import Circle, Task
from actors.rules.model.turn import Turn, Void
from actors.rules.tasks.checks import leave_unchecked
from actors.rules.tasks.reviews import unaware_asker
from actors.rules.tasks.specs import DEFAULT_CRITERION, headline, kept_fields, specify
from bus import limits
from bus.contract.states import State
from bus.contract.tasks import CreateTask, Step
from bus.pointers import Reason
from bus.refusals import Code, Refusal, nearest
from bus.wire import Json


def write_steps(turn: Turn, cmd: CreateTask, plan: str) -> list[tuple[Spec, Json]]:
    """Each step's spec with the data of its entry, predecessors first. Nothing is recorded."""
    ids = {step.name: turn.new_id() for step in cmd.steps or ()}
    outside = [turn.circle.task(ref).id for ref in cmd.depends_on]
    written = []
    for step in _in_order(cmd.steps or []):
        fields = step.model_dump(exclude={"after"}) | {"type": cmd.type, "plan": plan}
        fields |= {"suggested": step.suggested or cmd.suggested, "depends_on": [] if step.after else outside}
        try:
            written.append(specify(turn, ids[step.name], fields, after=[ids[name] for name in step.after]))
        except Refusal as refusal:
            raise Refusal(refusal.code, f"Step {step.name}: {refusal.message}") from None
    return written


def listed(steps: list[tuple[Spec, Json]]) -> list[Json]:
    return [{"name": spec.name, "task": spec.id, "spec_hash": data["spec_hash"]} for spec, data in steps]


def _in_order(steps: list[Step]) -> list[Step]:
    by_name = {step.name: step for step in steps}
    for step in steps:
        if by_name[step.name] is not step:
            raise Refusal(Code.INVALID, f"Two steps are named {step.name}. Give each its own name.")
        for unknown in set(step.after) - by_name.keys():
            raise Refusal(
                Code.INVALID, f"Step {step.name} comes after {unknown}, which is no step. {nearest(unknown, by_name)}"
            )
    try:
        TopologicalSorter({step.name: step.after for step in steps}).prepare()
    except CycleError as cycle:
        names = " -> ".join(cycle.args[1])
        raise Refusal(
            Code.INVALID, f"These steps wait for each other in a cycle: {names}. Change one `after`."
        ) from None
    ordered: dict[str, Step] = {}
    while len(ordered) < len(steps):  # as close to the order given as can be
        step = next(each for each in steps if each.name not in ordered and ordered.keys() >= set(each.after))
        ordered[step.name] = step
    return list(ordered.values())


def next_name(plan: Task) -> str:
    if len(plan.steps) >= limits.STEPS_EVER:
        raise Refusal(Code.BLOCKED, f"This plan has had {limits.STEPS_EVER} steps. Propose another plan.")
    return f"added-{len(plan.steps) + 1}"


def add_rework(turn: Turn, plan: Task, reason: str) -> None:
    """A plan that is sent back gets a step with the reason. Like any step that is added, it needs an approval."""
    last = _leaves(turn.circle, plan)
    workers = [turn.circle.members[each.assignee].name for each in last if each.assignee in turn.circle.members]
    fields: Json = {
        "type": plan.type,
        "title": headline(reason),
        "requirement": reason,
        "criteria": [DEFAULT_CRITERION],
        "suggested": workers[:1] if turn.circle.sharing else [],  # a shared circle has no pool
        "depends_on": [],
        "reviewer": None,
        "plan": plan.id,
        "name": next_name(plan),
    }
    spec, data = specify(turn, turn.new_id(), fields, after=[each.id for each in last])
    turn.record(kinds.TaskProposed(**data, requester=plan.requester, plan=plan.id, priority=plan.priority), spec)


def follow_steps(turn: Turn, before: Circle) -> None:
    """After a rule: a proposed plan's spec follows its steps, and an approved one goes to review when they end."""
    if before.tasks is turn.circle.tasks:
        return
    changed = [task for id_, task in turn.circle.tasks.items() if task.plan and before.tasks.get(id_) is not task]
    for id_ in dict.fromkeys(task.plan or "" for task in changed):
        if (plan := turn.circle.tasks.get(id_)) is None or not plan.open:
            continue
        steps = turn.circle.steps_of(plan)
        if not any(step.open or step.state is State.DONE for step in steps):
            turn.record(kinds.TaskCancelled(task=plan.id))
            turn.void(Void(task=plan.id))
            turn.point([unaware_asker(turn.circle, plan)], Reason.CANCELLED, plan.id)
        elif plan.state is State.PROPOSED:
            _bridge_gaps(turn, plan)
            _cover(turn, plan)
        elif plan.state is State.APPROVED and not any(step.open for step in steps):
            _submit(turn, plan)


def _bridge_gaps(turn: Turn, plan: Task) -> None:
    """What waited for a step that is struck out waits for that step's own predecessors."""
    tasks = turn.circle.tasks

    def awaited(task: Task) -> list[str]:
        struck = [id_ for id_ in task.depends_on if id_ in plan.steps and not tasks[id_].open]
        kept = [id_ for id_ in task.depends_on if id_ not in struck]
        return list(dict.fromkeys([*kept, *(each for id_ in struck for each in awaited(tasks[id_]))]))

    for step in turn.circle.steps_of(plan):
        if step.open and (after := awaited(step)) != list(step.depends_on):
            spec, data = specify(turn, step.id, _whole(turn, step) | {"depends_on": []}, after)
            turn.record(kinds.TaskRevised(**data), spec)


def _cover(turn: Turn, plan: Task) -> None:
    steps = [step for step in turn.circle.steps_of(plan) if step.open]
    if tuple(step.spec_hash for step in steps) != plan.covers:
        lines = [{"name": _whole(turn, step)["name"], "task": step.id, "spec_hash": step.spec_hash} for step in steps]
        spec, data = specify(turn, plan.id, _whole(turn, plan) | {"steps": lines})
        turn.record(kinds.TaskRevised(**data), spec)


def _whole(turn: Turn, task: Task) -> Json:
    if "title" not in (fields := kept_fields(turn, task)):
        raise Refusal(Code.WRONG_STATE, "Part of this plan was erased, or cannot be shared. Propose it again.")
    return fields


def _submit(turn: Turn, plan: Task) -> None:
    circle = turn.circle
    done = [step for step in circle.steps_of(plan) if step.state is State.DONE]
    commits = list(dict.fromkeys(commit for step in done for commit in step.outcomes))
    workers = sorted({id_ for step in done for id_ in step.holders})
    merged = {"commits": commits or None, "workers": workers, "checked": circle.checks(plan) or None}
    with turn.as_the_system():
        turn.record(kinds.TaskSubmitted.model_validate({"task": plan.id, "spec_hash": plan.spec_hash} | merged))
        submitted, repos = turn.circle.tasks[plan.id], {step.check.repo_id for step in done if step.check} - {None}
        if submitted.check and len(repos) > 1:
            leave_unchecked(turn, submitted, "Its steps are in several repositories, so no merge was checked.")


def _leaves(circle: Circle, plan: Task) -> list[Task]:
    done = [step for step in circle.steps_of(plan) if step.state is State.DONE]
    return [step for step in done if not any(step.id in other.depends_on for other in done)]
