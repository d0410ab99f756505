"""Where this machine keeps its config, tokens and data."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import platformdirs

from bus.system import files
from ops.common.problem import Problem

APP = "agent-room"
ROOT_DATA = Path("/var/lib/agent-room")  # where a system's services keep their data


@dataclass(frozen=True)
class Home:
    config: Path
    data: Path
    state: Path

    @classmethod
    def at(cls, folder: Path) -> Self:
        return cls(config=folder, data=folder / "data", state=folder / "state")

    @classmethod
    def find(cls) -> Self:
        """`AGENT_ROOM_HOME` if it is set, else the platform's usual folders."""
        if folder := os.environ.get("AGENT_ROOM_HOME", "").strip():
            return cls.at(Path(folder).expanduser().absolute())
        dirs = platformdirs.PlatformDirs(APP, appauthor=False)
        as_root = sys.platform == "linux" and os.geteuid() == 0
        return cls(dirs.user_config_path, ROOT_DATA if as_root else dirs.user_data_path / "data", dirs.user_state_path)

    @property
    def is_named(self) -> bool:
        """Whether `AGENT_ROOM_HOME` named it."""
        return self == self.at(self.config)

    @property
    def variable(self) -> dict[str, str]:
        """What leads another process here. The user may have given a relative path."""
        return {"AGENT_ROOM_HOME": str(self.config)} if self.is_named else {}

    @property
    def config_file(self) -> Path:
        return self.config / "config.toml"

    @property
    def url_file(self) -> Path:
        """The address of the server that this machine last signed in to."""
        return self.config / "server-url"

    @property
    def certificate_file(self) -> Path:
        """That server's own certificate, if it has one."""
        return self.config / "server-certificate.pem"

    @property
    def login_file(self) -> Path:
        """The signed-in human's token."""
        return self.config / "login"

    @property
    def sensor_file(self) -> Path:
        """The token with which this machine reports its sessions."""
        return self.config / "sensor-token"

    @property
    def human_file(self) -> Path:
        """The id of the human whom this machine has accepted, and who may decide its prompts."""
        return self.config / "accepted-human"

    @property
    def tokens(self) -> Path:
        """One file per agent, named after it, that holds its token."""
        return self.config / "tokens"

    @property
    def handover(self) -> Path:
        """Tokens that were made here for other humans."""
        return self.config / "handover"

    @property
    def unfinished(self) -> Path:
        """A key for each command that was interrupted while it got a token."""
        return self.config / "unfinished"

    @property
    def checkers(self) -> Path:
        """One file per repository that this machine checks, with its token."""
        return self.config / "checkers"

    @property
    def clones(self) -> Path:
        """Where each of those is checked."""
        return self.state / "clones"

    @property
    def starts(self) -> Path:
        """What the services and the teams' windows run, and which teams the human has agreed to start."""
        return self.config / "starts"

    @property
    def secrets(self) -> list[Path]:
        """All in the config folder that holds a token, can get one, or says who decides prompts."""
        folders = [self.tokens, self.checkers, self.handover, self.unfinished, self.starts]
        return [self.login_file, self.sensor_file, self.human_file, *folders]

    @property
    def off_file(self) -> Path:
        """While it exists, no session on this machine is woken."""
        return self.tokens / "OFF"


def read_text(path: Path) -> str:
    """A file that a person may have saved, with or without a byte-order mark."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise Problem(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None


def write_private(path: Path, text: str) -> None:
    """Replace a file in one step, readable by its owner alone."""
    files.save(path, text.encode(), durable=False)
