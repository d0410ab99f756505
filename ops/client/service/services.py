"""A home's two services: the room, on the machine that has it, and the daemon."""

import hashlib
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ops.client.control import process
from ops.client.saved_start import PYTHON, SavedStart
from ops.client.service.launchd import Launchd
from ops.client.service.manager import ServiceManager
from ops.client.service.scheduler import TaskScheduler
from ops.client.service.systemd import Systemd
from ops.common.home import APP, Home
from ops.common.problem import Problem

ServicePart = Literal["room", "daemon"]
PARTS: dict[ServicePart, list[str]] = {"room": ["ops", "up"], "daemon": ["ops.client.daemon", "--service"]}
# The shell's variables that a service needs too. A GitHub token is not among them, since it is never stored.
NOTED = re.compile(
    r"HOME|USER|LOGNAME|PATH|LANG|LC_\w+|XDG_(CONFIG|DATA|STATE)_HOME|AGENT_ROOM_(?!IDENTITY$|SESSION$)\w+"
    r"|(?i:(HTTPS?|ALL|NO)_PROXY)|SSL_CERT_(FILE|DIR)|CLAUDE_CONFIG_DIR|CODEX_HOME|GH_CONFIG_DIR"
)


@dataclass(frozen=True, slots=True)
class UserService:
    home: Home
    manager: ServiceManager
    part: ServicePart

    @property
    def name(self) -> str:
        """Each home that AGENT_ROOM_HOME names has services of its own."""
        name = APP if self.part == "room" else f"{APP}-daemon"
        digest = hashlib.sha256(os.fsencode(self.home.config)).hexdigest()[:8]
        return f"{name}-{digest}" if self.home.is_named else name

    @property
    def file(self) -> Path:
        return self.manager.file(self.name)

    @property
    def log(self) -> str:
        """A file, or the command that shows the log."""
        if self.manager.keeps_logs:
            return f"journalctl --user -u {self.name}"
        return str(self.home.state / f"{self.part}-service.log")

    def write(self, options: list[str]) -> None:
        variables = {name: value for name, value in os.environ.items() if NOTED.fullmatch(name)}
        variables |= {"AGENT_ROOM_HOME": ""} | self.home.variable  # the manager's own environment may name another
        command, log = [*PYTHON, *PARTS[self.part], *options], None if self.manager.keeps_logs else self.log
        starting = SavedStart(command, str(self.home.config), variables, log=log).save(self._saved_start)
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self.file.write_bytes(self.manager.definition(self.name, starting))
        self.file.chmod(0o644)  # launchd refuses a file that others may write

    def install(self, options: list[str]) -> None:
        """If the manager does not take it, no file stays."""
        if self.part == "daemon":
            process.stop(self.home)
        self.write(options)
        try:
            self.manager.start(self.name)
        except Problem:
            self._remove_files()
            raise

    def uninstall(self) -> None:
        self.manager.stop(self.name)
        if self.part == "daemon":  # Windows ends only the process that started it
            process.stop(self.home)
        self._remove_files()

    def _remove_files(self) -> None:
        self.file.unlink(missing_ok=True)
        self._saved_start.unlink(missing_ok=True)

    @property
    def _saved_start(self) -> Path:
        return self.home.starts / f"{self.part}.json"


def manager_here(home: Home) -> ServiceManager:
    managers: dict[str, ServiceManager] = {"darwin": Launchd(), "win32": TaskScheduler(home.starts)}
    return managers.get(sys.platform, Systemd())


def installed_services(home: Home) -> list[UserService]:
    return [each for part in PARTS if (each := UserService(home, manager_here(home), part)).file.exists()]
