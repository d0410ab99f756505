"""`agent-room session`: start a coding client as one of the room's agents, with nothing installed."""

import os
import shutil
import subprocess
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path

from ops.client.credentials import agent_token, token_file
from ops.client.daemon import control
from ops.client.doctor import ping
from ops.client.home import Home
from ops.client.hooks import STREAMING, reads_a_stream
from ops.client.plugin import PLUGIN, SERVER, write_plugin
from ops.client.preferences import preferences
from ops.client.private_files import deny_rules
from ops.client.problem import Problem
from ops.client.sessions import Session, live_sessions


class Client(StrEnum):
    CLAUDE = "claude"
    CODEX = "codex"


PACKAGES = {Client.CLAUDE: "@anthropic-ai/claude-code", Client.CODEX: "@openai/codex"}
# A woken session that had to ask before each room call would stall just as it did before.
ALLOWED = f"mcp__plugin_{PLUGIN}_{SERVER},Skill({PLUGIN}:agent-room),Skill({PLUGIN}:mediator)"


def launch(home: Home, name: str, client: Client, arguments: list[str], warn: Callable[[str], None]) -> int:
    identity = token_file(home, name).name
    if not (program := shutil.which(client)):
        raise Problem(f"`{client}` is not on PATH. Install it: npm install --global {PACKAGES[client]}")
    if "--strict-mcp-config" in arguments:
        raise Problem("--strict-mcp-config would drop the room's tools. Leave it out.")
    for warning in _check(home, identity):
        warn(warning)
    session = Session.enter(home, identity, os.getpid())
    if client is Client.CODEX:
        session.codex_mark.touch()
    try:
        session.work_in(Path.cwd())
        control.start(home)
    except OSError as error:  # the session matters more than its rooms and its place on the map
        warn(f"The daemon did not start, so this session may be missing from its rooms and the map: {error}")
    environment = os.environ | {"AGENT_ROOM_SESSION": "1", "AGENT_ROOM_IDENTITY": identity}
    if client is Client.CLAUDE:
        return _run_claude(home, identity, program, arguments, environment)
    from ops.client import codex  # every command loads this module, and only this case needs that one

    return codex.run(home, identity, program, arguments, environment)


def _check(home: Home, identity: str) -> list[str]:
    """A client that cannot reach its MCP server at launch goes without the tools for good, so that is an error."""
    agent_token(home, identity)
    token, circle, waker = ping(home, identity)
    if not token.ok:
        raise Problem(f"Not started: {token.says}. To mend that, {token.fix}")
    warnings = [] if circle.ok else [f"{identity}: {circle.says}. To mend that: {circle.fix}"]
    if waker.ok or any(session.identity == identity for session in live_sessions(home)):
        warnings.append(f"{identity} is already in use. Both sessions will be woken, and they share its claims.")
    if home.off_file.exists():
        warnings.append(f"This session will not be woken while {home.off_file} exists.")
    try:
        if preferences(home).chat and (trouble := control.why_no_socket(home)):
            warnings.append(trouble)
    except Problem as problem:
        warnings.append(str(problem))
    return warnings


def _run_claude(home: Home, identity: str, program: str, arguments: list[str], environment: dict[str, str]) -> int:
    write_plugin(folder := home.state / "plugins" / identity, home, identity)
    denied = [f"--disallowedTools={rule}" for rule in deny_rules(home)]
    command = [program, f"--plugin-dir={folder}", f"--allowedTools={ALLOWED}", *denied, *arguments]
    if reads_a_stream(arguments):
        environment |= {STREAMING: str(os.getpid())}
    if os.name == "posix":  # on Windows, exec would hand the console back to the shell
        os.execve(program, command, environment)
    return subprocess.call(command, env=environment)
