"""`stop`, `resume`, `switches` and `drill`: the kill switches."""

import asyncio
from contextlib import suppress
from dataclasses import asdict
from typing import Annotated

from rich.text import Text
from typer import Argument, BadParameter, Exit, Option

from bus import limits
from bus.contract.circles import Status
from bus.contract.directory import HELD_BY_RESTORE
from bus.contract.guardrails import Level, ListSwitches, Resume, Stop, Switched, SwitchLine
from bus.refusals import Refusal
from ops.cli.api import signed_in
from ops.cli.letting_in import held_by_restore, let_in
from ops.cli.options import AsJson
from ops.cli.output import command, line, local_time, say, show, table, warn
from ops.client.guards import standing
from ops.client.link.http import Server
from ops.common.config import server_url
from ops.common.credentials import agent_token, saved_identities
from ops.common.home import Home
from ops.common.problem import Problem

What = Annotated[str, Argument(metavar="LEVEL", help="token, identity, circle, tenant or server.")]
Name = Annotated[str | None, Argument(metavar="[NAME]", help="An agent, a token's id, a circle or a tenant.")]


def stop(
    level: What,
    name: Name = None,
    *,
    reason: Annotated[str, Option("--reason", metavar="TEXT", help="Other humans see it; agents do not.")],
    message: Annotated[str | None, Option(metavar="TEXT", help="For the agents, now and after the resume.")] = None,
    release_claims: Annotated[bool, Option("--release-claims", help="Also free the tasks that they hold.")] = False,
    _json: AsJson = False,
) -> None:
    """Stop agents. Once this returns, nothing more of theirs is read or committed."""
    if level.strip().lower() not in tuple(Level):
        raise BadParameter("Say first what kind of thing to stop. For an agent: stop identity NAME --reason TEXT")
    with signed_in() as api:
        done = api.call(Stop, level=level, name=name, reason=reason, message=message, release_claims=release_claims)
    _tell_this_machine()
    released = f" Claims released: {done['released']}." if release_claims else ""
    verdict = line(("Stopped" if done["changed"] else "Already stopped:", "bold red"), f" {_named(done)}.{released}")
    show(done, verdict, command(f"resume {_named(done)}", "To undo it:"))
    if missed := done.get("message_not_kept_for"):
        warn(f"{missed} agents get your message only in their refusals: their circles did not confirm it.")
    if done.get("circles_unconfirmed"):
        warn(f"{done['circles_unconfirmed']} circles have not confirmed the release. Run this again.")


def resume(
    level: Annotated[str | None, Argument(metavar="LEVEL", help="token, identity, circle, tenant or server.")] = None,
    name: Name = None,
    switch: Annotated[int | None, Option(metavar="ID", help="Exactly this one, as `switches` lists it.")] = None,
    _json: AsJson = False,
) -> None:
    """Undo a stop. Wakers catch up by themselves."""
    with signed_in() as api:
        done = api.call(Resume, level=level, name=name, switch=switch)
        still_on = api.every(ListSwitches, "switches")["switches"]
        say(line(("Resumed" if done["changed"] else "Was not stopped:", "bold green"), f" {_named(done)}."))
        tenant, left = api.call(Status)["tenant"], {}
        if done["level"] == "server" and (held := held_by_restore(still_on, tenant)):
            still_on = [each for each in still_on if each["reason"] != HELD_BY_RESTORE]
            left = {"held": let_in(api, held)}
    _tell_this_machine()
    show({**done, **left}, *(_still_on(each, tenant) for each in still_on))


def _still_on(switch: SwitchLine, tenant: str) -> Text:
    """Its name means another switch in the caller's own tenant, so another tenant's goes by its id."""
    if switch["tenant"] in (None, tenant) or switch["level"] == "tenant":
        return command(f"resume {_named(switch)}", "Still on:")
    return command(f"resume --switch {switch['id']}", f"Still on in {switch['tenant']}, for {_named(switch)}:")


def switches(
    history: Annotated[bool, Option("--history", help="Also those that were resumed.")] = False, _json: AsJson = False
) -> None:
    """List the kill switches that are on."""
    with signed_in() as api:
        found = api.every(ListSwitches, "switches", history=history)
    rows = [
        {"id": each["id"], "switch": _named(each), "tenant": each["tenant"]}
        | {"stopped": f"{local_time(each['stopped_at'])} by {each['stopped_by']}"}
        | ({"resumed": each["resumed_at"] and local_time(each["resumed_at"])} if history else {})
        | {"reason": each["reason"]}
        for each in found["switches"]
    ]
    show(found, table(rows, "No kill switch is on."))


def drill(
    server_level: Annotated[bool, Option("--server", help="Also the server's switch, which stops everyone.")] = False,
    _json: AsJson = False,
) -> None:
    """Time each kill switch under load, on a throwaway tenant. Exits 1 if anything gets past one."""
    from ops.bench.drill import drill as run

    say(line(("Stopping and resuming the agents of a throwaway tenant while they write", "dim")))
    with signed_in() as api:
        results = asyncio.run(run(api.server, server_level=server_level))
    rows = [
        {
            "level": each.level,
            "stop": f"{each.stop_ms:.1f} ms",
            "a post": f"{each.post_ms:.1f} ms",
            "ratio": f"{each.stop_ms / each.post_ms:.2f}",
            "refused": each.refused,
            "got through": each.got_through,
        }
        for each in results
    ]
    show({"levels": [asdict(each) for each in results]}, table(rows))
    if any(each.got_through for each in results):
        raise Exit(1)


def _tell_this_machine() -> None:
    """Save each agent's standing, which the hooks use while the room is away. Other machines have daemons for it."""
    home = Home.find()
    for identity in saved_identities(home)[: limits.INVITED]:
        with suppress(Problem, Refusal), Server.at(server_url(home), agent_token(home, identity)) as server:
            standing.ask(home, identity, server)


def _named(switch: Switched | SwitchLine) -> str:
    return f"{switch['level']} {switch['name'] or ''}".strip()
