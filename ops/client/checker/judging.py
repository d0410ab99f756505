"""From one delivery to its report."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar

from pydantic import BaseModel

from bus import limits
from bus.contract.checks import CheckJob, Findings, SeenCheck, SeenCommit, SeenFile, Sighted
from bus.text.cleaning import hides_nothing
from bus.text.secret_scan import mask
from bus.wire import Json
from ops.client.checker.changes import FileChange, changes, commits, diff
from ops.client.checker.clone import Clone
from ops.client.checker.concerns import concerns
from ops.client.checker.merging import Conflict, Work, draft
from ops.client.checker.recipe import recipe_at
from ops.client.checker.sandbox import Ending
from ops.client.checker.telling import end_of, json_bytes, one_line, told
from ops.client.checker.workshop import SETUP, Plan, Workshop
from ops.common.problem import Problem

# Shares of `limits.FINDINGS_BYTES`. The diffs get what the rest leaves.
OUTPUTS_BYTES = 48 * 1024
FILES_BYTES = 48 * 1024
COMMITS_BYTES = 16 * 1024
SLACK_BYTES = 8 * 1024
PATH_CHARS = 400
SETUP_FAILED = "`setup` failed on the default branch's files with the delivered dependency files, so no check ran."

Item = TypeVar("Item", bound=BaseModel)
Approve = Callable[[Plan], None]  # it raises a `Problem` unless the machine's human says yes


def judge(workshop: Workshop, job: CheckJob, approve: Approve) -> Sighted | None:
    """None if the repository has no such commit. It raises if that cannot be told, as when a fetch fails."""
    clone, named = workshop.clone, job.get("merge") or [job["commit"]]
    if len(found := list(filter(None, map(clone.find, named)))) < len(named):
        return None
    commit = found[-1]
    try:
        if "merge" in job:
            commit = draft(clone, clone.default_tip(), [Work(each, "") for each in found]).head
        return _examine(workshop, job, commit, approve)
    except Conflict as conflict:
        output = end_of(f"{conflict} The steps before it were merged first.", limits.OUTPUT_CHARS)
        merge = SeenCheck(name="merge", exit_code=1, ms=0, output=output)
        return Sighted(commit=conflict.work.commit, findings=Findings(checks=[merge]))
    except Problem as problem:
        return Sighted(commit=commit, findings=Findings(remark=_remark([str(problem)])))


def seen_checks(outcomes: dict[str, Ending]) -> list[SeenCheck]:
    """Fit to leave the machine, or to print."""
    most_bytes = min(limits.OUTPUT_CHARS, OUTPUTS_BYTES // max(len(outcomes), 1))
    return [
        SeenCheck(name=name, exit_code=each.exit_code, ms=each.ms, output=end_of(each.output, most_bytes))
        for name, each in outcomes.items()
    ]


def _examine(workshop: Workshop, job: CheckJob, commit: str, approve: Approve) -> Sighted:
    clone = workshop.clone
    clone.require_bounded(commit)
    base = clone.merge_base(commit, tip := clone.default_tip())
    start = base or tip  # a commit with a history of its own is compared with all of the default branch
    met = [(need["task"], _contained(clone, commit, need["commits"])) for need in job["needs"]]
    lacks = [task for task, found in met if not found]
    commands, outcomes, remarks = [], {}, []
    try:
        commands = (recipe := recipe_at(clone, tip)).commands
        if not lacks:
            if (plan := workshop.plan(recipe, commit, start, tip)).unapproved:
                approve(plan)
            outcomes = workshop.run(plan)
    except Problem as problem:
        remarks.append(str(problem))
    starts = _starts(clone, commit, tip, [each for _, found in met for each in found])
    raised = concerns(clone, commit, starts, commands)
    remark = _remark([*raised.values(), *remarks, *([SETUP_FAILED] if SETUP in outcomes else [])])
    findings = Findings(checks=seen_checks(outcomes), remark=remark, **_lists(clone, start, commit, tip))
    findings = _with_diffs(findings, clone, start, commit, job["previous"])
    return Sighted(commit=commit, base=base, concerns=list(raised), lacks=lacks, findings=findings)


def _contained(clone: Clone, commit: str, needed: list[str]) -> list[str]:
    """The clone has all of the commit's history by now, so nothing needs a fetch."""
    found = (clone.find(each, fetching=False) for each in needed)
    return [each for each in found if each and clone.contains(commit, each)]


def _starts(clone: Clone, commit: str, tip: str, predecessors: list[str]) -> list[str]:
    """Where the agent's own work begins. A diff from the default branch would not show what it undoes of theirs."""
    bases = (clone.git.answer("merge-base", "--all", commit, tip) or tip).split()
    return clone.git.text("merge-base", "--independent", *bases, *predecessors).split() if predecessors else bases


def _lists(clone: Clone, start: str, commit: str, tip: str) -> Json:
    changed = changes(clone, start, commit)
    subjects = commits(clone, commit, tip, limits.SEEN_COMMITS)
    seen = (SeenCommit(id=id_, subject=one_line(subject, limits.TITLE_CHARS)) for id_, subject in subjects)
    files = _fitting(map(_seen_file, changed[: limits.SEEN_FILES]), FILES_BYTES)
    return {"commits": _fitting(seen, COMMITS_BYTES), "files": files, "more_files": len(changed) - len(files)}


def _seen_file(change: FileChange) -> SeenFile:
    return SeenFile(path=one_line(" => ".join(change.paths), PATH_CHARS), added=change.added, removed=change.removed)


def _fitting(items: Iterable[Item], most_bytes: int) -> list[Item]:
    kept = []
    for item in items:
        if (most_bytes := most_bytes - json_bytes(item.model_dump())) < 0:
            break
        kept.append(item)
    return kept


def _with_diffs(findings: Findings, clone: Clone, start: str, commit: str, previous: str | None) -> Findings:
    room = limits.FINDINGS_BYTES - SLACK_BYTES - json_bytes(findings.model_dump())
    since_last, since_last_cut = None, False
    with suppress(Problem):  # the delivery before may be gone, or be one that could not be read
        if previous and (before := clone.find(previous, fetching=False)):
            clone.require_bounded(before)
            since_last, since_last_cut = diff(clone, before, commit, room // 3)
    whole, cut = diff(clone, start, commit, room - json_bytes(since_last))
    diffs = {"diff": whole, "diff_cut": cut, "since_last": since_last, "since_last_cut": since_last_cut}
    return Findings.model_validate(findings.model_dump() | diffs)


def _remark(sentences: list[str]) -> str | None:
    text = "\n".join(sentences)
    return (mask(text) if hides_nothing(text) else told(text))[: limits.BODY_CHARS - 200] or None
