"""Sensing OpenCode. The companion notes each session's state and tokens in files, and the sensor reads those."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from bus.contract.fleet import SessionState
from bus.wire import Json, dumps
from ops.client.clients.protocol import Sighting
from ops.client.clients.transcripts import KEPT_S, Spent, counts, parsed, time_of
from ops.common.home import Home, write_private
from ops.common.sessions import Session

CLIENT = "opencode"


class SensorNotes:
    """A full disk costs the map its news, and must not end the waking or the prompts."""

    def __init__(self, home: Home, session: Session) -> None:
        self._session = session
        self._state: SessionState | None = None
        # Outside the session's folder, which may be removed before the sensor has counted the last answer.
        self._usage = home.state / "opencode-usage" / f"{session.folder.name}.jsonl"
        with suppress(OSError):
            self._usage.parent.mkdir(mode=0o700, exist_ok=True)
            for file in self._usage.parent.iterdir():
                if file.stat().st_mtime < datetime.now(UTC).timestamp() - KEPT_S:
                    file.unlink()

    def state(self, state: SessionState) -> None:
        if state != self._state:
            with suppress(OSError):
                note = {"state": state, "timestamp": datetime.now(UTC).isoformat(), "usage": str(self._usage)}
                write_private(self._session.mark_of(CLIENT), dumps(note).decode())
                self._state = state

    def take(self, event: Json) -> None:
        if event["type"] == "message.updated" and (record := usage_record(event["properties"]["info"])):
            with suppress(OSError), self._usage.open("ab") as file:
                file.write(dumps(record) + b"\n")


def usage_record(message: Json) -> Json | None:
    """OpenCode gives zeros where the provider told nothing. A fork copies messages with new ids, so times name them."""
    match message:
        case {"time": {"created": began, "completed": ended}, "tokens": {"cache": dict(cache)} as tokens}:
            fresh, output, reasoning = counts(tokens, "input", "output", "reasoning")
            read, written = counts(cache, "read", "write")
            usage = {"input": fresh + written, "cached": read, "output": output + reasoning}
            at = datetime.fromtimestamp(ended / 1000, UTC).isoformat()
            record = {"message": f"{CLIENT}-{began}-{ended}", "timestamp": at, "usage": usage}
            return record if any(usage.values()) else None
    return None


class OpenCodeSessions:
    def look(self, now: datetime, entered: list[Session]) -> list[Sighting]:
        return list(filter(None, map(_sighting, entered)))

    def spent(self, record: Json) -> Spent | None:
        match record:
            case {"message": str(message), "usage": dict(usage)} if at := time_of(record):
                return Spent(message, at, *counts(usage, "input", "cached", "output"))
        return None


def _sighting(session: Session) -> Sighting | None:
    with suppress(OSError, KeyError, ValueError):
        note = parsed(session.mark_of(CLIENT).read_bytes())
        state, usage = SessionState(note["state"]), Path(note["usage"])
        return Sighting(session.pid, CLIENT, state, session.workplace, time_of(note), (usage,) * usage.exists())
    return None
