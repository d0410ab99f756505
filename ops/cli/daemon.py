"""`daemon`: running this machine's daemon by hand, looking at it, and stopping it."""

from typing import Annotated

from typer import BadParameter, Exit, Option

from bus.wire import Json
from ops.cli.options import AsJson
from ops.cli.output import line, show, table
from ops.client.control import calls, process
from ops.common.home import Home


def daemon(
    status: Annotated[bool, Option("--status", help="Show its sessions and rooms. Exits 1 if none runs.")] = False,
    stop: Annotated[bool, Option("--stop", help="End it. It starts again when it is needed.")] = False,
    _json: AsJson = False,
) -> None:
    """Keep this machine's sessions in their rooms and on the map, until Ctrl-C. Sessions start it by themselves."""
    if status and stop:
        raise BadParameter("Give --status or --stop, not both.")
    home = Home.find()
    if status:
        _show_status(calls.status(home))
    elif stop:
        stopped = process.stop(home)
        show({"stopped": stopped}, line("Stopped the daemon." if stopped else "No daemon runs."))
    else:
        from ops.client.daemon.run import main  # every command loads this module, and only this case needs that one

        main(home, on_demand=False)


def _show_status(status: Json) -> None:
    if not status["running"]:
        show(status, line("No daemon runs. It starts when it is needed."))
        raise Exit(1)
    sessions = table([_row(session) for session in status["sessions"]], "No agent has a session.")
    heading = line(f"The daemon runs as process {status['pid']}, and logs to {status['log']}")
    show(status, heading, line((status["trouble"], "yellow")) if status["trouble"] else sessions)


def _row(session: Json) -> Json:
    rooms = [room["name"] + (" (closed)" if room["closed"] else "") for room in session["rooms"]]
    return {name: session[name] for name in ("identity", "pid", "repo", "branch")} | {
        "rooms": session["trouble"] or rooms
    }
