"""The base of clients that get one entry in their config file. The entry starts `bridge`, so it holds no token."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tomlkit.exceptions import TOMLKitError

from bus.wire import Json
from ops.client.clients.program import program
from ops.client.clients.protocol import BrokenInstall, Edit, Sensor, require_program, require_token
from ops.client.config_files import jsonc, toml
from ops.client.config_files.files import ConfigFile
from ops.common.config import checked_url, server_url
from ops.common.home import Home
from ops.common.problem import Problem
from ops.common.sessions import Session

ENTRY = "agent-room"
# Clients pass few variables on to a server.
CARRIED = ("AGENT_ROOM_HOME", "AGENT_ROOM_URL", "XDG_CONFIG_HOME", "XDG_STATE_HOME")


class Bridged(ABC):
    """A subclass that can also be launched or sensed overrides those methods."""

    name: str
    title: str
    command: str | None = None
    variables: tuple[str, ...] = ()
    servers = "mcpServers"  # the name of the file's table of MCP servers

    @property
    @abstractmethod
    def path(self) -> Path:
        """Its config file."""

    def check_launch(self, arguments: list[str]) -> None:
        raise self._not_launched()

    def launch(self, home: Home, session: Session, arguments: list[str], environment: dict[str, str]) -> int:
        raise self._not_launched()

    def sensor(self, warn: Callable[[str], None]) -> Sensor | None:
        return None

    def is_present(self) -> bool:
        return self.path.parent.is_dir()

    def install(self, home: Home, identity: str, dry_run: bool) -> Edit:
        file = ConfigFile.read(self.path)
        old = file.table(self.servers).get(ENTRY)
        if old is not None and not _identity(old):
            raise Problem(f"{self.path} has another server named {ENTRY}, so it was left alone. Rename or remove that.")
        if (new := _entry(home, identity, old or {})) == old:
            return Edit(False, self.path)
        return self._save(file, new, f"set {self.servers}.{ENTRY} to run {program()} {' '.join(new['args'])}", dry_run)

    def uninstall(self, home: Home, dry_run: bool) -> Edit:
        file = ConfigFile.read(self.path)
        if not _identity(file.table(self.servers).get(ENTRY)):
            return Edit(False, self.path)
        return self._save(file, None, f"remove {self.servers}.{ENTRY}", dry_run)

    def check(self, home: Home) -> str | None:
        if not self.path.is_file() or ENTRY.encode() not in self.path.read_bytes():
            return None  # whatever else is wrong with the file is not the room's concern
        entry = ConfigFile.read(self.path).table(self.servers).get(ENTRY, {})
        if not (identity := _identity(entry)):
            return None
        require_program(entry["command"], identity)
        require_this_room(home, entry.get("env", {}), identity)
        require_token(home, identity)
        return identity

    def _not_launched(self) -> Problem:
        return Problem(f"The room cannot start {self.title}. Start it yourself, after: agent-room install {self.name}")

    def _save(self, file: ConfigFile, entry: Json | None, step: str, dry_run: bool) -> Edit:
        if (text := self._edited(file, entry)) is None:
            raise Problem(f"{self.path} is laid out in a way that cannot be edited safely. Edit it yourself: {step}.")
        if dry_run:
            return Edit(True, self.path, steps=[step])
        backup = file.back_up()
        file.replace(text)
        return Edit(True, self.path, backup, [step])

    def _edited(self, file: ConfigFile, entry: Json | None) -> str | None:
        """The new text, if parsing it again shows that it differs in the entry alone."""
        others = {name: server for name, server in file.table(self.servers).items() if name != ENTRY}
        wanted = file.settings() | {self.servers: others | ({ENTRY: entry} if entry else {})}
        syntax, place = toml if file.is_toml else jsonc, (self.servers, ENTRY)
        with suppress(Problem, TOMLKitError):
            text: str = syntax.put(file.text, place, entry) if entry else syntax.remove(file.text, place)
            if {self.servers: {}} | replace(file, text=text).settings() == wanted:
                return text
        return None


def bridge_entry(home: Home, identity: str) -> Json:
    """The usual entry of `mcpServers`."""
    return _entry(home, identity, {})


def _entry(home: Home, identity: str, old: Json) -> Json:
    """What the user added to an earlier entry, such as a timeout, stays."""
    env = {name: value for name, value in old.get("env", {}).items() if name not in CARRIED} | carried(home)
    entry = old | {"command": program(), "args": ["bridge", "--identity", identity], "env": env}
    return {name: value for name, value in entry.items() if name != "env" or env}


def carried(home: Home) -> dict[str, str]:
    names = ("AGENT_ROOM_URL",) if home.is_named else CARRIED
    return home.variable | {name: value for name in names if (value := os.environ.get(name, "").strip())}


def require_this_room(home: Home, env: Json, identity: str) -> None:
    """`env` has the variables that were carried into an install."""
    if (used := env.get("AGENT_ROOM_HOME")) != home.variable.get("AGENT_ROOM_HOME") and used != str(home.config):
        raise BrokenInstall(f"it takes its token from {used or 'the usual folder'}, not from {home.config}", identity)
    if (url := env.get("AGENT_ROOM_URL")) and checked_url(url) != server_url(home):
        raise BrokenInstall(f"it calls {url}, but the room is at {server_url(home)}", identity)


def _identity(entry: object) -> str | None:
    """None for an entry that the installer did not write."""
    match entry:
        case {"command": str(), "args": ["bridge", "--identity", str(identity)], **rest}:
            return identity if isinstance(rest.get("env", {}), dict) else None
    return None
