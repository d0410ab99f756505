"""`agent-room hook EVENT`: what Claude Code runs, through the plugin, and what git runs before a commit."""

import asyncio
import json
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from bus.access.identity import fold_name
from bus.refusals import Refusal, Tried
from bus.wire import Json
from ops.client.clients.claude_code import waking
from ops.client.clients.claude_code.installing import refresh_plugin
from ops.client.clients.claude_code.version import OLDEST
from ops.client.control import process
from ops.client.link.trust import identify
from ops.client.wake.claims import held_claims
from ops.common.arguments import Parser
from ops.common.config import checked_url, server_url
from ops.common.credentials import agent_token
from ops.common.home import Home
from ops.common.lineage import acting_as
from ops.common.problem import Problem
from ops.common.sessions import Session, hooked_session, live_sessions

if TYPE_CHECKING:
    from bus.contract.rooms import FoundRoom

ROOMS_S = 3.0  # a session's start waits no longer for the names of its rooms


def start(home: Home, identity: str, event: Json) -> int:
    """Tell the model who and where it is, and mark the session's shell as an agent's."""
    live_sessions(home)
    with suppress(Problem, OSError):  # after an upgrade, the next session gets the new hooks
        refresh_plugin(home)
    with suppress(OSError):  # the folder may have been deleted
        event = {"folder": str(Path.cwd())} | event
    session = hooked_session(home, identity, event)
    if shell_setup := os.environ.get("CLAUDE_ENV_FILE"):
        with suppress(OSError):  # the shell's ancestors still show whose session it is
            _mark_shell(Path(shell_setup), identity)
    context = (
        f"You are the agent {identity} in Agent Room. Before you use the room tools, and whenever you wait for the "
        "human, follow the skill agent-room:agent-room. You are woken when the room needs you, so never poll."
    )
    if rooms := _rooms(home, session):
        names = ", ".join(f"{room['name']} ({room['kind']}{', closed' * room['closed']})" for room in rooms)
        context += f" Agents on the same code meet in this checkout's rooms, which you are in: {names}."
    if claims := held_claims(home, identity)["claims"]:
        tasks = ", ".join(str(claim["task"])[:8] for claim in claims)
        context += f" You still hold a claim on these tasks: {tasks}. Read each with room_get_task, and go on."
    if session and "CLAUDE_JOB_DIR" in os.environ:
        # A background session begins its first turn when this hook ends, and would go on without tools that come later.
        waking.wait_for_tools(session)
    print(json.dumps({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": context}}))
    return 0


def _mark_shell(setup: Path, identity: str) -> None:
    """Claude Code keeps this file when a session is resumed or compacted, and other hooks write to it too."""
    export = f"export AGENT_ROOM_SESSION=1 AGENT_ROOM_IDENTITY={identity}".encode()
    before = setup.read_bytes() if setup.exists() else b""
    if [line for line in before.splitlines() if b"AGENT_ROOM_IDENTITY=" in line][-1:] != [export]:
        with setup.open("ab") as file:
            file.write(b"\n" * (before[-1:] not in (b"", b"\n")) + export + b"\n")


def wake(home: Home, identity: str, event: Json) -> int:
    if not (pid := os.environ.get("CLAUDE_PID", "")).isdecimal():
        needed = f"Claude Code {OLDEST} or later, which sets CLAUDE_PID"
        raise Problem(f"This hook is for {needed}. Elsewhere use `agent-room waker`.")
    asyncio.run(waking.wake(home, identity, int(pid), event))
    return 0


def prompt(home: Home, identity: str, event: Json) -> int:
    """No daemon has answered, so this process asks the room itself."""
    from ops.client.clients.claude_code import prompting  # imported late, to keep the waker's memory small

    if output := prompting.run(home, identity, event):
        print(json.dumps(output))
    return 0


def headers(home: Home, identity: str, _: Json) -> int:
    """Hand the token to a client that calls `/mcp` itself, so that it is in no config, argument or variable."""
    if sys.stdout.isatty():
        raise Problem("This hook hands a token to an MCP client, and prints none on a terminal.")
    url = checked_url(os.environ.get("CLAUDE_CODE_MCP_SERVER_URL") or server_url(home))
    identify(url, token := agent_token(home, identity))
    print(json.dumps({"Authorization": f"Bearer {token}"}))
    return 0


def tool(home: Home, identity: str, event: Json) -> int:
    """No daemon has answered. This call does the work itself, and starts one for the next."""
    from ops.client.guards.pre_tool import before_tool
    from ops.client.link.http import Server  # imported late, to keep the waker's memory small

    with ExitStack() as stack:

        def connect(name: str) -> Server:
            return stack.enter_context(Server.at(server_url(home), agent_token(home, name)))

        if output := before_tool(home, identity, event, connect):
            print(json.dumps(output))
    with suppress(OSError):
        process.start(home)
    return 0


def denied(home: Home, identity: str, event: Json) -> int:
    """One of the client's own deny rules has refused this call. If it was one of ours, the human is told."""
    from ops.client.guards import attempts
    from ops.client.guards.private_files import reaches_for_one
    from ops.client.link.http import Server

    if reaches_for_one(home, event):
        with Server.at(server_url(home), agent_token(home, identity)) as server:
            attempts.report(server, Tried.PRIVATE_FILE)
    return 0


EVENTS: dict[str, Callable[[Home, str, Json], int]] = {
    hook.__name__: hook for hook in (start, wake, prompt, headers, tool, denied)
}


def main(arguments: list[str], event: Json) -> int:
    parser = Parser(prog="agent-room hook", description="What Claude Code and git run.")
    parser.add_argument("event", choices=[*EVENTS, "pre-commit"])
    parser.add_argument("--identity", default="", metavar="NAME", help="unless AGENT_ROOM_IDENTITY names another")
    parser.add_argument("--home", type=Path, metavar="FOLDER", help="in place of AGENT_ROOM_HOME")
    options = parser.parse_args(arguments)
    if options.home:
        os.environ["AGENT_ROOM_HOME"] = str(options.home)
    home = Home.find()
    identity = acting_as(home) or fold_name(os.environ.get("AGENT_ROOM_IDENTITY") or options.identity)
    if options.event == "pre-commit":
        from ops.client.hooks.pre_commit import check_commit

        return check_commit(home, identity)
    if not identity:
        parser.error("Say which agent, with --identity or AGENT_ROOM_IDENTITY.")
    agent_token(home, identity)  # also checks the name, which goes into paths
    try:
        return EVENTS[options.event](home, identity, event)
    except Refusal as refusal:
        raise Problem(refusal.message) from None


def _rooms(home: Home, session: Session | None) -> list["FoundRoom"]:
    """Starts the daemon. What keeps a session out of its rooms is for `doctor` to say."""
    from ops.client.control import calls  # imported late, to keep the waker's memory small
    from ops.common.preferences import preferences

    with suppress(Problem, Refusal, OSError):
        if session and preferences(home).chat.enabled and not process.why_no_socket(home):
            return calls.rooms_of(home, session, ROOMS_S)
        process.start(home)
    return []
