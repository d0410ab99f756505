"""`identity set` and `identity remove`."""

from typing import Annotated

from rich.table import Table
from rich.text import Text
from typer import Argument

from bus.access.identity import Kind, fold_name
from bus.contract.people import PreviewRemoval, Removal, RemoveIdentity, SetIdentity
from bus.refusals import listing
from bus.text.policy_words import counted
from ops.cli.api import signed_in
from ops.cli.options import AsJson, Identity, Sure, setting
from ops.cli.output import command, line, require_sure, say, show, table
from ops.client.renames import discard_ended_token, follow_renames
from ops.common.home import Home

SHOWN = ("circle", "state", "assignee", "title")


def set_(
    name: Identity,
    settings: Annotated[list[str], Argument(metavar="KEY=VALUE", help="name=, human=, admin= or owner=true.")],
    _json: AsJson = False,
) -> None:
    """Rename an identity, give an agent to another human, make an admin, or hand the server over."""
    with signed_in() as api:
        now = api.call(SetIdentity, **dict(map(setting, settings)) | {"identity": name})
    rank = "the server's owner" if now["owner"] else "an admin" if now["admin"] else "a human who is no admin"
    what = f"an agent of {now['human']}" if now["human"] else rank
    what = what if now["name"] == fold_name(name) else f"called {now['name']}, {what}"
    said = [line((fold_name(name), "bold"), f" is {'now' if now['changed'] else 'already'} {what}.")]
    if now["kind"] == Kind.AGENT and now["name"] != fold_name(name):
        said += map(line, follow_renames(Home.find(), [fold_name(name)]).values())
    show(now, *said, *([line((now["notice"], "yellow"))] if "notice" in now else []))


def remove(name: Identity, yes: Sure = False, _json: AsJson = False) -> None:
    """Remove an agent, or a human with their agents and machines. Shows what it ends, and asks."""
    with signed_in() as api:
        plan = api.call(PreviewRemoval, identity=name)
        say(*_plan_lines(plan), line())
        require_sure(f"Remove {plan['name']} for good?", "Nothing was removed", yes=yes)
        done = api.call(RemoveIdentity, identity=name, removal_hash=plan["removal_hash"])
    for agent in [done["name"]] if plan["kind"] == Kind.AGENT else done["agents"]:
        discard_ended_token(Home.find(), agent)
    said = [line("Removed ", (done["name"], "bold"), ". The log keeps the name, and it can be used again.")]
    if done["circles_pending"]:
        said.append(
            line(f"All tokens have ended. {counted(done['circles_pending'], 'circle')} will record it shortly.")
        )
    show(
        done, *said, *[command("waiting", "To pass the open work on:")] * bool(plan["open_tasks"] or plan["leaderless"])
    )


def _plan_lines(plan: Removal) -> list[Text | Table]:
    ends = [f"the agents {listing(plan['agents'], 50)}"] * bool(plan["agents"])
    ends += [f"the machines {listing(plan['machines'], 50)}"] * bool(plan["machines"])
    counts = {"token": plan["tokens"], "claim": plan["claims"], "reservation": plan["reservations"]}
    ends += [counted(number, noun) for noun, number in counts.items() if number]
    ends += [f"all roles in {counted(plan['circles'], 'circle')}"] * bool(plan["circles"])
    lines: list[Text | Table] = [line(f"Removing the {plan['kind']} ", (plan["name"], "bold"), " ends:")]
    lines += [line(f"  {each}") for each in ends or ["nothing else"]]
    if plan["also_signed_out"]:
        lines.append(line(f"{plan['name']} held tokens of {listing(plan['also_signed_out'])}. Those end too."))
    if plan["asks"]:
        lines.append(
            line(f"{counted(plan['asks'], 'open ask')} will not be answered. The askers and Lead Links are told.")
        )
    if plan["open_tasks"]:
        lines.append(line(f"{counted(plan['open_tasks'], 'open task')} will go on with a Lead Link:"))
        rows = [{"id": task["task"][:8], **{name: task.get(name) for name in SHOWN}} for task in plan["tasks"]]
        lines.append(table(rows, "  You have no role in their circles."))
    if plan["leaderless"]:
        lines.append(
            line((f"No Lead Link will be left in {listing(plan['leaderless'])}. An admin takes over.", "yellow"))
        )
    return lines
