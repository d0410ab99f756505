"""Proposing a task: by itself, as a plan or one more step of one, from an ask, or as a follow-up."""

from typing import cast

from actors.chain import kinds
from actors.chain.entry import Entry
from actors.chain.words import Spec
from actors.rules.model import blanks, sides
from actors.rules.model.registry import rule
from actors.rules.model.similar import similar
from actors.rules.model.state import Task, short_ids
from actors.rules.model.turn import Turn, Void
from actors.rules.posts import find_post
from actors.rules.tasks import plans
from actors.rules.tasks.lifecycle import Action, begin
from actors.rules.tasks.specs import DEFAULT_CRITERION, NOT_COPIED, headline, specify, standing
from bus import limits
from bus.access.identity import Right
from bus.contract.results import UNTRUSTED
from bus.contract.states import State
from bus.contract.tasks import SPEC_FIELDS, CreateTask, ProposedTask, RelatedTask, ReopenTask, StepLine, TaskFromAsk
from bus.pointers import Reason
from bus.refusals import Code, Refusal
from bus.wire import Json


@rule(CreateTask)
def create(turn: Turn, cmd: CreateTask) -> ProposedTask:
    return propose(turn, cmd)


def propose(turn: Turn, cmd: CreateTask, follows: str | None = None) -> ProposedTask:
    turn.require(Right.PROPOSE)
    open_tasks = list(turn.circle.open_tasks())
    if len(open_tasks) + len(cmd.steps or ()) >= limits.OPEN_TASKS:
        raise Refusal(Code.BLOCKED, f"A circle may have {limits.OPEN_TASKS} open tasks. Finish or cancel some first.")
    id_, fields = turn.new_id(), cmd.model_dump(include=set(SPEC_FIELDS))
    plan = _extensible(turn, cmd.plan) if cmd.plan else None
    priority = plan.priority if plan and cmd.priority == limits.PRIORITY else cmd.priority
    about: Json = {"requester": turn.actor, "priority": None if priority == limits.PRIORITY else priority}
    if cmd.from_ask is not None:
        about["requester"] = _ask_without_task(turn, cmd.from_ask)[0].actor
        turn.void(Void(seq=cmd.from_ask, reason=Reason.ASK))
    if plan:
        about |= {"requester": plan.requester, "plan": plan.id}
        fields |= {"plan": plan.id, "name": plans.next_name(plan), "type": plan.type}
    if steps := plans.write_steps(turn, cmd, id_):
        fields |= {"steps": plans.listed(steps), "suggested": [], "depends_on": []}
    spec, data = specify(turn, id_, fields)
    turn.record(kinds.TaskProposed(**data, **about, from_ask=cmd.from_ask, follows=follows), spec)
    for step, its_data in steps:
        turn.record(kinds.TaskProposed(**its_data, **about, plan=id_), step)
    return _proposed(turn, spec, open_tasks)


def _extensible(turn: Turn, ref: str) -> Task:
    """One more step changes a proposed plan's spec, so only those who may revise it can add one."""
    plan = turn.circle.task(ref)
    sides.require_readable(turn.circle, turn.actor, plan.spec_seq, "This plan")
    if not plan.is_plan or plan.state not in (State.PROPOSED, State.APPROVED):
        raise Refusal(Code.WRONG_STATE, "`plan` must be a plan that is proposed or under way.")
    return begin(turn, ref, Action.REVISE) if plan.state is State.PROPOSED else plan


def _proposed(turn: Turn, spec: Spec, open_tasks: list[Task]) -> ProposedTask:
    others = [task for task in open_tasks if sides.reads(turn.circle, turn.actor, task.spec_seq)]
    alike = [
        RelatedTask(task=task.id, state=task.state, title=blanks.quote(task.spec_seq, "title"))
        for task in similar(spec.model_dump(), others, turn.lookup.words)
    ]
    result = cast(ProposedTask, {**standing(turn, spec.id), "similar": alike})
    if steps := turn.circle.steps_of(turn.circle.tasks[spec.id]):
        result["steps"] = [StepLine(name=blanks.quote(step.spec_seq, "name"), task=step.id) for step in steps]
    return result | {"trust": UNTRUSTED} if alike else result


@rule(TaskFromAsk)
def propose_from_ask(turn: Turn, cmd: TaskFromAsk) -> ProposedTask:
    turn.require(Right.PROPOSE)
    entry, ask = _ask_without_task(turn, cmd.from_ask)
    if entry.seq not in turn.lookup.words:
        raise Refusal(Code.NOT_FOUND, "That ask's text is not available. Propose the task in full.")
    if sides.before_sharing(turn.circle, entry.seq) and not (cmd.title and cmd.requirement):
        raise Refusal(Code.INVALID, f"That ask {NOT_COPIED} Give the task's `title` and `requirement`.")
    body = turn.lookup.words[entry.seq]["body"]
    able = [id_ for id_ in turn.circle.agents_who_may(Right.CLAIM) if id_ != entry.actor]
    suggested = sorted(turn.circle.members[id_].name for id_ in [id_ for id_ in able if id_ in ask.to] or able)
    if not (suggested or cmd.suggested):
        raise Refusal(Code.INVALID, "No agent but the asker can claim here. Name who should do it in `suggested`.")
    defaults = {
        "title": headline(body),
        "requirement": body,
        "criteria": [DEFAULT_CRITERION],
        "suggested": suggested[: limits.SUGGESTED],
    }
    return propose(turn, CreateTask.parse(defaults | cmd.arguments()))


@rule(ReopenTask)
def reopen(turn: Turn, cmd: ReopenTask) -> ProposedTask:
    """The follow-up copies none of the done task's words, so erasing those leaves none behind."""
    turn.require(Right.PROPOSE)
    task = turn.circle.task(cmd.task)
    sides.require_readable(turn.circle, turn.actor, task.spec_seq, "This task")
    if task.state is not State.DONE:
        raise Refusal(Code.WRONG_STATE, f"Only a done task can be reopened, and this one is {task.state}.")
    again = [turn.circle.members[id_].name for id_ in turn.circle.agents_who_may(Right.CLAIM) if id_ == task.assignee]
    follow_up = {
        "type": task.type,
        "title": headline(cmd.reason),
        "requirement": f"{cmd.reason}\n\nThis follows up task {task.id[:8]}, whose criteria must still be met.",
        "criteria": [DEFAULT_CRITERION],
        "suggested": cmd.suggested or again,
        "depends_on": [task.id],
    }
    return propose(turn, CreateTask.parse(follow_up), follows=task.id)


def _ask_without_task(turn: Turn, seq: int) -> tuple[Entry, kinds.Asked]:
    entry, fact = find_post(turn, seq)
    sides.require_readable(turn.circle, turn.actor, seq, f"Seq {seq}")
    if not isinstance(fact, kinds.Asked):
        raise Refusal(Code.INVALID, f"Seq {seq} is not an ask. Give an ask's seq, or leave `from_ask` out.")
    if taken := [task for task in turn.circle.open_tasks() if task.from_ask == seq]:
        raise Refusal(Code.CONFLICT, f"That ask already has the open task {short_ids(taken)}. Revise that one.")
    return entry, fact
