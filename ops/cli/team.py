"""`team`: the agents that a checkout's `.agent-room.toml` lists, started and ended together."""

import os
import shlex
from pathlib import Path

from rich.text import Text
from typer import Exit, Typer

from bus.refusals import listing
from bus.wire import Json
from ops.cli.guard import require_terminal
from ops.cli.options import AsJson
from ops.cli.output import can_ask, command, confirm, line, quoted, say, show, table
from ops.client.checker.recipe import FILE
from ops.client.checker.source import source_at
from ops.client.doctor.examine import ping
from ops.client.team.roster import Teammate, content_in, launchable, roster
from ops.client.team.team import Team, TeammateState
from ops.client.worktrees import worktree_for
from ops.common.home import Home
from ops.common.platforms import refuse_on_windows
from ops.common.problem import Problem, Unreachable

app = Typer(help="Start the agents that this checkout lists, each in its own worktree and tmux window.")

FIRST_START = "At its first start, a client may ask you there to sign in or to trust the folder."


@app.command()
def up(_json: AsJson = False) -> None:
    """Start the agents that are not running. It asks first, and again whenever .agent-room.toml has changed."""
    team = _team_here()
    with team.alone():
        if not (teammates := roster(content := content_in(team.checkout))):
            raise Problem(f"{team.checkout / FILE} lists no agent. Run: agent-room init")
        states = team.states(names := [each.name for each in teammates])
        if all(states[name] == "no token here" for name in names):
            way = "If they are another machine's, add --agents NAME,NAME for this one's own."
            raise Problem(f"This machine has no token of {listing(names)}. Run `agent-room init`. {way}")
        missing = [each for each in teammates if states[each.name] in ("ended", "not started")]
        failed = _start(team, content, missing) if missing else {}
        states = team.states(names)
    rows: list[Json] = [{"agent": name, "state": state} for name, state in states.items()]
    started = [each.name for each in missing if each.name not in failed]
    troubles = [each for name in failed for each in (line((f"{name} did not start:", "red")), quoted(failed[name]))]
    result = {"tmux": team.tmux.name, "agents": rows, "started": started, "failed": failed}
    show(result, table(rows), *troubles, *_way_in(team, states), *[line((FIRST_START, "dim"))] * bool(started))
    if failed:
        raise Exit(1)


@app.command()
def status(_json: AsJson = False) -> None:
    """Show which of the agents run, and whether the room can wake them. Exits 1 if one is missing."""
    team = _team_here()
    states = team.states([each.name for each in roster(content_in(team.checkout))])
    rows = [{"agent": name, "state": state, "listening": _listens(team, name, state)} for name, state in states.items()]
    is_whole = not {"ended", "not started"} & set(states.values())
    mend = [] if is_whole else [command("team up", "To start the missing ones:")]
    listed = table(rows, f"{FILE} lists no agent. Run: agent-room init")
    show({"tmux": team.tmux.name, "agents": rows}, listed, *_way_in(team, states), *mend)
    if not (rows and is_whole):
        raise Exit(1)


@app.command()
def down(_json: AsJson = False) -> None:
    """End the agents that `team up` started. Their worktrees, branches and claims stay."""
    team = _team_here()
    with team.alone():
        ended = team.end()
    show({"ended": ended}, line(f"Ended {listing(ended)}. The worktrees stay." if ended else "No agent was running."))


def _team_here() -> Team:
    """In an agent's worktree too, it is the main checkout's."""
    refuse_on_windows("A team in tmux")
    return Team(Home.find(), source_at(Path.cwd()).checkout)


def _start(team: Team, content: bytes, missing: list[Teammate]) -> dict[str, str]:
    for each in missing:
        launchable()[each.client].check_launch(list(each.args))
    say(line(f"As {team.checkout / FILE} says, this starts, as you and with your environment:"))
    say(*(command(shlex.join(each.session_arguments)) for each in missing))
    if unseen := {each.name for each in missing} - team.agreed(content):
        _require_agreement()
        team.agree(content, unseen)
    for each in missing:  # one after another, since git takes locks
        worktree_for(team.home, each.name, team.checkout)
    return team.start(missing)


def _require_agreement() -> None:
    """No flag answers this: an agent can edit the file, and a script would agree to what nobody has read."""
    require_terminal()
    if not can_ask():
        raise Problem("Nothing was started: that file is new or has changed. Run this in a terminal, and agree there.")
    if not confirm("That file is new or has changed. Start these?"):
        raise Problem("Nothing was started.")


def _listens(team: Team, agent: str, state: TeammateState) -> bool | None:
    """None for another machine's agent."""
    if not state.startswith("running"):
        return None if state == "no token here" else False
    try:
        return any(each.check == "waker" and each.ok for each in ping(team.home, agent).checks)
    except Unreachable:
        return False


def _way_in(team: Team, states: dict[str, TeammateState]) -> list[Text]:
    if not {"running", "ended"} & set(states.values()):
        return []
    entering = f"tmux {'switch-client' if 'TMUX' in os.environ else 'attach'} -t {team.tmux.name}"
    return [line("To see their windows: ", (entering, "cyan"))]
