"""Who signs a delivery off, and who has to hear of that."""

from actors.rules.model import sides
from actors.rules.model.state import Circle, Task
from bus.access.identity import Kind, Right
from bus.contract.checks import CheckStatus
from bus.contract.states import State
from bus.contract.tasks import TaskType


def why_a_human(circle: Circle, task: Task) -> str | None:
    """Where work is checked, an agent signs off only what passed its checks and left them as they were."""
    steps = circle.steps_of(task)
    if any(step.state is State.DONE and step.reviewer is None for step in steps):
        return "only a machine signed off one of its steps"
    # A step that was struck out before the approval ended before the plan's last spec was written.
    if any(step.state is not State.DONE and step.last_seq > task.spec_seq for step in steps):
        return "one of its steps was not done"
    if task.type is not TaskType.WORK or not (task.check or circle.checkers):
        return None
    if not (task.commit or task.commits):
        return "it names no commit"
    if task.check is None or task.check_status is not CheckStatus.PASSED:
        return "its checks failed" if task.check_status is CheckStatus.FAILED else "it was not checked"
    return " and ".join(each.in_words for each in task.check.concerns) or None


def can_review(circle: Circle, task: Task, identity: str) -> bool:
    able = circle.may(identity, Right.REVIEW) and sides.reads(circle, identity, task.spec_seq)
    return able and identity not in task.holders


def reviewers(circle: Circle, task: Task) -> list[str]:
    """Nobody, while the checks run. The Lead Links stand in for a reviewer who cannot do it."""
    if task.check_status is CheckStatus.PENDING:
        return []
    meant = task.named_reviewer or task.requester
    if can_review(circle, task, meant) and (circle.members[meant].kind is Kind.HUMAN or not why_a_human(circle, task)):
        return [meant]
    return sides.humans(circle, Right.APPROVE, sides.requesting(circle, task))


def unaware_asker(circle: Circle, task: Task) -> str | None:
    """The agent whose ask became this task, and that must be told of its end, or it would sleep on.

    None if it did the work itself, or has just been woken for the review.
    """
    asker = circle.members.get(task.requester) if task.from_ask else None
    if asker is None or asker.kind is not Kind.AGENT or asker.id == task.assignee:
        return None
    return None if task.state is State.SUBMITTED and asker.id in reviewers(circle, task) else asker.id
