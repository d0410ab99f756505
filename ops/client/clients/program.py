"""How a client starts this program, and what it is told about the room."""

import re
import sysconfig
from pathlib import Path

from ops.common.home import APP, Home, read_text
from ops.common.platforms import find_program
from ops.common.problem import Problem

SERVER = "room"
SKILLS = Path(__file__).with_name("skills")
FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)


def program() -> str:
    """This very program, whatever the client's PATH holds."""
    if found := find_program(APP, sysconfig.get_path("scripts")) or find_program(APP):
        return str(Path(found).absolute())
    raise Problem("The program `agent-room` is not on PATH, and hooks need it. Install it with pipx or uv.")


def briefing(identity: str) -> str:
    """Who the agent is, and the skill's text, for a client that takes instructions but no skill."""
    skill = FRONT_MATTER.sub("", read_text(SKILLS / "agent-room.md")).strip()
    return (
        f"You are the agent {identity} in Agent Room. You are woken when the room needs you, so never poll. "
        f"The skill agent-room:mediator is the file {SKILLS / 'mediator.md'}. This is the skill agent-room:agent-room:"
        f"\n\n{skill}"
    )


def home_option(home: Home) -> list[str]:
    """For a hook, whose environment may lack `AGENT_ROOM_HOME`."""
    return ["--home", str(home.config)] if home.is_named else []
