"""What the room needs from a coding client. A new client is one module here that defines `CLIENT`."""

import os
import signal
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from bus.wire import Json
from ops.client.clients.transcripts import Spent
from ops.common.credentials import agent_token
from ops.common.home import Home
from ops.common.platforms import find_program
from ops.common.problem import Problem
from ops.common.sessions import Session

if TYPE_CHECKING:  # a waker loads this module, and does without pydantic
    from bus.contract.fleet import SessionState


@dataclass(frozen=True, slots=True)
class Edit:
    changed: bool  # or would be, in a dry run
    file: Path
    backup: Path | None = None
    steps: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Sighting:
    pid: int
    client: str
    state: "SessionState"
    folder: Path | None
    since: datetime | None  # if the client noted when the state began
    transcripts: tuple[Path, ...] = ()  # files, or folders of them


class Sensor(Protocol):
    def look(self, now: datetime, entered: list[Session]) -> list[Sighting]:
        """The client's live sessions. `entered` are those, of any client, that run as one of this home's agents."""

    def spent(self, record: Json) -> Spent | None:
        """The tokens in one line of a transcript, if it has any."""


class CodingClient(Protocol):
    name: str  # for `install`, and on the map
    title: str  # for messages
    command: str | None  # the program that `agent-room session` starts, if it can start this client
    variables: tuple[str, ...]  # that it sets for the commands that it runs. It always sets the first

    def is_present(self) -> bool:
        """Whether the user seems to have this program."""

    def install(self, home: Home, identity: str, dry_run: bool) -> Edit: ...

    def uninstall(self, home: Home, dry_run: bool) -> Edit: ...

    def check(self, home: Home) -> str | None:
        """The identity that it runs as, or None if the room is not installed in it. A fault raises a `Problem`."""

    def check_launch(self, arguments: list[str]) -> None:
        """Raises a `Problem` if it cannot be started with these arguments. The room is asked only afterwards."""

    def launch(self, home: Home, session: Session, arguments: list[str], environment: dict[str, str]) -> int:
        """Run it as the session's agent, with a waker if it can be woken. Returns its exit code."""

    def sensor(self, warn: Callable[[str], None]) -> Sensor | None:
        """What finds its sessions for the map, if they can be found."""


class BrokenInstall(Problem):
    """A fault that installing again repairs."""

    def __init__(self, fault: str, identity: str) -> None:
        super().__init__(fault)
        self.identity = identity


def client_folder(variable: str, usual: Path) -> Path:
    """A client's folder, which a variable may have moved."""
    return Path(moved).expanduser().absolute() if (moved := os.environ.get(variable, "").strip()) else usual


def find_command(command: str, package: str) -> str:
    if not (path := find_program(command)):
        raise Problem(f"`{command}` is not on PATH. Install it: npm install --global {package}")
    return path


def become(command: list[str], environment: dict[str, str]) -> int:
    """Run a client in place of this process. Only on Windows does this return, with the client's exit code."""
    if os.name == "posix":  # on Windows, exec would hand the console back to the shell
        os.execve(command[0], command, environment)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the console sends Ctrl-C to the client as well
    return subprocess.call(command, env=environment)


def require_program(command: str, identity: str) -> None:
    if not find_program(command):
        raise BrokenInstall(f"it starts {command}, which is not there", identity)


def require_token(home: Home, identity: str) -> None:
    try:
        agent_token(home, identity)
    except Problem:
        raise BrokenInstall(f"it runs as {identity}, who has no token in {home.tokens}", "NAME") from None
