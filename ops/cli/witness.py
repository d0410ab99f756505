"""`witness`: the checkpoints that this machine keeps, and its alarms."""

from dataclasses import asdict
from typing import Annotated

from typer import Exit, Option

from ops.cli.options import AsJson
from ops.cli.output import age, command, line, say, shell_word, show, table, warn
from ops.client.witnessed import kept
from ops.common.home import Home
from ops.common.problem import Problem, Unreachable


def witness(
    accept: Annotated[
        str | None, Option(metavar="CIRCLE", help="Take its present history, as after a restore.")
    ] = None,
    _json: AsJson = False,
) -> None:
    """Check that each log extends the checkpoint that this machine keeps. Exits 1 on an alarm."""
    from ops.client import witness as rounds

    home = Home.find()
    if accept:
        name = accept.strip().lower()
        if not (meant := [each for each in kept(home) if each.alarm and name in (each.name, each.circle, "all")]):
            raise Problem("No such circle has an alarm here. `agent-room witness` lists them.")
        say(*(line(f"The old checkpoint of {each.name} is in {rounds.start_over(home, each)}") for each in meant))
    try:
        rounds.look(home)
    except Unreachable as away:
        warn(f"{away} This is what was last seen.")
    found = kept(home)
    rows = [
        {"circle": each.name, "entries": each.size, "seen": age(each.seen_at), "alarm": each.alarm} for each in found
    ]
    ways = []
    for each in found:
        if each.alarm:
            name, note = shell_word(each.name), shell_word(rounds.note_file(home, each.circle))
            ways.append(command(f"verify {name} --checkpoint {note}", why="find the place"))
            ways.append(command(f"witness --accept {name}", why="if you know the cause"))
    show({"circles": list(map(asdict, found))}, table(rows, "This machine keeps no checkpoint yet."), *ways)
    if ways:
        raise Exit(1)


def warn_of_alarms() -> None:
    """A server that rewrote its log would not say so in the queue."""
    for each in kept(Home.find()):
        if each.alarm:
            warn(f"Alarm for {each.name}: {each.alarm}. See: agent-room witness")
