"""What a launched Codex is doing, read from its rollouts: the logs that it holds open, one for each thread."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

import psutil

from bus.wire import Json
from ops.client.clients.transcripts import Tail, parsed, time_of
from ops.common.sessions import Session

CLIENT = "codex"
LOOK_S = 1.0
GENERATIONS = 4  # between the launcher and Codex there can be a shim, such as `codex.cmd`, and npm's wrapper


class TurnStage(Enum):
    RUNNING = auto()
    DONE = auto()
    FAILED = auto()
    INTERRUPTED = auto()


class LoggedTurn(NamedTuple):
    stage: TurnStage
    since: datetime
    last_words: str = ""


class Rollout:
    def __init__(self, file: Path, launched_at: datetime) -> None:
        self.file = file
        self._launched_at = launched_at
        self._tail = Tail(file, b'"event_msg"')
        self.about: Json = {}  # from its first line: `id`, `cwd` and `source`
        self.turn: LoggedTurn | None = None

    def catch_up(self) -> None:
        """A resumed thread has turns from before the launch. They do not count, since a killed one never ends."""
        if not self.about:
            with suppress(OSError), self.file.open("rb") as lines:
                self.about = parsed(lines.readline()).get("payload", {})
        for record in self._tail.news():
            if (at := time_of(record)) and at >= self._launched_at:
                self.turn = _turn(record.get("payload"), at) or self.turn


class Rollouts:
    """Those of one session."""

    def __init__(self, session: Session) -> None:
        self._launcher = session.pid
        self._launched_at = datetime.fromtimestamp(session.mark_of(CLIENT).stat().st_mtime, UTC)
        self.open: dict[Path, Rollout] = {}

    def current(self) -> Rollout | None:
        """The conversation that Codex last wrote to. There is none before the first turn."""
        files = _held_open(self._launcher)
        self.open = {file: self.open.get(file) or Rollout(file, self._launched_at) for file in files}
        for rollout in self.open.values():
            rollout.catch_up()
            match rollout.about:
                case {"id": str(), "cwd": str(), "source": str()}:  # a subagent's source is an object
                    return rollout
        return None


async def first_conversation(session: Session) -> None:
    rollouts = Rollouts(session)
    while not rollouts.current():  # noqa: ASYNC110
        await asyncio.sleep(LOOK_S)


def _turn(event: object, at: datetime) -> LoggedTurn | None:
    match event:
        case {"type": "task_started"}:
            return LoggedTurn(TurnStage.RUNNING, at)
        case {"type": "task_complete", "error": dict()}:
            return LoggedTurn(TurnStage.FAILED, at)
        case {"type": "task_complete", **rest}:
            return LoggedTurn(TurnStage.DONE, at, str(rest.get("last_agent_message") or ""))
        case {"type": "turn_aborted"}:
            return LoggedTurn(TurnStage.INTERRUPTED, at)
    return None


def _held_open(launcher: int) -> list[Path]:
    """The last written first. Only the nearest generation that has any counts: those below it are Codex's own work."""
    with suppress(psutil.Error, OSError):
        processes = psutil.Process(launcher).children()
        for _ in range(GENERATIONS):
            files, children = set[Path](), []
            for process in processes:
                with suppress(psutil.Error):  # such as a `codex queue` that has just ended
                    files.update(Path(opened.path) for opened in process.open_files())
                    children += process.children()
            if rollouts := [file for file in files if file.match("rollout-*.jsonl")]:
                return sorted(rollouts, key=lambda file: file.stat().st_mtime_ns, reverse=True)
            processes = children
    return []
