"""Who signs a delivery off."""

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
    if any(step.state is not State.DONE and step.spec_hash in task.covers for step in steps):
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
