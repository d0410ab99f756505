"""How a client starts this program, and what it is told about the room."""

import shutil
import sysconfig
from pathlib import Path

from ops.common.home import APP, Home
from ops.common.problem import Problem

SERVER = "room"


SKILLS = Path(__file__).with_name("skills")


def program() -> str:
    """This very program, whatever the client's PATH holds."""
    if found := shutil.which(APP, path=sysconfig.get_path("scripts")) or shutil.which(APP):
        return str(Path(found).absolute())
    raise Problem("The program `agent-room` is not on PATH, and hooks need it. Install it with pipx or uv.")


def home_option(home: Home) -> list[str]:
    """For a hook, whose environment may lack `AGENT_ROOM_HOME`."""
    return ["--home", str(home.config)] if home == Home.at(home.config) else []
