"""Doing an approved task: claim, delivery, and the ways in which it ends early."""

from typing import cast

from actors.chain import kinds
from actors.chain.words import Evidence, noted
from actors.rules import artifacts
from actors.rules.model import blanks, sides
from actors.rules.model.registry import rule
from actors.rules.model.state import Task, short_ids
from actors.rules.model.turn import Turn, Void
from actors.rules.tasks.delegation import delegate
from actors.rules.tasks.duties import lacks_ok, lost_predecessors
from actors.rules.tasks.lifecycle import Action, begin
from actors.rules.tasks.pool import prioritize, ready_for
from actors.rules.tasks.reviews import unaware_asker
from actors.rules.tasks.specs import revise, standing
from bus import limits
from bus.access.identity import Right
from bus.contract.guardrails import Counted, ReleaseClaims
from bus.contract.results import UNTRUSTED, Nothing
from bus.contract.states import State
from bus.contract.tasks import SPEC_FIELDS, ClaimedTask, ClaimTask, CompleteTask, ExpireClaims, TaskStanding, UpdateTask
from bus.pointers import Reason
from bus.refusals import Code, Refusal, Unrecorded

AT_WORK = (State.CLAIMED, State.SUBMITTED)
DELIVER_A_COMMIT = (
    "A checker tests the `commit` that you deliver. Push your branch first, if the repository has a remote."
)
STILL_YOURS = "It is still assigned to you. If you cannot do it, delegate it, or post an ask to `human`."


@rule(ClaimTask)
def claim(turn: Turn, cmd: ClaimTask) -> ClaimedTask:
    expire_claims(turn, ExpireClaims())  # the timers may be a few seconds behind
    circle, task = turn.circle, begin(turn, cmd.task or _best(turn), Action.CLAIM)
    if why := _why_not_now(turn, task):
        raise Refusal(Code.BLOCKED, why)
    turn.record(kinds.TaskClaimed(task=task.id, spec_hash=task.spec_hash, claim_s=circle.policy.claim_s))
    quoted = {"spec": blanks.quote(task.spec_seq), "note": blanks.quote(task.note_seq, "note")}
    result = cast(ClaimedTask, {**standing(turn, task.id), **quoted, "trust": UNTRUSTED})
    if task.rework_seq and sides.reads(circle, turn.actor, task.rework_seq):
        result["rework"] = blanks.quote(task.rework_seq, "note")
    if progress := [seq for seq in task.progress if sides.reads(circle, turn.actor, seq)]:
        result["notes"] = [blanks.quote(seq, "note") for seq in progress]
    if start_from := [commit for id_ in task.depends_on for commit in circle.tasks[id_].outcomes]:
        result["start_from"] = start_from
    return result | {"notice": DELIVER_A_COMMIT} if circle.checks(task) else result


def _best(turn: Turn) -> str:
    turn.require(Right.CLAIM)
    for task in ready_for(turn.circle, turn.actor, turn.now):
        if task.spec_seq in turn.lookup.words:
            return task.id
    held = _held(turn)
    then = f"Go on with {short_ids(held)}, which you hold." if held else "End your turn: you are woken when one is."
    raise Unrecorded(Code.NOT_FOUND, f"No task is ready for you. {then}")


def _why_not_now(turn: Turn, task: Task) -> str | None:
    circle, woken = turn.circle, "A free agent gets an offer" if task.in_pool else "You get a pointer"
    if task.in_pool and task.held_for(turn.now) not in (None, turn.actor):
        return "This task is on offer to another agent. Claim with no `task` to get one that is not."
    if task.in_pool and task.drops >= limits.POOL_DROPS:
        return "This task was dropped twice, so a human decides who gets it."
    if lost := lost_predecessors(circle, task):
        return f"Waits for {short_ids(lost)}, which will never be done. A human decides how it goes on."
    if waiting_on := circle.unfinished(task.depends_on):
        return f"Waits for {short_ids(waiting_on)}. {woken} when they are done."
    if lacks_ok(circle, task):
        return f"Waits for the human's terminal ok. {woken} when it is given."
    if len(held := _held(turn)) >= limits.OPEN_CLAIMS:
        return f"You already hold {short_ids(held)}. Complete or release one first."
    return None


def _held(turn: Turn) -> list[Task]:
    return [task for task in turn.circle.open_tasks() if task.state is State.CLAIMED and task.assignee == turn.actor]


@rule(UpdateTask)
def update(turn: Turn, cmd: UpdateTask) -> TaskStanding:
    rules = {"revise": revise, "renew": renew, "note": note, "release": release, "delegate": delegate, "cancel": cancel}
    if cmd.priority is not None:
        result = prioritize(turn, cmd, cmd.priority)
        if not cmd.arguments().keys() & set(SPEC_FIELDS):
            return result
    return rules[cmd.action](turn, cmd)


def renew(turn: Turn, cmd: UpdateTask) -> TaskStanding:
    task = begin(turn, cmd.task, Action.RENEW, cmd.spec_hash)
    turn.record(kinds.TaskRenewed(task=task.id, claim_s=turn.circle.policy.claim_s))
    return standing(turn, task.id)


def note(turn: Turn, cmd: UpdateTask) -> TaskStanding:
    task = begin(turn, cmd.task, Action.NOTE, cmd.spec_hash)
    turn.record(kinds.TaskNoted(task=task.id), noted(cmd.reason))
    return standing(turn, task.id)


def release(turn: Turn, cmd: UpdateTask) -> TaskStanding:
    task = begin(turn, cmd.task, Action.RELEASE, cmd.spec_hash)
    turn.record(kinds.TaskReleased(task=task.id), noted(cmd.reason))
    turn.point(_counting_on(task), Reason.RELEASED, task.id)
    still_mine = turn.circle.tasks[task.id].assignee == turn.actor
    return standing(turn, task.id) | {"notice": STILL_YOURS} if still_mine else standing(turn, task.id)


def _counting_on(task: Task) -> list[str | None]:
    """The pool finds another agent by itself, so the requester would be woken for nothing."""
    return [task.assignee] if task.pooled else [task.assignee, task.requester]


@rule(ExpireClaims)
def expire_claims(turn: Turn, _: ExpireClaims) -> Nothing:
    due = [task for task in turn.circle.open_tasks() if task.expired(turn.now)]
    with turn.as_the_system():
        for task in due:
            turn.record(kinds.TaskExpired(task=task.id))
            turn.point(_counting_on(task), Reason.EXPIRED, task.id)
    return {}


@rule(ReleaseClaims)
def release_claims(turn: Turn, cmd: ReleaseClaims) -> Counted:
    held = [task for task in turn.circle.open_tasks() if task.expires_at and cmd.holder in (None, task.assignee)]
    if cmd.tenant not in (None, turn.circle.tenant):
        held = [task for task in held if sides.of(turn.circle, task.assignee) == cmd.tenant]
    for task in held:
        turn.record(kinds.TaskReleased(task=task.id))
        turn.point(_counting_on(task), Reason.RELEASED, task.id)
    return {"count": len(held)}


@rule(CompleteTask)
def complete(turn: Turn, cmd: CompleteTask) -> TaskStanding:
    task = begin(turn, cmd.task, Action.COMPLETE)
    if len(cmd.evidence) != task.criteria:
        raise Refusal(Code.INVALID, f"Give one text per criterion, in order: {task.criteria}, not {len(cmd.evidence)}.")
    cites = artifacts.cited(turn, cmd.evidence) or None
    checked = turn.circle.checks(task) or None
    fact = kinds.TaskSubmitted(task=task.id, spec_hash=task.spec_hash, cites=cites, commit=cmd.commit, checked=checked)
    turn.record(fact, Evidence(evidence=cmd.evidence))
    if not checked:
        return standing(turn, task.id)
    notice = "You are woken if its checks fail." if cmd.commit else "It names no commit, so a human must sign it off."
    return standing(turn, task.id) | {"notice": notice}


def cancel(turn: Turn, cmd: UpdateTask) -> TaskStanding:
    task = begin(turn, cmd.task, Action.CANCEL, cmd.spec_hash)
    call_off(turn, task, cmd.reason)
    return standing(turn, task.id)


def call_off(turn: Turn, task: Task, reason: str | None) -> None:
    for step in [step for step in turn.circle.steps_of(task) if step.open]:
        _end(turn, step, reason if step.state in AT_WORK else None, [])
    leads = sides.humans(turn.circle, Right.APPROVE, sides.reading(turn.circle, task))
    _end(turn, task, reason, [*leads, unaware_asker(turn.circle, task)])


def _end(turn: Turn, task: Task, reason: str | None, told: list[str | None]) -> None:
    turn.record(kinds.TaskCancelled(task=task.id), noted(reason))
    turn.void(Void(task=task.id))
    turn.point([*told, task.assignee if task.state in AT_WORK else None], Reason.CANCELLED, task.id)
