"""Whether this process belongs to an agent's session. Its ancestors tell, whatever its environment says.

A process that was put in the background loses its ancestors. So on Linux a session also carries a mark that all its
descendants inherit: its process id, kept in the limit on file locks, which the kernel has long ignored.

Claude Code runs all of a user's background sessions under one supervisor, a child of whichever session first needed it.
So a session below that supervisor is the agent that its own settings name.
"""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import psutil

from ops.common.home import Home
from ops.common.problem import Denied, Problem
from ops.common.sessions import MARK, Session, birth_of, known_sessions

SUPERVISOR = ["daemon", "run"]  # its first arguments

_serves_all = False


class Overstep(Denied):
    """An agent's session tried what only a human or another agent may do."""

    def __init__(self, message: str) -> None:
        Problem.__init__(self, message)


@dataclass(frozen=True, slots=True)
class Lineage:
    ancestors: list[tuple[int, int | None]]  # the process and its ancestors, nearest first, each with its birth
    mark: int | None = None  # the process id in its mark
    beyond: "Lineage | None" = None  # that of Claude Code's supervisor, if `ancestors` end below one

    def sessions(self, home: Home) -> list[Session]:
        """Those that it is in, nearest first."""
        known = known_sessions(home)
        by_process = {(session.pid, session.birth): session for session in known if session.birth is not None}
        found = [by_process[process] for process in self.ancestors if process in by_process]
        return found or [session for session in known if session.pid == self.mark]

    def agent(self, home: Home) -> str | None:
        """The outermost session counts, so an agent cannot become another by starting a client."""
        return sessions[-1].identity if (sessions := self.sessions(home)) else None


def serve_all_sessions() -> None:
    """For the daemon, which outlives the session that happened to start it."""
    global _serves_all
    _serves_all = True


def acting_as(home: Home) -> str | None:
    """The agent whose session this process is in. It is empty if only a variable says that there is one."""
    if _serves_all:
        return None
    named = os.environ.get("AGENT_ROOM_IDENTITY", "").strip().lower() if "AGENT_ROOM_SESSION" in os.environ else None
    lineage = _own_lineage()
    if agent := lineage.agent(home) or named:
        return agent
    return (lineage.beyond and lineage.beyond.agent(home)) or named  # an empty environment makes no human of it


def nearest_session(home: Home) -> Session | None:
    """The session that started this process, even if that one runs inside another."""
    return next(iter(_own_lineage().sessions(home)), None)


def agent_of(home: Home, pid: int) -> str | None:
    """The agent whose session another process is in."""
    return _lineage(pid).agent(home)


def require_human(home: Home) -> None:
    if (agent := acting_as(home)) is not None:
        whose = f"the session of the agent {agent}" if agent else "an agent's session"
        raise Overstep(
            f"This command is a human's, and it was started from {whose}. Agents use the room tools, and ask with "
            '`to: ["human"]`. A human uses a terminal that the session did not start.'
        )


def require_own(home: Home, identity: str) -> None:
    if (agent := acting_as(home)) and agent != identity:
        raise Overstep(f"This is the session of {agent}, which cannot act as {identity}. Post to {identity} instead.")


@cache
def _own_lineage() -> Lineage:
    return _lineage(os.getpid())


def _lineage(pid: int) -> Lineage:
    ancestors, mark = [], None
    with suppress(psutil.Error, ValueError):
        process = psutil.Process(pid)
        if psutil.LINUX:
            mark = process.rlimit(psutil.RLIMIT_LOCKS)[0] - MARK
        ancestors.append((pid, birth_of(pid)))
        for parent in process.parents():
            if _is_supervisor(parent):
                return Lineage(ancestors, beyond=_lineage(parent.pid))
            ancestors.append((parent.pid, birth_of(parent.pid)))
    return Lineage(ancestors, mark)


def _is_supervisor(process: psutil.Process) -> bool:
    try:
        return process.cmdline()[1:3] == SUPERVISOR
    except psutil.Error:
        return False
