"""Sensing Claude Code: its list says what each session does, and the transcripts what it spends and if it fails."""

import glob
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from bus.contract.fleet import SessionState
from bus.wire import Json
from ops.client.clients.claude_code.listing import Listing
from ops.client.clients.claude_code.plugin import claude_folder
from ops.client.clients.protocol import Sighting
from ops.client.clients.transcripts import USAGE, Spent, Tail, counts, time_of
from ops.common.sessions import Session

CLIENT = "claude-code"
STATES = {
    "busy": SessionState.WORKING,
    "shell": SessionState.WORKING,
    "waiting": SessionState.WAITING,
    "idle": SessionState.IDLE,
}
TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")


class Conversation:
    def __init__(self, name: str) -> None:
        self._name = name
        self._tail: Tail | None = None
        self.transcripts: tuple[Path, ...] = ()  # its own, and the folder with those of its subagents
        self.failed = False

    def catch_up(self) -> None:
        """There is no transcript before the first prompt."""
        if not self._tail and (own := next(claude_folder().glob(f"projects/*/{glob.escape(self._name)}.jsonl"), None)):
            self._tail, self.transcripts = Tail(own, USAGE), (own, own.with_suffix("") / "subagents")
        for record in self._tail.news() if self._tail else ():
            if record.get("type") == "assistant" and not record.get("isSidechain"):
                self.failed = bool(record.get("isApiErrorMessage"))


class ClaudeSessions:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self._listing = Listing(warn)
        self._conversations: dict[str, Conversation] = {}

    def look(self, now: datetime, entered: list[Session]) -> list[Sighting]:
        listed, before = self._listing.at(now), self._conversations
        names = {session.conversation for session in listed}
        self._conversations = {name: before.get(name) or Conversation(name) for name in names}
        sightings = []
        for session in listed:
            if state := STATES.get(session.status):
                (conversation := self._conversations[session.conversation]).catch_up()
                if state is SessionState.IDLE and conversation.failed:
                    state = SessionState.FAILING
                seen = session.folder, session.since, conversation.transcripts
                sightings.append(Sighting(session.pid, CLIENT, state, *seen))
        return sightings

    def spent(self, record: Json) -> Spent | None:
        match record:
            case {"type": "assistant", "message": {"id": str(message), "usage": dict(usage)}} if at := time_of(record):
                fresh, written, read, output = counts(usage, *TOKENS)
                return Spent(message, at, fresh + written, read, output)
        return None
