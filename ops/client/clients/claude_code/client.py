"""Launching, waking and sensing Claude Code."""

import os
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise

import psutil
from filelock import FileLock, Timeout

from ops.client.clients.claude_code.installing import PluginInstaller
from ops.client.clients.claude_code.plugin import PLUGIN, write_plugin
from ops.client.clients.program import SERVER
from ops.client.clients.protocol import CodingClient, Sensor, find_command
from ops.client.clients.transcripts import TokenCount
from ops.client.guards.private_files import deny_rules
from ops.client.wake.announced import AlreadyTold
from ops.client.wake.waker import next_wake, wake_now
from ops.common.home import Home
from ops.common.patience import within
from ops.common.problem import Problem
from ops.common.sessions import Session, tools_mark

PACKAGE = "@anthropic-ai/claude-code"
TOOLS_S = 10  # how long a wake waits for a bridge that is starting
STREAMING = "AGENT_ROOM_STREAMING_PID"  # the launcher sets it for a process that is not interactive, but can be woken
# A woken session that had to ask before each call to the room would stall again at once.
ALLOWED = f"mcp__plugin_{PLUGIN}_{SERVER},Skill({PLUGIN}:agent-room),Skill({PLUGIN}:mediator)"


class ClaudeCode(PluginInstaller):
    name = "claude-code"
    title = "Claude Code"
    command: str | None = "claude"
    variables: tuple[str, ...] = ("CLAUDECODE", "CLAUDE_PID", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_ENV_FILE", STREAMING)

    def check_launch(self, arguments: list[str]) -> None:
        find_command("claude", PACKAGE)
        if "--strict-mcp-config" in arguments:
            raise Problem("--strict-mcp-config would drop the room's tools. Leave it out.")

    def launch(self, home: Home, session: Session, arguments: list[str], environment: dict[str, str]) -> int:
        """The plugin's hooks call `wake`."""
        claude = find_command("claude", PACKAGE)
        write_plugin(plugin := home.state / "plugins" / session.identity, home, session.identity)
        denied = [f"--disallowedTools={rule}" for rule in deny_rules(home)]
        command = [claude, f"--plugin-dir={plugin}", f"--allowedTools={ALLOWED}", *denied, *arguments]
        if _reads_a_stream(arguments):
            environment |= {STREAMING: str(os.getpid())}
        if os.name == "posix":  # on Windows, exec would hand the console back to the shell
            os.execve(claude, command, environment)
        return subprocess.call(command, env=environment)

    async def wake(self, home: Home, identity: str, pid: int) -> None:
        """Every turn starts a hook that calls this. The first one waits, and the others return at once."""
        if _can_be_woken(pid):
            session = Session.enter(home, identity, pid)
            with suppress(Timeout), FileLock(session.folder / "waker.lock", blocking=False):
                within(TOOLS_S, lambda: _has_its_tools(home, pid))
                told = AlreadyTold(session.folder / "announced")
                await next_wake(home, identity, told, wanted=session.is_alive, then=wake_now)

    def sensor(self, tokens: TokenCount, warn: Callable[[str], None]) -> Sensor:
        from ops.client.clients.claude_code.sensing import ClaudeSessions  # a waker does without its imports

        return ClaudeSessions(tokens, warn)


CLIENT: CodingClient = ClaudeCode()


def _has_its_tools(home: Home, pid: int) -> bool:
    """A turn that began before the bridge had listed the tools would run without them, and the wake would be lost."""
    with suppress(psutil.Error):
        client = psutil.Process(pid)
        is_starting = "CLAUDE_CODE_ENTRYPOINT" in os.environ and time.time() - client.create_time() < TOOLS_S
        bridges = [child for child in client.children() if {"bridge", "--identity"} <= {*child.cmdline()}]
        if not bridges:  # Claude Code runs its first hooks before it starts the bridge
            return not is_starting
        return any(tools_mark(home, bridge.pid).exists() for bridge in bridges)
    return False  # a child ended while it was read


def _can_be_woken(pid: int) -> bool:
    """A one-shot run waits for its hooks, so a waker would hang it."""
    if os.environ.get(STREAMING) == str(pid):
        return True
    try:
        arguments = psutil.Process(pid).cmdline()
    except psutil.Error:
        return False
    # One that another session started may have inherited that session's entry point.
    one_shot = bool({"-p", "--print"} & set(arguments)) and not _reads_a_stream(arguments)
    return not (one_shot or os.environ.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk"))


def _reads_a_stream(arguments: list[str]) -> bool:
    pairs = map("=".join, pairwise(arguments))
    return "--input-format=stream-json" in {*arguments, *pairs}
