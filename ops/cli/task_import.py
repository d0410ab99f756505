"""`task import`: proposing a backlog's next items as one plan."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from rich.text import Text
from typer import Argument, BadParameter, Option

from bus import limits
from bus.contract.states import State
from bus.contract.task_reads import GetTask, ListTasks
from bus.contract.tasks import CreateTask, ProposedTask
from bus.text.policy_words import counted
from bus.wire import Json
from ops.cli.api import Api, signed_in
from ops.cli.backlog import ISSUE_NAME, Backlog, NextPlan, as_title, next_plan, step_name
from ops.cli.options import AsJson, InCircle
from ops.cli.output import command, line, quoted, show
from ops.common.home import Home

CALLED_OFF = (State.CANCELLED, State.REJECTED)
NAMED_ITEMS = 5  # for each reason to skip; --json has them all
REASONS = {
    "ticked": "ticked",
    "already_a_task": "already a task",
    "struck_out": "struck out of an earlier plan. To have it after all, use `task create`",
    "repeated": "the same words as an earlier item. If it is other work, reword it",
    "too_long": f"longer than {limits.REQUIREMENT_CHARS:,} characters. Shorten or split it",
}


def import_(
    file: Annotated[Path | None, Argument(metavar="FILE", help="A Markdown list.")] = None,
    github: Annotated[str | None, Option(metavar="OWNER/REPO", help="Read its open issues instead.")] = None,
    label: Annotated[str | None, Option("--label", metavar="LABEL", help="The label of those issues.")] = None,
    circle: InCircle = None,
    _json: AsJson = False,
) -> None:
    """Propose one plan from a Markdown list or GitHub issues."""
    backlog = _read(file, github, (label or "").strip())
    with signed_in() as api:
        circle = api.circle_name(circle)
        plan = next_plan(backlog, _known_tasks(api, circle))
        made = _propose(api, circle, backlog, plan) if plan.steps else None
    data = {"task": None, "steps": [], **(made or {}), "circle": circle}
    data |= {"skipped": plan.skipped, "shortened": plan.shortened, "left": plan.left}
    show(data, *_report(backlog, plan, made))


def _read(file: Path | None, github: str | None, label: str) -> Backlog:
    """The readers are imported here, so that the other `task` commands start without their libraries."""
    if file and not (github or label):
        from ops.cli.backlog_list import read_list

        return read_list(file)
    if github and label and not file:
        from ops.cli.backlog_github import read_issues
        from ops.server.settings import load_settings

        return read_issues(load_settings(Home.find()).github_url, github, label)
    raise BadParameter("Give either a FILE, or both --github OWNER/REPO and --label LABEL.")


def _known_tasks(api: Api, circle: str) -> dict[str, Json]:
    """Why not to make a task again, by its step's name and by the name that its title would get.

    What was called off can be imported again, except a step that was struck out of a plan that went on.
    """
    tasks = api.every(ListTasks, "tasks", circle=circle, state="all", limit=limits.PAGE_ITEMS)["tasks"]
    standing = {task["task"] for task in tasks if task["state"] not in CALLED_OFF}
    kept = [task for task in tasks if task["task"] in standing or task.get("plan") in standing]
    plans = (api.call(GetTask, circle=circle, task=id_) for id_ in {task["plan"] for task in kept if "plan" in task})
    names = {step["task"]: step["name"] for plan in plans for step in plan.get("steps", ())}
    known: dict[str, Json] = {}
    for task in sorted(kept, key=lambda task: task["task"] in standing):  # so a standing task has the last word
        why = "already_a_task" if task["task"] in standing else "struck_out"
        reason, name = {"why": why, "task": task["task"], "state": task["state"]}, names.get(task["task"]) or ""
        known[name] = reason
        if task["title"] and not ISSUE_NAME.fullmatch(name):  # two issues may have one title
            known[step_name(task["title"])] = reason
    return known


def _propose(api: Api, circle: str, backlog: Backlog, plan: NextPlan) -> ProposedTask:
    return api.call(
        CreateTask,
        circle=circle,
        type="work",
        title=as_title(backlog.title),
        requirement=f"Do the steps, which were imported from {backlog.source}.",
        criteria=["Every step is done."],
        steps=plan.steps,
    )


def _report(backlog: Backlog, plan: NextPlan, made: ProposedTask | None) -> Iterator[Text]:
    if made:
        steps = counted(len(plan.steps), "step")
        yield line("Plan ", (made["task"][:8], "bold"), f" is proposed, with {steps} from {backlog.source}:")
        yield quoted(as_title(backlog.title))
    else:
        yield line(f"No plan was made: {backlog.source} has nothing left to import.")
    for why, words in REASONS.items():
        yield from _listed("Skipped", [each for each in plan.skipped if each["why"] == why], f"{words}.")
    cut = f"a step holds {limits.REQUIREMENT_CHARS:,} characters, and links to the rest."
    yield from _listed("Shortened", plan.shortened, cut)
    if plan.left:
        bound = f"a plan has at most {limits.STEPS} steps" if len(plan.steps) == limits.STEPS else "the texts are long"
        left = f"Left {counted(len(plan.left), 'item')}, from {plan.left[0]['item']} on, because {bound}."
        yield line((f"{left} Run this command again for the next plan.", "yellow"))
    if made:
        yield command(f"task approve {made['task'][:8]}", "Read and approve it:")


def _listed(verb: str, items: list[Json], why: str) -> Iterator[Text]:
    if items:
        yield line(f"{verb} {counted(len(items), 'item')}: {why}")
    for each in items[:NAMED_ITEMS]:
        task = f" (task {each['task'][:8]}, {each['state']})" if "task" in each else ""
        first = f" (as {each['first']})" if "first" in each else ""
        yield line((f"  {each['item']}{task}{first}: ", "dim"), each["title"])
    if len(items) > NAMED_ITEMS:
        yield line((f"  and {len(items) - NAMED_ITEMS} more", "dim"))
