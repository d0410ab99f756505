"""`task land`: checking the merge of a done task, and then making it in the user's checkout."""

from pathlib import Path
from typing import Annotated

from typer import Option

from bus.contract.task_reads import GetTask
from ops.cli.api import signed_in
from ops.cli.guard import require_terminal
from ops.cli.options import AsJson, InCircle, TaskId
from ops.cli.output import show
from ops.common.home import Home
from ops.common.platforms import refuse_on_windows


def land(
    task: TaskId,
    yes: Annotated[
        bool, Option("--yes", "-y", help="Go on after a warning. A new failure or new dependencies still stop it.")
    ] = False,
    circle: InCircle = None,
    _json: AsJson = False,
) -> None:
    """Check the merge of a done task or plan, then make it in this checkout. It never pushes."""
    refuse_on_windows("The sandbox that checks a merge")
    from ops.cli.lander import lander_at, to_land  # the other `task` commands do without the checker's modules

    require_terminal()
    with signed_in() as api:
        due = to_land(api, found := api.call(GetTask, circle=circle, task=task), yes=yes)
        with lander_at(api, Home.find(), Path.cwd(), due[0], yes=yes) as lander:
            result, said = lander.land(due)
    show({"task": found["task"], "commit": due[-1].commit} | result, *said)
