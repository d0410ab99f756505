"""Launching OpenCode with the room's plugin, and installing that plugin."""

import json
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path

from bus.wire import Json
from ops.client.clients.bridged import carried, require_this_room
from ops.client.clients.protocol import (
    BrokenInstall,
    CodingClient,
    Edit,
    Sensor,
    become,
    client_folder,
    find_command,
    require_program,
    require_token,
)
from ops.client.clients.transcripts import parsed
from ops.client.config_files import jsonc
from ops.client.config_files.files import ConfigFile
from ops.common.home import Home
from ops.common.problem import Problem
from ops.common.sessions import Session

PACKAGE = "opencode-ai"
PLUGIN = Path(__file__).with_name("plugin.js")
INSTALLED = re.compile(r"^const INSTALLED = (.*);$", re.MULTILINE)
SETTINGS = "OPENCODE_CONFIG_CONTENT"
LAUNCHED = "AGENT_ROOM_COMPANION"  # `plugin.js` prefers this to what was installed


class OpenCode:
    name = "opencode"
    title = "OpenCode"
    command: str | None = "opencode"
    variables: tuple[str, ...] = ("OPENCODE", "OPENCODE_PID", LAUNCHED)

    @property
    def path(self) -> Path:
        """OpenCode loads every file in this folder, so none of the user's settings has to change."""
        return client_folder("XDG_CONFIG_HOME", Path.home() / ".config") / "opencode" / "plugins" / "agent-room.js"

    def is_present(self) -> bool:
        return self.path.parents[1].is_dir()

    def install(self, home: Home, identity: str, dry_run: bool) -> Edit:
        file, text = ConfigFile.read(self.path), _plugin_text(_companion(home, identity))
        if file.text == text:
            return Edit(False, self.path)
        if file.text and not _installed(file):
            raise Problem(f"{self.path} is another plugin, so it was left alone. Rename or remove that.")
        if not dry_run:
            file.replace(text)
        return Edit(True, self.path, steps=[f"write the plugin, which runs as {identity}"])

    def uninstall(self, home: Home, dry_run: bool) -> Edit:
        if not _installed(ConfigFile.read(self.path)):
            return Edit(False, self.path)
        if not dry_run:
            self.path.unlink()
        return Edit(True, self.path, steps=["remove the plugin"])

    def check(self, home: Home) -> str | None:
        if not (companion := _installed(file := ConfigFile.read(self.path))):
            return None
        identity: str = companion["identity"]
        require_program(companion["command"][0], identity)
        require_this_room(home, companion["env"], identity)
        if file.text != _plugin_text(companion):
            raise BrokenInstall("its plugin was edited, or is out of date", identity)
        require_token(home, identity)
        return identity

    def check_launch(self, arguments: list[str]) -> None:
        find_command("opencode", PACKAGE)
        _own_settings()
        if "--pure" in arguments or os.environ.get("OPENCODE_PURE", "").lower() in ("1", "true"):
            raise Problem("With --pure or OPENCODE_PURE, OpenCode would not load the room's plugin. Leave that out.")
        if any(each.partition("=")[0] == "--attach" for each in arguments) or arguments[:1] == ["attach"]:
            raise Problem("An attached OpenCode works in its server's process, which is not this agent's session.")

    def launch(self, home: Home, session: Session, arguments: list[str], environment: dict[str, str]) -> int:
        settings = _own_settings()
        settings["plugin"] = [*settings.get("plugin", []), PLUGIN.as_uri()]
        added = {SETTINGS: json.dumps(settings), LAUNCHED: json.dumps(_companion(home, session.identity))}
        return become([find_command("opencode", PACKAGE), *arguments], environment | added)

    def sensor(self, warn: Callable[[str], None]) -> Sensor:
        from ops.client.clients.opencode.sensing import OpenCodeSessions  # only the sensor needs its imports

        return OpenCodeSessions()


CLIENT: CodingClient = OpenCode()


def _companion(home: Home, identity: str) -> Json:
    """How the plugin starts it. `-P` keeps Python from importing the project's own folders in place of ours."""
    command = [sys.executable, "-P", "-m", f"{__package__}.companion"]
    return {"command": command, "identity": identity, "env": carried(home)}


def _plugin_text(companion: Json) -> str:
    return INSTALLED.sub(lambda _: f"const INSTALLED = {json.dumps(companion)};", PLUGIN.read_text(encoding="utf-8"))


def _installed(file: ConfigFile) -> Json | None:
    """None for a file that the installer did not write."""
    companion = parsed(found[1].encode()) if (found := INSTALLED.search(file.text)) else {}
    match companion:
        case {"command": [str(), *_], "identity": str(), "env": dict()}:
            return companion
    return None


def _own_settings() -> Json:
    try:
        settings = jsonc.loads(os.environ.get(SETTINGS, "").strip() or "{}")
    except ValueError:
        settings = None
    if not isinstance(settings, dict) or not isinstance(settings.get("plugin", []), list):
        raise Problem(f"{SETTINGS} must be a JSON object, and its `plugin` a list. Correct it, or unset it.")
    return settings
