"""A task as a person reads it."""

from collections.abc import Sequence

from rich.text import Text

from bus import limits
from bus.access.identity import SYSTEM
from bus.contract.checks import CheckStatus, Concern, Delivery
from bus.contract.plans import StepInFull
from bus.contract.posts import ChainLine
from bus.contract.task_reads import Holdup, TaskInFull, TaskLine, TaskNote
from bus.contract.tasks import TaskStanding
from bus.text.policy_words import counted
from ops.cli.output import line, local_time, quoted

COLOURS = {"proposed": "yellow", "submitted": "yellow", "rework": "magenta", "done": "green"}
COLOURS |= {"passed": "green", "failed": "red", "pending": "yellow", "unchecked": "yellow"}
PARTIES = ("requester", "proposer", "assignee", "reviewer")
OCCASIONS = {  # of a note, by its entry's kind
    "task.approved": "approved",
    "task.rejected": "rejected",
    "task.reassigned": "reassigned",
    "task.released": "released",
    "task.rework": "sent back",
    "task.bounced": "sent back",
    "task.done": "signed off",
    "task.cancelled": "cancelled",
}


def state(task: TaskStanding | TaskLine | TaskInFull) -> tuple[str, str]:
    if "landed" in task:
        return "done, landed", "green"
    return task["state"], COLOURS.get(task["state"], "")


def holdup(task: Holdup) -> str:
    """What keeps a task from being claimed, if anything does."""
    return ", ".join("terminal ok" if each == "terminal_ok" else each[:8] for each in task.get("waits_for", ()))


def standing(task: TaskStanding) -> Text:
    """Where a task stands after an action."""
    if task["state"] == "proposed" and task.get("assignee"):  # the first of a shared circle's two approvals
        return line("Task ", (task["task"][:8], "bold"), f" has your approval for {task['assignee']}.")
    if task.get("changed") is False:
        return line(task["notice"])
    assignee = f", assigned to {task['assignee']}" if task.get("assignee") else ""
    more = f" {counted(count, 'more task')} went with it." if (count := task.get("more_tasks")) else ""
    return line("Task ", (task["task"][:8], "bold"), " is now ", state(task), f"{assignee}.{more}")


def spec_lines(task: TaskInFull) -> list[Text]:
    """All that an approval covers."""
    spec = task["spec"]
    lines = [line((f"Task {task['task']}", "bold"), f" in {task['circle']}: ", state(task))]
    lines += [line(", ".join(f"{party} {name}" for party in PARTIES if (name := task.get(party))).capitalize())]
    if spec is None:
        return [*lines, line("Its spec is from before the sharing." if "withheld" in task else "Its spec was erased.")]
    return [
        *lines,
        _field("Title"),
        quoted(spec["title"]),
        _field("Requirement"),
        quoted(spec["requirement"]),
        _field("Criteria"),
        *_numbered(spec["criteria"]),
        _field("Type", spec["type"]),
        *([] if "steps" in spec else [_field("Suggested", ", ".join(spec["suggested"]) or "any agent")]),
        *([_field("Step", f"{spec['name']}, of the plan {spec['plan'][:8]}")] if "name" in spec else []),
        *([_field("Priority", str(task["priority"]))] if task["priority"] != limits.PRIORITY else []),
        *([_field("Now called", ", ".join(task["suggested_now"]))] if "suggested_now" in task else []),
        *([_field("Reviewer", spec["reviewer"])] if "reviewer" in spec else []),
        *([_field("Depends on", ", ".join(spec["depends_on"]))] if spec["depends_on"] else []),
        _field("Spec hash", task["spec_hash"]),
        *([_field("Endorsed", f"by {task['endorser']}, for {task['endorsed_for']}")] if "endorser" in task else []),
    ]


def step_lines(steps: Sequence[StepInFull], *, with_evidence: bool = False) -> list[Text]:
    """All that a plan's approval covers; or for its review, what each step delivered."""
    names, lines = {step["task"]: step["name"] for step in steps}, []
    for step, spec in ((step, step["spec"]) for step in steps if step["spec"]):
        after = ", ".join(names.get(id_, f"task {id_[:8]}") for id_ in spec["depends_on"])
        facts = [f"for {step['assignee'] or ' or '.join(spec['suggested']) or 'any agent'}", after and f"after {after}"]
        facts += [f"reviewed by {spec['reviewer']}"] if "reviewer" in spec else []
        facts += [] if step["state"] == "proposed" else [_outcome(step)]
        heading = line(
            (f"Step {step['name']}", "bold"), (f" {step['task'][:8]}", "dim"), f": {'; '.join(filter(None, facts))}"
        )
        lines += [line(), heading, quoted(spec["title"])]
        if with_evidence and step["evidence"]:
            lines += _beside_criteria(step["evidence"], spec["criteria"])
        else:
            lines += [quoted(spec["requirement"]), *_numbered(spec["criteria"])]
    return lines


def _outcome(step: StepInFull) -> str:
    if not (by := step["signed_off_by"]):
        return step["progress"].replace("_", " ")
    return "only its checks signed it off" if by == SYSTEM else f"signed off by {by}"


def progress_lines(task: TaskInFull) -> list[Text]:
    """What has happened since the proposal."""
    lines = [_field("Waits for", holdup(task))] if holdup(task) else []
    if "delegate" in task:
        lines += [_field("Delegation", f"to {task['delegate']}, if a human confirms it")]
    if task["expires_at"]:
        lines += [_field("Claim ends", local_time(task["expires_at"]))]
    if task["evidence"]:
        lines += [_field("Evidence", f"as its agent gives it, in the delivery at seq {task['delivery']['seq']}")]
        lines += _beside_criteria(task["evidence"], task["spec"]["criteria"] if task["spec"] else [])
    if "delivery" in task and (task["delivery"]["commit"] or task["delivery"]["status"] != CheckStatus.UNCHECKED):
        lines += delivery_lines(task["delivery"])
    for name, ids in (("Follows", [task.get("follows")]), ("Follow-ups", task.get("follow_ups", ()))):
        lines += [_field(name, ", ".join(id_[:8] for id_ in ids if id_))] if any(ids) else []
    if "landed" in task:
        lines += [_field("Landed", f"with the commit {task['landed']}")]
    for note in task["notes"]:
        lines += [_field("Note", _origin(note)), quoted(note["note"])]
    if left_out := task.get("left_out"):
        lines += [_field("Left out", f"seq {', '.join(map(str, left_out))}, for length; see `agent-room chat tail`")]
    return lines


def _origin(note: TaskNote) -> str:
    who = "the room" if note["author"] == SYSTEM else note["author"]
    return f"by {who}, when the task was {OCCASIONS[note['kind']]}" if note["kind"] in OCCASIONS else f"by {who}"


def delivery_lines(delivery: Delivery) -> list[Text]:
    """What a machine saw, as opposed to what the agent says."""
    status = delivery["status"]
    concerns = " and ".join(each.in_words for each in map(Concern, delivery.get("concerns", ())))
    lines = [line(("Checker".ljust(11), "bold"), (status, COLOURS.get(status, "")), f", commit {delivery['commit']}")]
    lines += [line((f"  Only a human signs this off, since {concerns}.", "yellow"))] if concerns else []
    lines += [quoted(delivery["remark"])] if "remark" in delivery else []
    for check in delivery["checks"]:
        lines += [
            line(f"  {check['name']}: ", (f"exit code {check['exit_code']}", "red" if check["exit_code"] else "green"))
        ]
        lines += [quoted(check["output"])] if check["exit_code"] and check.get("output") else []
    for file in delivery["files"]:
        counts = "binary" if file["added"] is None else f"+{file['added']} -{file['removed']}"
        lines += [line((f"  {counts:<14}", "dim"), file["path"])]
    return lines + ([line(f"  and {counted(delivery['more_files'], 'more file')}")] if "more_files" in delivery else [])


def _beside_criteria(evidence: list[str], criteria: list[str]) -> list[Text]:
    if len(criteria) != len(evidence):
        return _numbered(evidence)
    pairs = zip(_numbered(criteria), (quoted(text, "->") for text in evidence), strict=True)
    return [each for pair in pairs for each in pair]


def history_lines(steps: list[ChainLine], earlier: bool) -> list[Text]:
    lines = [
        line((f"{step['seq']:>5}  {local_time(step['at'])}", "dim"), f"  {step['who']} {step['says']}")
        for step in steps
    ]
    return [_field("History", "the latest steps" if earlier else ""), *lines]


def _field(name: str, value: str = "") -> Text:
    return line((name.ljust(11) if value else name, "bold"), value)


def _numbered(texts: list[str]) -> list[Text]:
    return [quoted(text, f"{number}.") for number, text in enumerate(texts, 1)]
