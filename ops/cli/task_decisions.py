"""The `task` commands that show a task, and ask the human to decide."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, BadParameter, Option

from bus.contract.inbox import Waiting
from bus.contract.plans import StepInFull
from bus.contract.task_reads import GetTask, GetTaskInContext, TaskInContext, TaskInFull
from bus.contract.tasks import ApproveTask, OkTask, ReviewTask, UpdateTask
from bus.pointers import Reason
from bus.refusals import Code, Refusal
from ops.cli import completion, consent
from ops.cli.api import Api, signed_in
from ops.cli.options import AsJson, InCircle, TaskId
from ops.cli.output import ask, can_ask, command, confirm, line, say, show
from ops.cli.task_view import progress_lines, spec_lines, standing, step_lines
from ops.common.problem import Problem

Assign = Annotated[
    str | None, Option(metavar="NAME", help="The first suggested by default.", autocompletion=completion.identities)
]
Note = Annotated[str | None, Option(metavar="TEXT", help="For the assignee.")]
SpecHash = Annotated[str | None, Option(metavar="HASH", help="Refuse unless the spec is still this one.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask. Needs --spec-hash.")]


class ReviewVerdict(StrEnum):
    ACCEPT = "accept"
    REJECT = "reject"


def approve(
    task: Annotated[
        str | None,
        Argument(metavar="[ID]", help="By default the one that has waited longest.", autocompletion=completion.tasks),
    ] = None,
    assign: Assign = None,
    note: Note = None,
    spec_hash: SpecHash = None,
    yes: Yes = False,
    circle: InCircle = None,
    _json: AsJson = False,
) -> None:
    """Show a proposed task, and ask for your approval. That includes the terminal ok."""
    consent.check_flags(spec_hash, yes)
    with signed_in() as api:
        found = api.call(GetTaskInContext, circle=circle, task=task or _longest_waiting(api, circle))
        shown = consent.present(found, spec_hash, consent.steps_of(api, found))
        if found["state"] != "proposed":
            raise _not_due("approval", found)
        if not (yes or "plan" in found):  # for a step, the room's own refusal names its plan
            _require_may("approve", found)
        suggested = next(iter(found.get("suggested_now", consent.spec_of(found)["suggested"])), "any agent")
        assign = assign or found.get("endorsed_for")
        question = "Approve all of this plan?" if "steps" in found else f"Approve this for {assign or suggested}?"
        if not (yes or consent.agrees(question)):
            raise Problem(f"Not approved. To turn it down for good: agent-room task reject {found['task'][:8]}")
        result = consent.act_on(api, ApproveTask, found["task"], shown, assign=assign, note=note, ok=True)
    show(result, standing(result), *([line(result["notice"])] if "notice" in result else []))


def ok(
    task: TaskId, spec_hash: SpecHash = None, yes: Yes = False, circle: InCircle = None, _json: AsJson = False
) -> None:
    """Confirm work that was approved in a browser, so that it can start. This is the terminal ok."""
    consent.check_flags(spec_hash, yes)
    with signed_in() as api:
        found = api.call(GetTask, circle=circle, task=task)
        shown = consent.present(found, spec_hash, consent.steps_of(api, found))
        is_work = consent.spec_of(found)["type"] == "work"
        if found["state"] not in ("approved", "rework") or found["terminal_ok"] or not is_work:
            raise _not_due("terminal ok", found)
        if not (yes or consent.agrees(f"Let {found['assignee'] or 'the agents'} start on this?")):
            raise Problem(f"No ok was given. To call it off: agent-room task cancel {found['task'][:8]}")
        result = consent.act_on(api, OkTask, found["task"], shown)
    show(result, line("Task ", (result["task"][:8], "bold"), " has its terminal ok."))


def review(
    task: TaskId,
    verdict: Annotated[ReviewVerdict | None, Argument(help="Without it, shows the evidence and asks.")] = None,
    reason: Annotated[
        str | None, Option(metavar="TEXT", help="What to change; or why you accept a failed check.")
    ] = None,
    to: Annotated[str | None, Option(metavar="NAME", help="Hand the review on instead.")] = None,
    delivery: Annotated[int | None, Option(metavar="SEQ", help="Refuse unless it is still this one.")] = None,
    circle: InCircle = None,
    _json: AsJson = False,
) -> None:
    """Sign off a delivery, send it back, or hand its review on."""
    if to and verdict:
        raise BadParameter("Give a verdict or --to, not both.")
    with signed_in() as api:
        found = api.call(GetTaskInContext, circle=circle, task=task)
        if to:
            handed = api.call(UpdateTask, circle=circle, task=task, action="delegate", to=to, reason=reason)
            show(handed, line(handed["notice"]))
            return
        steps = consent.steps_of(api, found)
    if found["seen"]:
        found["delivery"] = found["seen"]  # with each check's output
    if verdict is None:
        verdict = _judge(found, steps)
    elif delivery is None and found["rejections"] and found["state"] == "submitted" and can_ask():
        # There was an earlier delivery, and the verdict may be meant for that one.
        say(*spec_lines(found), *progress_lines(found), line())
        if not confirm(f"This is delivery {found['rejections'] + 1}. Is your verdict {verdict}?"):
            raise Problem("Not reviewed. The task still waits for you.")
    if verdict is ReviewVerdict.REJECT and not reason and can_ask():
        reason = ask("What must change?")
    elif found["seen"] and found["seen"]["status"] in ("failed", "pending") and not reason and can_ask():
        reason = ask("It has not passed its checks. Why do you accept it?")
    seen = found["delivery"]["seq"] if delivery is None and "delivery" in found else delivery
    with signed_in() as api:
        result = api.call(ReviewTask, circle=circle, task=task, verdict=verdict, reason=reason, delivery=seen)
    has_commit = found["seen"] and found["seen"]["repo_id"] and "landed" not in found
    landing = [command(f"task land {result['task'][:8]}", "To merge it, run this in your checkout:")]
    show(result, standing(result), *(landing if has_commit and result["state"] == "done" else []))


def _judge(task: TaskInContext, steps: list[StepInFull]) -> ReviewVerdict:
    if task["state"] != "submitted":
        raise _not_due("review", task)
    say(*spec_lines(task), *step_lines(steps, with_evidence=True), *progress_lines(task), line())
    if task["seen"] and task["seen"]["files"]:
        say(command(f"task diff {task['task'][:8]}", "Its diff:"))
    _require_may("review", task)
    if task["last_try"]:
        say(line(("Rejecting this delivery cancels the task for good.", "yellow")))
    if not can_ask():
        way = f"agent-room task review {task['task'][:8]} accept|reject --delivery {task['delivery']['seq']}"
        raise Problem(f"There is no terminal to ask on. Run: {way}")
    if (answer := ask("Type accept or reject:").lower()) not in tuple(ReviewVerdict):
        raise Problem("Not reviewed. The task still waits for you.")
    return ReviewVerdict(answer)


def _longest_waiting(api: Api, circle: str | None) -> str:
    for item in api.every(Waiting, "waiting", circle=circle)["waiting"]:
        if item["what"] == Reason.APPROVAL:
            return str(item["task"])
    raise Problem("No task waits for your approval.")


def _require_may(action: str, task: TaskInContext) -> None:
    if action not in task["may"]:
        raise Refusal(Code.FORBIDDEN, f"This task is not yours to {action}. A Lead Link of {task['circle']} can do it.")


def _not_due(what: str, task: TaskInFull) -> Refusal:
    """Said before asking, so that nobody is asked in vain. The room checks it again."""
    message = f"This task needs no {what} now: its state is {task['state']}. See: agent-room waiting"
    return Refusal(Code.WRONG_STATE, message)
