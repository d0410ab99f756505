"""`task`: listing, proposing and changing tasks."""

from typing import Annotated

from rich.text import Text
from typer import Argument, BadParameter, Option, Typer

from bus.contract.checks import GetDelivery
from bus.contract.posts import ReadChain
from bus.contract.task_reads import GetTask, GetTaskInContext, ListTasks, TaskLine
from bus.contract.tasks import (
    CreateTask,
    DeclineDelegation,
    ReassignTask,
    RejectTask,
    ReopenTask,
    TaskCommand,
    TaskFromAsk,
    TaskStanding,
    UpdateTask,
)
from bus.text.cleaning import clean
from bus.wire import Json
from ops.cli import completion, task_view
from ops.cli.api import Api, signed_in
from ops.cli.checkpoints import proof
from ops.cli.consent import steps_of
from ops.cli.land import land
from ops.cli.options import AsJson, InCircle, TaskId, separated, text_or_stdin
from ops.cli.output import age, command, line, mode, print_json, quoted, show, table, warn
from ops.cli.task_decisions import Note, SpecHash, approve, ok, review
from ops.cli.task_import import import_
from ops.cli.task_view import history_lines, progress_lines, spec_lines, standing, step_lines
from ops.common.problem import Problem

app = Typer(help="Create, approve, review and land tasks.")

Type = Annotated[str | None, Option("--type", metavar="TYPE", help="work or question.")]
Title = Annotated[str | None, Option(metavar="TEXT")]
Requirement = Annotated[str | None, Option(metavar="TEXT", help="What is to be done. `-` reads it from stdin.")]
Criteria = Annotated[list[str] | None, Option("--criterion", metavar="TEXT", help="A condition for done. Repeat it.")]
Suggested = Annotated[
    list[str] | None,
    Option(
        metavar="NAME,...", help="Agents, best first. With none, it is for any.", autocompletion=completion.identities
    ),
]
DependsOn = Annotated[
    list[str] | None, Option(metavar="ID,...", help="Tasks to be done first.", autocompletion=completion.tasks)
]
Reviewer = Annotated[
    str | None, Option(metavar="NAME", help="Who signs it off, if not you.", autocompletion=completion.identities)
]
Priority = Annotated[int | None, Option(metavar="N", min=0, max=4, help="From 0, which is first, to 4. Usually 2.")]
Why = Annotated[str | None, Option(metavar="TEXT", help="Kept in the log.")]


@app.command("list")
def list_(
    state: Annotated[str, Option("--state", metavar="STATE", help="open, all, or one such as done.")] = "open",
    mine: Annotated[bool, Option("--mine", help="Only those that you asked for or proposed.")] = False,
    ready: Annotated[bool, Option("--ready", help="Only those that can be claimed now.")] = False,
    circle: InCircle = None,
    _json: AsJson = False,
) -> None:
    """List tasks, newest first."""
    with signed_in() as api:
        found = api.every(ListTasks, "tasks", circle=circle, state=state, mine=mine, ready=ready)
    show(found, table([_row(task) for task in found["tasks"]], "There are no such tasks."))


@app.command("show")
def show_(task: TaskId, circle: InCircle = None, _json: AsJson = False) -> None:
    """Show a task's spec, evidence and history."""
    with signed_in() as api:
        found = api.call(GetTask, circle=circle, task=task)
        log = api.call(ReadChain, circle=found["circle"], task=found["task"], limit=30)
        steps = step_lines(steps_of(api, found), with_evidence=True)
    show(found, *spec_lines(found), *steps, *progress_lines(found), *history_lines(log["entries"], log["older"]))


@app.command()
def create(
    from_ask: Annotated[int | None, Option(metavar="SEQ", help="Take what is left out from this ask.")] = None,
    type_: Type = "work",
    title: Title = None,
    requirement: Requirement = None,
    criteria: Criteria = None,
    suggested: Suggested = None,
    depends_on: DependsOn = None,
    reviewer: Reviewer = None,
    priority: Priority = None,
    plan: Annotated[str | None, Option(metavar="ID", help="Add it to this plan, as one more step.")] = None,
    circle: InCircle = None,
    _json: AsJson = False,
) -> None:
    """Propose a task: in full, or from an ask with --from-ask alone."""
    if from_ask is None and not (title and requirement and criteria):
        raise BadParameter("Give --from-ask SEQ, or all of --title, --requirement and --criterion.")
    if from_ask is not None and (plan or priority is not None):
        raise BadParameter("--plan and --priority do not go with --from-ask. Set the priority with `task revise`.")
    spec = _spec(type_, title, requirement, criteria, suggested, depends_on) | {"reviewer": reviewer}
    spec |= {"plan": plan, "priority": priority} if from_ask is None else {}
    with signed_in() as api:
        made = api.call(CreateTask if from_ask is None else TaskFromAsk, circle=circle, from_ask=from_ask, **spec)
        next_step = _way_to_approval(api, made["task"])
    similar = [
        each
        for other in made["similar"]
        for each in (line(f"It is like task {other['task'][:8]} ({other['state']}):"), quoted(other["title"]))
    ]
    show(made, standing(made), *similar, next_step)


app.command("import")(import_)
app.command()(approve)
app.command()(ok)


@app.command()
def reject(
    task: TaskId, reason: Why = None, spec_hash: SpecHash = None, circle: InCircle = None, _json: AsJson = False
) -> None:
    """Turn a proposed task down."""
    _act(RejectTask, circle=circle, task=task, reason=reason, spec_hash=spec_hash)


@app.command()
def reassign(
    task: TaskId,
    agent: Annotated[str | None, Argument(metavar="[NAME]", autocompletion=completion.identities)] = None,
    all_of: Annotated[
        str | None, Option(metavar="NAME", help="Its assignee, to pass on all that agent's tasks in the circle.")
    ] = None,
    note: Note = None,
    spec_hash: SpecHash = None,
    circle: InCircle = None,
    _json: AsJson = False,
) -> None:
    """Give an approved task to another agent. The default is the one that its assignee asked for."""
    _act(ReassignTask, circle=circle, task=task, assign=agent, all_of=all_of, note=note, spec_hash=spec_hash)


@app.command()
def release(task: TaskId, reason: Why = None, circle: InCircle = None, _json: AsJson = False) -> None:
    """End an agent's claim, and its reservations for it. The task stays approved for that agent."""
    _act(UpdateTask, circle=circle, task=task, action="release", reason=reason)


@app.command()
def decline(task: TaskId, reason: Why = None, circle: InCircle = None, _json: AsJson = False) -> None:
    """Leave a task with the assignee who asked to pass it on."""
    _act(DeclineDelegation, circle=circle, task=task, reason=reason)


@app.command()
def diff(
    task: TaskId,
    since_last: Annotated[bool, Option("--since-last", help="Only what changed since the delivery before.")] = False,
    circle: InCircle = None,
    _json: AsJson = False,
) -> None:
    """Print the diff of a task's last delivery, as the checker saw it."""
    with signed_in() as api:
        seen = api.call(GetDelivery, circle=circle, task=task)
    if not seen["repo_id"]:
        raise Problem(
            f"No checker has seen a commit of this delivery, which is {seen['status']}. See: agent-room repo list"
        )
    if (text := seen["since_last"] if since_last else seen["diff"]) is None:
        raise Problem("The checker saw no earlier delivery of this task. Leave --since-last out.")
    if mode.json:
        print_json(seen)
    else:
        print(clean(text), end="", flush=True)  # as it is, with its tabs, for a pager or `git apply`
    if seen["since_last_cut" if since_last else "diff_cut"]:
        warn(f"The diff was cut. For all of it, run in a checkout: git diff {seen['base']} {seen['commit']}")


app.command()(review)
app.command()(land)


@app.command()
def reopen(
    task: TaskId,
    reason: Annotated[str, Option(metavar="TEXT", help="What is wrong or missing.")],
    suggested: Suggested = None,
    circle: InCircle = None,
    _json: AsJson = False,
) -> None:
    """Propose a follow-up to a done task, which stays done and points to it."""
    with signed_in() as api:
        made = api.call(ReopenTask, circle=circle, task=task, reason=reason, suggested=separated(suggested))
        show(made, standing(made), _way_to_approval(api, made["task"]))


@app.command()
def revise(
    task: TaskId,
    type_: Type = None,
    title: Title = None,
    requirement: Requirement = None,
    criteria: Criteria = None,
    suggested: Suggested = None,
    depends_on: DependsOn = None,
    reviewer: Reviewer = None,
    priority: Priority = None,
    circle: InCircle = None,
    _json: AsJson = False,
) -> None:
    """Change a spec, which voids its approval; or only the priority, which does not. A list replaces the old one."""
    spec = _spec(type_, title, requirement, criteria, suggested, depends_on)
    _act(UpdateTask, circle=circle, task=task, action="revise", reviewer=reviewer, priority=priority, **spec)


@app.command()
def cancel(task: TaskId, reason: Why = None, circle: InCircle = None, _json: AsJson = False) -> None:
    """Call an open task off, a plan with its steps, or strike a step out."""
    _act(UpdateTask, circle=circle, task=task, action="cancel", reason=reason)


app.command()(proof)


def _way_to_approval(api: Api, task: str) -> Text:
    if "approve" in api.call(GetTaskInContext, task=task)["may"]:
        return command(f"task approve {task[:8]}", "Read and approve it:")
    return line("It waits for approval, in the queue of whoever may give that.")


def _act(op: type[TaskCommand[TaskStanding]], /, **arguments: object) -> None:
    with signed_in() as api:
        result = api.call(op, **arguments)
    show(result, standing(result))


def _spec(
    type_: str | None,
    title: str | None,
    requirement: str | None,
    criteria: list[str] | None,
    suggested: list[str] | None,
    depends_on: list[str] | None,
) -> Json:
    return {
        "type": type_,
        "title": title,
        "requirement": requirement and text_or_stdin(requirement),
        "criteria": criteria,
        "suggested": separated(suggested),
        "depends_on": separated(depends_on),
    }


def _row(task: TaskLine) -> Json:
    waits_for = task_view.holdup(task)
    return {
        "id": task["task"][:8],
        "circle": task["circle"],
        "state": line(task_view.state(task), (waits_for and f", waits for {waits_for}", "yellow")),
        "assignee": task["assignee"],
        "since": age(task["since"]),
        "plan": "itself" if "is_plan" in task else task.get("plan", "")[:8],
        "title": task["title"],
    }
