"""The Claude Code plugin that makes a session an agent of the room: MCP server, hooks and skills."""

import json
from importlib.metadata import version
from pathlib import Path

from bus.wire import Json
from ops.client.clients.program import SERVER, SKILLS, home_option, program
from ops.client.clients.protocol import client_folder
from ops.common.home import APP, Home, write_private

PLUGIN = "agent-room"
WAITING_S = 365 * 24 * 3600  # without a timeout of its own, a hook is killed after ten minutes


def claude_folder() -> Path:
    return client_folder("CLAUDE_CONFIG_DIR", Path.home() / ".claude")


def write_plugin(target: Path, home: Home, identity: str) -> None:
    for name, text in plugin_files(home, identity).items():
        write_private(target / name, text)


def plugin_files(home: Home, identity: str) -> dict[str, str]:
    whose = ["--identity", identity, *home_option(home)]
    documents = {
        ".claude-plugin/plugin.json": {
            "name": PLUGIN,
            "version": version(APP),
            "description": "Ask, take approved tasks and deliver evidence in Agent Room; sleep until it needs you.",
            "author": {"name": "Agent Room"},
        },
        ".mcp.json": {"mcpServers": {SERVER: _server(home, identity)}},
        "hooks/hooks.json": {"hooks": _hooks(whose)},
    }
    skills = {f"skills/{skill.stem}/SKILL.md": skill.read_text(encoding="utf-8") for skill in SKILLS.glob("*.md")}
    return {name: json.dumps(document, indent=2) + "\n" for name, document in documents.items()} | skills


def _server(home: Home, identity: str) -> Json:
    """The hooks announce the session, so the bridge is told that there is one. Claude Code fills in the `${...}`."""
    env = {"AGENT_ROOM_SESSION": "1", "AGENT_ROOM_IDENTITY": f"${{AGENT_ROOM_IDENTITY:-{identity}}}"} | home.variable
    return {"command": program(), "args": ["bridge", "--identity", identity], "env": env, "alwaysLoad": True}


def _hooks(whose: list[str]) -> Json:
    def hook(event: str, timeout_s: int) -> Json:
        return {"type": "command", "command": program(), "args": ["hook", event, *whose], "timeout": timeout_s}

    waking = {"asyncRewake": True, "rewakeMessage": "Agent room:", "rewakeSummary": "Agent room"}
    waker = hook("wake", WAITING_S) | waking
    return {
        "SessionStart": [{"hooks": [hook("start", 20), waker]}],
        "PreToolUse": [{"hooks": [hook("tool", 10)]}],
        "PermissionRequest": [{"hooks": [hook("prompt", WAITING_S)]}],
        "PostToolBatch": [{"hooks": [hook("denied", 10)]}],
        "Stop": [{"hooks": [waker]}],
        "StopFailure": [{"hooks": [waker]}],
    }
