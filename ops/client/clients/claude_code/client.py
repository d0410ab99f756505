"""Launching Claude Code with the room's plugin."""

import json
import os
from collections.abc import Callable
from pathlib import Path

from ops.client.clients.claude_code.installing import PluginInstaller
from ops.client.clients.claude_code.modes import STREAMING, reads_a_stream
from ops.client.clients.claude_code.plugin import PLUGIN, write_plugin
from ops.client.clients.claude_code.version import UPDATE, why_too_old
from ops.client.clients.program import SERVER
from ops.client.clients.protocol import CodingClient, Sensor, become, find_command
from ops.client.guards.private_files import deny_rules
from ops.common.home import Home, write_private
from ops.common.problem import Problem
from ops.common.sessions import Session

PACKAGE = "@anthropic-ai/claude-code"
DROP_THE_TOOLS = ("--strict-mcp-config", "--bare", "--safe-mode")
# A woken session that had to ask before each call to the room would stall again at once.
ALLOWED = f"mcp__plugin_{PLUGIN}_{SERVER},Skill({PLUGIN}:agent-room),Skill({PLUGIN}:mediator)"


class ClaudeCode(PluginInstaller):
    name = "claude-code"
    title = "Claude Code"
    command: str | None = "claude"
    variables: tuple[str, ...] = ("CLAUDECODE", "CLAUDE_PID", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_ENV_FILE", STREAMING)

    def check_launch(self, arguments: list[str]) -> None:
        find_command("claude", PACKAGE)
        if refused := [option for option in arguments if option in DROP_THE_TOOLS]:
            raise Problem(f"{refused[0]} would drop the room's tools. Leave it out.")
        if why := why_too_old():
            raise Problem(f"Not started: {why}. Run: {UPDATE}")

    def launch(self, home: Home, session: Session, arguments: list[str], environment: dict[str, str]) -> int:
        claude = find_command("claude", PACKAGE)
        write_plugin(plugin := home.state / "plugins" / session.identity, home, session.identity)
        denied = [f"--disallowedTools={rule}" for rule in deny_rules(home)]
        command = [claude, f"--plugin-dir={plugin}", f"--allowedTools={ALLOWED}", *denied]
        command += [f"--settings={_write_settings(home, session.identity)}", *arguments]
        if reads_a_stream(arguments):
            environment |= {STREAMING: str(os.getpid())}
        return become(command, environment)

    def sensor(self, warn: Callable[[str], None]) -> Sensor:
        from ops.client.clients.claude_code.sensing import ClaudeSessions  # only the sensor needs its imports

        return ClaudeSessions(warn)


CLIENT: CodingClient = ClaudeCode()


def _write_settings(home: Home, identity: str) -> Path:
    """A session that moves to the background keeps `--settings`, but neither our other rules nor our variables.

    The rules are passed as flags too, since a `--settings` of the user's own takes the place of this one.
    """
    settings = {
        "permissions": {"allow": ALLOWED.split(","), "deny": deny_rules(home)},
        "env": {"AGENT_ROOM_SESSION": "1", "AGENT_ROOM_IDENTITY": identity},
    }
    write_private(file := home.state / "plugins" / f"{identity}.settings.json", json.dumps(settings, indent=2))
    return file
