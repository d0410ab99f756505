"""Starting and ending a checkout's agents, and remembering what the human agreed to start."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from bus.system import files
from ops.client.saved_start import PYTHON, SavedStart
from ops.client.team.roster import Teammate
from ops.client.team.tmux import Pane, TmuxSession
from ops.client.users_git import REDIRECTING
from ops.common.credentials import token_file
from ops.common.home import Home
from ops.common.patience import within
from ops.common.problem import Problem
from ops.common.sessions import live_sessions

START_S = 60
SETTLE_S = 1.0  # a client that refuses its arguments has usually ended by then
END_S = 15
OF_THE_WINDOW = ["TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TMUX", "TMUX_PANE"]
NOT_PASSED_ON = {*OF_THE_WINDOW, *REDIRECTING, "COLUMNS", "LINES"}

TeammateState = Literal["running", "running outside the team", "ended", "not started", "no token here"]


@dataclass(frozen=True, slots=True)
class Team:
    home: Home
    checkout: Path

    @property
    def tmux(self) -> TmuxSession:
        """Two checkouts, or two homes, may have the same folder name, so the session's name ends in a hash."""
        digest = hashlib.sha256(ascii((str(self.home.config), str(self.checkout))).encode()).hexdigest()
        return TmuxSession("-".join([*re.findall(r"[A-Za-z0-9]+", self.checkout.name[:32]), digest[:6]]))

    def states(self, names: list[str]) -> dict[str, TeammateState]:
        """Also of the agents that still have a window, though the file no longer lists them."""
        panes, live = self.tmux.panes(), {session.identity for session in live_sessions(self.home)}
        return {name: self._state(name, panes.get(name), name in live) for name in [*names, *panes]}

    def _state(self, name: str, pane: Pane | None, has_session: bool) -> TeammateState:
        if pane and pane.is_alive():
            return "running"
        if has_session:
            return "running outside the team"
        if not token_file(self.home, name).exists():
            return "no token here"
        return "ended" if pane else "not started"

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Two commands at once would each start the same agent."""
        self.home.starts.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            with FileLock(self._file("lock"), blocking=False):
                yield
        except Timeout:
            raise Problem("Another `agent-room team` is at work in this checkout. Let it finish first.") from None

    def agreed(self, content: bytes) -> set[str]:
        """The agents whose start the human has seen and agreed to, with exactly this file."""
        words = file.read_text().split() if (file := self._file("agreed")).exists() else []
        return set(words[1:]) if words[:1] == [hashlib.sha256(content).hexdigest()] else set()

    def agree(self, content: bytes, names: set[str]) -> None:
        words = [hashlib.sha256(content).hexdigest(), *sorted(names | self.agreed(content))]
        files.save(self._file("agreed"), " ".join(words).encode())

    def start(self, teammates: list[Teammate]) -> dict[str, str]:
        """Returns the last lines of each window whose session did not come up."""
        try:
            before = self.tmux.panes()
            for teammate in teammates:
                self._open(teammate, before.get(teammate.name))
            after = self.tmux.panes()
            panes = {each.name: after[each.name] for each in teammates}
            within(START_S, lambda: all(self._has_session(pane) or not pane.is_alive() for pane in panes.values()))
            within(SETTLE_S, lambda: not all(pane.is_alive() for pane in panes.values()))
            return {name: pane.last_lines() for name, pane in panes.items() if not self._has_session(pane)}
        finally:
            for teammate in teammates:  # it holds the user's environment, and is still there if its window failed
                self._file(f"{teammate.name}.json").unlink(missing_ok=True)

    def end(self) -> list[str]:
        """Close the agents' panes, and no others. Returns the names of the agents that were running."""
        panes = self.tmux.panes()
        running = {name: pane for name, pane in panes.items() if pane.is_alive()}
        for pane in panes.values():
            pane.close()
        if not within(END_S, lambda: not any(pane.is_alive() for pane in running.values())):
            left = ", ".join(f"{pane.pid} ({name})" for name, pane in running.items() if pane.is_alive())
            raise Problem(f"The windows are closed, but these processes have not ended in {END_S} s. Kill them: {left}")
        return list(running)

    def _open(self, teammate: Teammate, ended: Pane | None) -> None:
        variables = {name: value for name, value in os.environ.items() if name not in NOT_PASSED_ON}
        variables |= self.home.variable
        session = [*PYTHON, "ops", *teammate.session_arguments]
        start = SavedStart(session, str(self.checkout), variables, OF_THE_WINDOW, once=True)
        command = start.save(self._file(f"{teammate.name}.json"))
        if ended:
            ended.restart(command)
        else:
            self.tmux.open(teammate.name, command)

    def _has_session(self, pane: Pane) -> bool:
        return any(session.pid == pane.pid for session in live_sessions(self.home))

    def _file(self, ending: str) -> Path:
        return self.home.starts / f"team-{self.tmux.name}.{ending}"
