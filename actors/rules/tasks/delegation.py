"""An assignee asks to pass a task on. Only a human's reassignment does so. A reviewer needs nobody's yes."""

from actors.chain import kinds
from actors.chain.words import noted
from actors.rules.model.registry import rule
from actors.rules.model.turn import Turn
from actors.rules.tasks.lifecycle import Action, begin, require_leading_side
from actors.rules.tasks.reviews import can_review, why_a_human
from actors.rules.tasks.specs import assignable_to, standing
from bus.access.identity import Kind, Right
from bus.contract.checks import CheckStatus
from bus.contract.states import State
from bus.contract.tasks import DeclineDelegation, TaskStanding, UpdateTask
from bus.pointers import Reason
from bus.refusals import Code, Refusal


def delegate(turn: Turn, cmd: UpdateTask) -> TaskStanding:
    task = turn.circle.task(cmd.task)
    of_its_review = task.state is State.SUBMITTED and turn.actor != task.assignee
    return _hand_on(turn, cmd) if of_its_review else _ask_to_pass_on(turn, cmd)


def _ask_to_pass_on(turn: Turn, cmd: UpdateTask) -> TaskStanding:
    task = begin(turn, cmd.task, Action.DELEGATE, cmd.spec_hash)
    to = assignable_to(turn.circle, task, cmd.to or "")
    if to.id == turn.actor:
        raise Refusal(Code.INVALID, "`to` names you. Name the agent that should take over.")
    turn.record(kinds.DelegationAsked(task=task.id, delegate=to.id), noted(cmd.reason))
    notice = "It stays yours until the human confirms. You get a pointer either way."
    return standing(turn, task.id) | {"notice": notice}


def _hand_on(turn: Turn, cmd: UpdateTask) -> TaskStanding:
    task, to = begin(turn, cmd.task, Action.HAND_ON, cmd.spec_hash), turn.circle.member(cmd.to or "")
    if not can_review(turn.circle, task, to.id):
        raise Refusal(Code.INVALID, f"{to.name} has worked on this task, or may not review it. Name someone else.")
    why = None if task.check_status is CheckStatus.PENDING else why_a_human(turn.circle, task)
    if why and to.kind is Kind.AGENT:
        raise Refusal(Code.INVALID, f"A human must review this delivery, since {why}. Name one.")
    turn.record(kinds.ReviewHandedOn(task=task.id, reviewer=to.id), noted(cmd.reason))
    return standing(turn, task.id) | {"notice": f"{to.name} reviews it now."}


@rule(DeclineDelegation)
def decline(turn: Turn, cmd: DeclineDelegation) -> TaskStanding:
    turn.require(Right.APPROVE)
    if not (task := turn.circle.task(cmd.task)).delegate:
        raise Refusal(Code.WRONG_STATE, "Nobody has asked to pass this task on.")
    require_leading_side(turn, task, Action.REASSIGN)
    turn.record(kinds.DelegationDeclined(task=task.id), noted(cmd.reason))
    turn.point([task.assignee], Reason.DECLINED, task.id)
    return standing(turn, task.id)
