"""Accepting a delivery, or sending it back."""

from actors.chain import kinds
from actors.chain.words import noted
from actors.rules.model.registry import rule
from actors.rules.model.state import Task
from actors.rules.model.turn import Turn, Void
from actors.rules.tasks.lifecycle import Action, begin
from actors.rules.tasks.plans import add_rework
from actors.rules.tasks.reviews import unaware_asker, why_a_human
from actors.rules.tasks.specs import standing
from actors.rules.tasks.work import call_off
from bus import limits
from bus.contract.checks import CheckStatus
from bus.contract.tasks import ReviewTask, TaskStanding
from bus.pointers import Reason
from bus.refusals import Code, Refusal


@rule(ReviewTask)
def review(turn: Turn, cmd: ReviewTask) -> TaskStanding:
    task = begin(turn, cmd.task, Action.REVIEW)
    if turn.actor in task.holders:
        raise Refusal(Code.FORBIDDEN, "You have held this task's claim, so its review falls to the Lead Link.")
    assert task.submission is not None
    if cmd.delivery not in (None, task.submission):
        raise Refusal(Code.STALE_SPEC, "The task has a newer delivery than the one that you checked. Check that one.")
    _require_fit_to_judge(turn, task, cmd)
    if cmd.verdict == "accept":
        if turn.caller.can_sign or turn.caller.assertion:
            turn.confirm("sign_off", task=task.id, spec_hash=task.spec_hash, submission=task.submission)
        done = kinds.TaskDone(task=task.id, spec_hash=task.spec_hash, submission=task.submission)
        turn.record(done, noted(cmd.reason))
        turn.void(Void(task=task.id))
        turn.point([unaware_asker(turn.circle, task)], Reason.DONE, task.id)
    else:
        turn.record(kinds.TaskReturned(task=task.id, submission=task.submission), noted(cmd.reason))
        if task.rejections + 1 >= limits.REJECTIONS or turn.circle.closed:
            call_off(turn, task, None)
        elif task.is_plan:
            add_rework(turn, task, cmd.reason or "")
    return standing(turn, task.id)


def _require_fit_to_judge(turn: Turn, task: Task, cmd: ReviewTask) -> None:
    pending = task.check_status is CheckStatus.PENDING
    if turn.agent and pending:
        raise Refusal(Code.BLOCKED, "Its checks have not ended. You get a pointer if the review falls to you.")
    if turn.agent and (why := why_a_human(turn.circle, task)):
        raise Refusal(Code.FORBIDDEN, f"A human reviews this delivery, since {why}. It is in their queue.")
    if cmd.verdict == "accept" and not cmd.reason and (pending or task.check_status is CheckStatus.FAILED):
        how = "have not ended" if pending else "failed"
        raise Refusal(Code.INVALID, f"Its checks {how}. To accept it all the same, give a `reason`.")
