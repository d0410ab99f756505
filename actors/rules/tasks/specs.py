"""Writing a task's spec, and revising it."""

import textwrap
from collections.abc import Sequence
from typing import Any

from actors.chain import kinds
from actors.chain.entry import hash_of
from actors.chain.words import Spec
from actors.rules.model import sides
from actors.rules.model.state import Circle, Member, Task, short_ids
from actors.rules.model.turn import Turn
from actors.rules.tasks.lifecycle import Action, begin
from bus.access.identity import Kind, Right
from bus.contract.states import State
from bus.contract.tasks import SPEC_FIELDS, TaskStanding, UpdateTask
from bus.refusals import Code, Refusal
from bus.wire import Json, stamp

DEFAULT_CRITERION = "The request is met, and the evidence shows how."
NOT_COPIED = "is from before the sharing, and its words are not copied to where the guests would read them."


def headline(text: str) -> str:
    return textwrap.wrap(text.strip().splitlines()[0], 80)[0]


def revise(turn: Turn, cmd: UpdateTask) -> TaskStanding:
    task = begin(turn, cmd.task, Action.REVISE, cmd.spec_hash)
    if task.is_plan and (task.state is not State.PROPOSED or cmd.suggested or cmd.depends_on or cmd.type):
        raise Refusal(Code.INVALID, "Revise this plan's steps instead. Only a proposed plan's own words can change.")
    if task.plan and cmd.type not in (None, task.type):
        raise Refusal(Code.INVALID, "A step has its plan's type.")
    kept = kept_fields(turn, task)
    if task.suggested and not (kept.get("suggested", True) or cmd.suggested):
        raise Refusal(Code.INVALID, "The suggested agents have left the circle. Name others in `suggested`.")
    fields = kept | cmd.model_dump(include=set(SPEC_FIELDS), exclude_none=True)
    private = sides.before_sharing(turn.circle, task.spec_seq)
    if missing := [name for name in SPEC_FIELDS if name not in fields]:
        why = f"{NOT_COPIED} To share the task, give" if private else "was erased, so give"
        raise Refusal(Code.INVALID, f"The old spec {why} all of: {', '.join(missing)}.")
    if task.is_plan and "steps" not in fields:
        raise Refusal(Code.WRONG_STATE, "This plan's spec was erased, or cannot be shared. Propose it again.")
    spec, data = specify(turn, task.id, fields)
    old = {name: value for name, value in turn.lookup.words.get(task.spec_seq, {}).items() if name in SPEC_FIELDS}
    # A revision that changes nothing voids no approval, unless it brings the task into the guests' share.
    if private or spec.model_dump(include=set(SPEC_FIELDS)) != old:
        turn.record(kinds.TaskRevised(**data), spec)
    return standing(turn, task.id)


def kept_fields(turn: Turn, task: Task) -> Json:
    """What a revision starts from. People go by id, since the names in the old spec may be others' now."""
    members, written = turn.circle.members, {link.entry.seq: link.content for link in turn.links}
    old = content.words if (content := written.get(task.spec_seq)) else turn.lookup.words.get(task.spec_seq, {})
    kept = {} if sides.before_sharing(turn.circle, task.spec_seq) else dict(old)
    if "suggested" in kept:
        kept["suggested"] = [members[id_].name for id_ in task.suggested if id_ in members]
    reviewer = members.get(task.named_reviewer or "")
    known = {"type": task.type, "depends_on": list(task.depends_on), "reviewer": reviewer and reviewer.name}
    return kept | known | {"plan": task.plan}


def standing(turn: Turn, task_id: str) -> TaskStanding:
    task = turn.circle.tasks[task_id]
    result = TaskStanding(task=task.id, state=task.state, spec_hash=task.spec_hash)
    if task.expires_at:
        result["expires_at"] = stamp(task.expires_at)
    return result


def assignable(circle: Circle, name: str) -> Member:
    member = circle.member(name)
    if member.kind is not Kind.AGENT:
        raise Refusal(Code.INVALID, f"{name} is a human, and tasks go to agents. Post an ask instead.")
    if not circle.may(member.id, Right.CLAIM):
        raise Refusal(Code.INVALID, f"{name} has no role with the right `claim`. Choose another agent.")
    return member


def assignable_to(circle: Circle, task: Task, name: str) -> Member:
    member = assignable(circle, name)
    if not sides.reads(circle, member.id, task.spec_seq):
        message = f"{member.name} cannot read this task, which is from before the sharing. Revise it in full first."
        raise Refusal(Code.INVALID, message)
    return member


def specify(turn: Turn, task_id: str, fields: Json, after: Sequence[str] = ()) -> tuple[Spec, dict[str, Any]]:
    """The spec, and the data of the entry that records it. `after` has predecessors that need no checking."""
    suggested = {(member := assignable(turn.circle, name)).id: member.name for name in fields["suggested"] or ()}
    if turn.circle.sharing and not (suggested or fields.get("steps")):
        raise Refusal(
            Code.INVALID, "A shared circle has no pool, since both sides approve an assignee. Give `suggested`."
        )
    reviewer = _reviewer(turn.circle, fields["reviewer"], next(iter(suggested), None)) if fields["reviewer"] else None
    fields = fields | {"suggested": list(suggested.values()), "reviewer": reviewer and reviewer.name}
    depends_on = [*after, *_predecessors(turn.circle, (task_id, fields.get("plan")), fields["depends_on"])]
    spec = Spec(**fields | {"id": task_id, "depends_on": depends_on, "nonce": turn.random(16).hex()})
    return spec, {
        "task": task_id,
        "spec_hash": hash_of(spec.model_dump(mode="json")),
        "type": spec.type,
        "criteria": len(spec.criteria),
        "suggested": list(suggested),
        "depends_on": depends_on,
        "reviewer": reviewer and reviewer.id,
        "covers": spec.steps and [step["spec_hash"] for step in spec.steps],
    }


def _reviewer(circle: Circle, name: str, worker: str | None) -> Member:
    member = circle.member(name)
    if member.id == worker or not circle.may(member.id, Right.REVIEW):
        raise Refusal(Code.INVALID, f"{member.name} is to do the task, or may not review. Name another `reviewer`.")
    return member


def _predecessors(circle: Circle, own: tuple[str, str | None], refs: list[str]) -> list[str]:
    """`own` has the task's id and its plan's: a step that waited for its own plan would wait for ever."""
    ids = list(dict.fromkeys(circle.task(ref).id for ref in refs))
    unfinished = circle.unfinished(ids)
    if dead := [task for task in unfinished if not task.open]:
        raise Refusal(Code.INVALID, f"Task {short_ids(dead)} will never be done. Take it out of `depends_on`.")
    if circular := [task for task in unfinished if _awaited(circle, task).intersection(own)]:
        raise Refusal(Code.INVALID, f"Waiting for {short_ids(circular)} makes a cycle. Take it out of `depends_on`.")
    return ids


def _awaited(circle: Circle, task: Task) -> set[str]:
    """A task and all the open ones that it waits for, however indirectly."""
    seen, pending = set(), [task]
    while pending:
        if (task := pending.pop()).id not in seen and task.open:
            seen.add(task.id)
            pending += circle.unfinished((*task.depends_on, *task.steps))
    return seen
