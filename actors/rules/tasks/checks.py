"""Checkers, and what their reports do to a task. The checks service has made sure who reports."""

from actors.chain import kinds
from actors.chain.words import Named, Note, Observations
from actors.rules.model import sides
from actors.rules.model.registry import rule
from actors.rules.model.state import Checker, Circle, Task
from actors.rules.model.turn import Turn, Void
from actors.rules.tasks.reviews import why_a_human
from bus import limits
from bus.access.identity import Right
from bus.contract.checks import (
    CheckStatus,
    Findings,
    RecordCheck,
    RecordLanding,
    RemainingCheckers,
    RemoveChecker,
    SeatChecker,
    Sighted,
)
from bus.contract.results import Nothing
from bus.contract.states import State
from bus.refusals import Code, Refusal

NOT_FOUND = "No checker found the commit {commit}. Push your branch, and make sure of the commit's hash."
GIVEN_UP = f"The checker tried {limits.CHECK_TRIES} times, and each time crashed or could not fetch. See its log."
NO_CHECKER = "The circle's last checker was removed before it had checked this."
QUOTED_CHECKS = 3  # in the reason for sending a delivery back


@rule(SeatChecker)
def seat(turn: Turn, cmd: SeatChecker) -> Nothing:
    _require_control(turn, "add a checker", "repo add")
    if len(turn.circle.checkers.keys() - {cmd.checker}) >= limits.CHECKERS:
        raise Refusal(Code.BLOCKED, f"This circle has {limits.CHECKERS} checkers. Remove one first.")
    turn.confirm("add_checker", checker=cmd.checker, repo_id=cmd.repo_id)
    turn.record(kinds.CheckerAdded(checker=cmd.checker, repo_id=cmd.repo_id), Named(name=cmd.repo))
    return {}


@rule(RemoveChecker)
def remove(turn: Turn, cmd: RemoveChecker) -> RemainingCheckers:
    _require_control(turn, "remove a checker", "repo remove")
    if len(found := [id_ for id_ in turn.circle.checkers if id_.startswith(cmd.checker)]) != 1:
        raise Refusal(Code.NOT_FOUND, f"This circle has no one checker {cmd.checker}. See: agent-room repo list")
    turn.confirm("remove_checker", checker=found[0])
    turn.record(kinds.CheckerRemoved(checker=found[0]))
    with turn.as_the_system():
        for task in [] if turn.circle.checkers else turn.circle.pending():
            leave_unchecked(turn, task, NO_CHECKER)
    return {"checkers": len(turn.circle.checkers)}


@rule(RecordCheck)
def record_check(turn: Turn, cmd: RecordCheck) -> Nothing:
    checker, task = in_office(turn.circle, cmd.checker), turn.circle.task(cmd.task)
    if task.check_status is not CheckStatus.PENDING or task.submission != cmd.delivery:
        raise no_verdict_needed()
    if cmd.given_up:
        _conclude(turn, task, CheckStatus.UNCHECKED, Findings(remark=GIVEN_UP), checker=checker.id)
    elif (found := cmd.found) is None:
        remark = NOT_FOUND.format(commit=task.commit or " or ".join(task.commits))
        _conclude(turn, task, CheckStatus.FAILED, Findings(remark=remark), checker=checker.id)
        _bounce(turn, task, remark)
    elif not found.commit.startswith(task.commit or ""):
        raise Refusal(Code.INVALID, "That is not the commit that was delivered.")
    else:
        _record_found(turn, task, checker, found)
    return {}


@rule(RecordLanding)
def record_landing(turn: Turn, cmd: RecordLanding) -> Nothing:
    checker, task = in_office(turn.circle, cmd.checker), turn.circle.task(cmd.task)
    if task.state is not State.DONE or not task.check or task.check.repo_id != checker.repo_id:
        raise Refusal(Code.WRONG_STATE, "Only a done task of this checker's repository can land.")
    if not task.landed:
        turn.record(kinds.TaskLanded(task=task.id, checker=checker.id, commit=cmd.commit))
    return {}


def in_office(circle: Circle, id_: str) -> Checker:
    if (checker := circle.able_checkers().get(id_)) is None:
        why = "This checker was removed, or the human who added it may no longer approve here."
        raise Refusal(Code.FORBIDDEN, f"{why} A Lead Link adds it again with: agent-room repo add")
    return checker


def leave_unchecked(turn: Turn, task: Task, why: str) -> None:
    _conclude(turn, task, CheckStatus.UNCHECKED, Findings(remark=why))


def no_verdict_needed() -> Refusal:
    return Refusal(Code.WRONG_STATE, "This delivery needs no verdict any more.")


def _require_control(turn: Turn, what: str, command: str) -> None:
    """A checker's word lets an agent sign work off, and without a checker any agent may."""
    turn.require(Right.APPROVE)
    sides.require_host(turn.circle, turn.actor, what)
    turn.caller.require_terminal(what, command)


def _record_found(turn: Turn, task: Task, checker: Checker, found: Sighted) -> None:
    faults = [*_missing_work(turn.circle, task, found), *_failures(found.findings)]
    status = CheckStatus.FAILED if faults else CheckStatus.PASSED if found.findings.checks else CheckStatus.UNCHECKED
    findings = found.findings.model_copy(update={"remark": faults[0]}) if found.lacks else found.findings
    git = {"commit": found.commit, "base": found.base, "repo_id": checker.repo_id, "concerns": found.concerns or None}
    _conclude(turn, task, status, findings, checker=checker.id, **git)
    if faults:
        _bounce(turn, task, "\n\n".join(faults))
    elif task.plan and not task.named_reviewer and not why_a_human(turn.circle, turn.circle.tasks[task.id]):
        turn.record(kinds.TaskDone(task=task.id, spec_hash=task.spec_hash, submission=task.submission or 0))
        turn.void(Void(task=task.id))


def _missing_work(circle: Circle, task: Task, found: Sighted) -> list[str]:
    if not set(found.lacks) <= set(task.depends_on):
        raise Refusal(Code.INVALID, "`lacks` names a task that this one does not depend on.")
    lacking = [f"{id_[:8]} ({' and '.join(circle.tasks[id_].outcomes)})" for id_ in found.lacks]
    return (
        [f"The commit lacks the work of task {', '.join(lacking)}. Merge that, or rebase onto it."] if lacking else []
    )


def _failures(findings: Findings) -> list[str]:
    failed = [check for check in findings.checks if check.exit_code]
    return [
        f"The check {check.name} failed with exit code {check.exit_code}."
        + (f" The end of its output:\n{check.output[-limits.OUTPUT_CHARS :]}" if at < QUOTED_CHECKS else "")
        for at, check in enumerate(failed)
    ]


def _conclude(turn: Turn, task: Task, status: CheckStatus, findings: Findings, **seen: object) -> None:
    verdict = {"task": task.id, "submission": task.submission, "status": status}
    codes = {"exit_codes": [check.exit_code for check in findings.checks]}
    turn.record(kinds.TaskChecked.model_validate(verdict | codes | seen), Observations(**findings.model_dump()))


def _bounce(turn: Turn, task: Task, reason: str) -> None:
    """The third failure in a row stays in review, where it is a human's. So does a plan, and all in a closed room."""
    if task.failures + 1 < limits.FAILED_CHECKS and not (turn.circle.closed or task.is_plan):
        turn.record(kinds.TaskBounced(task=task.id, submission=task.submission or 0), Note(note=reason))
