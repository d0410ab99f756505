"""`ping` and `doctor`: finding out where the way to an agent is broken."""

from dataclasses import asdict
from typing import Annotated

from rich.text import Text
from typer import Argument, Exit

from ops.cli import completion
from ops.cli.options import AsJson
from ops.cli.output import line, show
from ops.client.doctor import examine as checking
from ops.client.doctor.check import Check
from ops.common.home import Home

MARKS = {True: ("ok  ", "green"), False: ("FAIL", "bold red"), None: ("--  ", "yellow")}


def ping(
    name: Annotated[str, Argument(metavar="NAME", autocompletion=completion.saved_agents)], _json: AsJson = False
) -> None:
    """Check an agent's token, circle and waker, without waking it. Exits 1 unless all three answer."""
    found = checking.ping(Home.find(), name)
    _report(found.checks, *([line(f"{name} is {found.presence}.")] if found.presence else []), presence=found.presence)


def doctor(
    names: Annotated[
        list[str] | None,
        Argument(metavar="[NAME]...", help="All on this machine by default.", autocompletion=completion.saved_agents),
    ] = None,
    _json: AsJson = False,
) -> None:
    """Check server, clock, tokens, roles, wakers, daemon and hooks, and name each fix. Exits 1 if one fails."""
    _report(list(checking.examine(Home.find(), names or [])))


def _report(checks: list[Check], *after: Text, **more: object) -> None:
    well, width = all(check.ok is not False for check in checks), max(len(check.check) for check in checks)
    lines = (each for check in checks for each in _lines(check, width))
    show({"ok": well, "checks": [asdict(check) for check in checks]} | more, *lines, *after)
    if not well:
        raise Exit(1)


def _lines(check: Check, width: int) -> list[Text]:
    took = f"  {check.ms:g} ms" if check.ms is not None else ""
    verdict = line(MARKS[check.ok], " ", (check.check.ljust(width), "bold"), f"  {check.says}", (took, "dim"))
    return [verdict, line(" " * (width + 7), (f"fix: {check.fix}", "cyan"))] if check.fix else [verdict]
