"""What a human decides about a task: approval, the terminal ok, rejection and reassignment."""

from actors.chain import kinds
from actors.chain.words import noted
from actors.rules.model import sides
from actors.rules.model.registry import rule
from actors.rules.model.state import Member, Task
from actors.rules.model.turn import Turn, Void
from actors.rules.tasks.lifecycle import STEPS, Action, begin, require_own_agent
from actors.rules.tasks.specs import assignable_to, standing
from bus.access.identity import Right
from bus.contract.states import State
from bus.contract.tasks import ApproveTask, OkTask, ReassignTask, RejectTask, TaskStanding, TaskType
from bus.pointers import Reason
from bus.refusals import Code, Refusal

SECOND_APPROVAL = "A human of the other tenant must approve the same spec and assignee."


@rule(ApproveTask)
def approve(turn: Turn, cmd: ApproveTask) -> TaskStanding:
    task = begin(turn, cmd.task, Action.APPROVE, cmd.spec_hash)
    assignee = _assignee(turn, task, cmd.assign)
    whose, steps = assignee.id if assignee else None, [step for step in turn.circle.steps_of(task) if step.open]
    for step in steps:
        _require_approvable(turn, step)
    seconded = turn.circle.endorsing_tenant(task) not in (None, turn.caller.tenant) and task.endorsed_for == whose
    only_endorses = len(sides.reading(turn.circle, task)) > 1 and not seconded
    signed, note = _confirm(turn, "approve", task, whose), noted(cmd.note)
    if only_endorses:
        turn.record(kinds.TaskEndorsed(task=task.id, spec_hash=task.spec_hash, assignee=whose), note)
    else:
        turn.record(kinds.TaskApproved(task=task.id, spec_hash=task.spec_hash, assignee=whose), note)
        for step in steps:
            approved = kinds.TaskApproved(task=step.id, spec_hash=step.spec_hash, assignee=step.worker, plan=task.id)
            turn.record(approved, note)
    if (cmd.ok or signed) and task.type is TaskType.WORK and task.ok_hash != task.spec_hash:
        _give_ok(turn, task)
    result = standing(turn, task.id) | {"assignee": assignee.name} if assignee else standing(turn, task.id)
    return result | {"notice": SECOND_APPROVAL} if only_endorses else result


@rule(OkTask)
def ok(turn: Turn, cmd: OkTask) -> TaskStanding:
    task = begin(turn, cmd.task, Action.OK, cmd.spec_hash)
    if task.type is not TaskType.WORK or task.ok_hash == task.spec_hash:
        raise Refusal(Code.WRONG_STATE, "This task needs no ok: it is a question, or already has one.")
    _confirm(turn, "ok", task, task.assignee)
    _give_ok(turn, task)
    return standing(turn, task.id)


@rule(RejectTask)
def reject(turn: Turn, cmd: RejectTask) -> TaskStanding:
    task = begin(turn, cmd.task, Action.REJECT, cmd.spec_hash)
    for step in [step for step in turn.circle.steps_of(task) if step.open]:
        turn.record(kinds.TaskRejected(task=step.id, spec_hash=step.spec_hash))
    turn.record(kinds.TaskRejected(task=task.id, spec_hash=task.spec_hash), noted(cmd.reason))
    turn.void(Void(task=task.id))
    turn.point([task.requester, task.proposer], Reason.REJECTED, task.id)
    return standing(turn, task.id)


@rule(ReassignTask)
def reassign(turn: Turn, cmd: ReassignTask) -> TaskStanding:
    task = begin(turn, cmd.task, Action.REASSIGN, cmd.spec_hash)
    if cmd.all_of and turn.circle.member(cmd.all_of).id != task.assignee:
        raise Refusal(Code.STALE_SPEC, f"{cmd.all_of} no longer has this task. Look at it again, then decide.")
    result = _hand_over(turn, task, cmd)
    if not (cmd.all_of and result.get("changed", True)):
        return result
    movable = STEPS[Action.REASSIGN].sources
    others = [each for each in turn.circle.open_tasks() if each.assignee == task.assignee and each.state in movable]
    for other in others:
        _hand_over(turn, begin(turn, other.id, Action.REASSIGN), cmd.model_copy(update={"assign": result["assignee"]}))
    return result | {"more_tasks": len(others)}


def _hand_over(turn: Turn, task: Task, cmd: ReassignTask) -> TaskStanding:
    delegate = turn.circle.members.get(task.delegate or "")
    if not (name := cmd.assign or (delegate and delegate.name)):
        raise Refusal(Code.INVALID, "Name the agent that takes the task over.")
    assignee = assignable_to(turn.circle, task, name)
    require_own_agent(turn, assignee.id)
    if turn.circle.tenant_of(assignee.id) != turn.caller.tenant:
        raise Refusal(Code.FORBIDDEN, f"Only a human of their own tenant can reassign a task to {assignee.name}.")
    if assignee.id == task.assignee:
        notice = f"{assignee.name} already has this task, so nothing was changed."
        return standing(turn, task.id) | {"assignee": assignee.name, "changed": False, "notice": notice}
    if cmd.all_of and not turn.signature:  # one touch covers them all
        turn.confirm("reassign_all", all_of=task.assignee, assignee=assignee.id)
    elif not cmd.all_of:
        _confirm(turn, "reassign", task, assignee.id)
    turn.record(kinds.TaskReassigned(task=task.id, spec_hash=task.spec_hash, assignee=assignee.id), noted(cmd.note))
    turn.void(Void(task=task.id, spare=task.holders))  # whoever lost the claim must still learn of it
    if task.state is State.CLAIMED or task.delegate:
        turn.point([task.assignee], Reason.REASSIGNED, task.id)
    return standing(turn, task.id) | {"assignee": assignee.name}


def _confirm(turn: Turn, act: str, task: Task, assignee: str | None) -> bool:
    """Only work needs a passkey, as only work needs the terminal ok."""
    about = {"task": task.id, "spec_hash": task.spec_hash, "assignee": assignee or ""}
    return task.type is TaskType.WORK and turn.confirm(act, **about)


def _give_ok(turn: Turn, task: Task) -> None:
    if not turn.signature:
        turn.caller.require_terminal("give the terminal ok", f"task ok {task.id[:8]}")
    turn.record(kinds.TaskOked(task=task.id, spec_hash=task.spec_hash))
    for step in turn.circle.steps_of(task):
        if step.open and step.spec_hash in task.covers and step.ok_hash != step.spec_hash:
            turn.record(kinds.TaskOked(task=step.id, spec_hash=step.spec_hash, plan=task.id))


def _assignee(turn: Turn, task: Task, named: str | None) -> Member | None:
    """None for a plan, and for the pool."""
    if named and task.is_plan:
        raise Refusal(Code.INVALID, "A plan has no assignee. Revise a step's `suggested` instead.")
    meant = task.endorsed_for or task.worker
    if not (named or meant):
        return None
    if not named and meant not in turn.circle.members:
        raise Refusal(Code.INVALID, "The first suggested agent has left the circle. Name an assignee.")
    assignee = assignable_to(turn.circle, task, named or turn.circle.members[meant or ""].name)
    require_own_agent(turn, assignee.id)
    return assignee


def _require_approvable(turn: Turn, step: Task) -> None:
    if step.spec_seq not in turn.lookup.words or (step.worker and not turn.circle.may(step.worker, Right.CLAIM)):
        message = f"Step {step.id[:8]} was erased, or its agent can no longer claim. Revise it first."
        raise Refusal(Code.INVALID, message)
