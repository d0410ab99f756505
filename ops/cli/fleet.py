"""`fleet-report`: telling the room about this machine's sessions."""

from threading import Event
from typing import Annotated

from typer import BadParameter, Option

from bus.text.policy_words import counted
from ops.cli.options import AsJson
from ops.cli.output import line, print_json, say, show, warn
from ops.client.sensor import reporting
from ops.common.credentials import sensor_token
from ops.common.home import Home
from ops.common.preferences import preferences


def fleet_report(
    watch: Annotated[bool, Option("--watch", help="Keep reporting, until Ctrl-C.")] = False,
    only_print: Annotated[bool, Option("--print", help="Show what would be sent. Needs no token.")] = False,
    no_load: Annotated[bool, Option("--no-load", help="Leave out CPU, RAM and tokens.")] = False,
    _json: AsJson = False,
) -> None:
    """Report this machine's agent sessions for the map. No path, process id, host name or prompt is sent."""
    if watch and only_print:
        raise BadParameter("Give --watch or --print, not both.")
    home = Home.find()
    with_load = preferences(home).fleet.load and not no_load
    if only_print:
        print_json(reporting.report_once(home, with_load, warn, dry_run=True))
        return
    sensor_token(home)
    if watch:
        say(line("Reporting this machine's sessions, until Ctrl-C."))
        reporting.watch(home, Event(), warn, with_load=not no_load)
        return
    report = reporting.report_once(home, with_load, warn)
    show(report, line(f"Reported {counted(len(report['sessions']), 'session')}."))
