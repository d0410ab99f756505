"""An assignee asks to pass a task on. Only a human's reassignment does so."""

from actors.chain import kinds
from actors.chain.words import noted
from actors.rules.model.registry import rule
from actors.rules.model.turn import Turn
from actors.rules.tasks.lifecycle import Action, begin, require_leading_side
from actors.rules.tasks.specs import assignable_to, standing
from bus.access.identity import Right
from bus.contract.tasks import DeclineDelegation, TaskStanding, UpdateTask
from bus.pointers import Reason
from bus.refusals import Code, Refusal


def delegate(turn: Turn, cmd: UpdateTask) -> TaskStanding:
    task = begin(turn, cmd.task, Action.DELEGATE, cmd.spec_hash)
    to = assignable_to(turn.circle, task, cmd.to or "")
    if to.id == turn.actor:
        raise Refusal(Code.INVALID, "`to` names you. Name the agent that should take over.")
    turn.record(kinds.DelegationAsked(task=task.id, delegate=to.id), noted(cmd.reason))
    return standing(turn, task.id) | {
        "notice": "It stays yours until the human confirms. You get a pointer either way."
    }


@rule(DeclineDelegation)
def decline(turn: Turn, cmd: DeclineDelegation) -> TaskStanding:
    turn.require(Right.APPROVE)
    if not (task := turn.circle.task(cmd.task)).delegate:
        raise Refusal(Code.WRONG_STATE, "Nobody has asked to pass this task on.")
    require_leading_side(turn, task, Action.REASSIGN)
    turn.record(kinds.DelegationDeclined(task=task.id), noted(cmd.reason))
    turn.point([task.assignee], Reason.DECLINED, task.id)
    return standing(turn, task.id)
