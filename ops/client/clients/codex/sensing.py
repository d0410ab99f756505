"""Sensing the Codex sessions that the launcher started."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from bus.contract.fleet import SessionState
from bus.wire import Json
from ops.client.clients.codex.rollouts import CLIENT, Rollouts, TurnStage
from ops.client.clients.protocol import Sighting
from ops.client.clients.transcripts import Spent, counts, time_of
from ops.common.sessions import Session

STATES = {TurnStage.RUNNING: SessionState.WORKING, TurnStage.FAILED: SessionState.FAILING}


def waiting_mark(session: Session) -> Path:
    """A file that the launcher keeps while Codex shows a prompt, since Codex does not log that."""
    return session.folder / "codex-waits"


class CodexSessions:
    def __init__(self) -> None:
        self._rollouts: dict[Session, Rollouts] = {}

    def look(self, now: datetime, entered: list[Session]) -> list[Sighting]:
        before, self._rollouts = self._rollouts, {}
        for session in entered:
            with suppress(FileNotFoundError):  # it is another client's
                self._rollouts[session] = before.get(session) or Rollouts(session)
        return [_sighting(session, rollouts) for session, rollouts in self._rollouts.items()]

    def spent(self, record: Json) -> Spent | None:
        """Codex counts what came from the cache as input too."""
        match record.get("payload"):
            case {"response_id": str(response), "usage": dict(usage)} if at := time_of(record):
                all_input, cached, output = counts(usage, "input_tokens", "cached_input_tokens", "output_tokens")
                return Spent(response, at, all_input - cached, cached, output)
        return None


def _sighting(session: Session, rollouts: Rollouts) -> Sighting:
    state, since, folder = SessionState.IDLE, None, session.workplace
    if current := rollouts.current():
        folder = Path(current.about["cwd"])
        if current.turn:
            state, since = STATES.get(current.turn.stage, state), current.turn.since
    with suppress(OSError):
        state, since = SessionState.WAITING, datetime.fromtimestamp(waiting_mark(session).stat().st_mtime, UTC)
    return Sighting(session.pid, CLIENT, state, folder, since, tuple(rollouts.open))
