"""The tokens that all of this machine's sessions used in the last minute."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, timedelta
from pathlib import Path

from bus.wire import Json
from ops.client.clients.protocol import Sighting
from ops.client.clients.transcripts import USAGE, Spent, Tail, files_at

MINUTE = timedelta(minutes=1)


class TokenRate:
    def __init__(self, spent_in: Mapping[str, Callable[[Json], Spent | None]]) -> None:
        self._spent_in = spent_in  # how each client logs its tokens
        self._has_source = False  # until a transcript is found, no tokens is not the same as none spent
        self._tails: dict[tuple[str, Path], Tail] = {}  # by client and file
        self._answers: dict[str, tuple[datetime, tuple[int, ...]]] = {}

    def last_minute(self, sightings: Iterable[Sighting], now: datetime) -> int | None:
        files = [(each.client, file) for each in sightings for path in each.transcripts for file in files_at(path)]
        before = self._tails
        self._tails = {(client, file): before.get((client, file)) or Tail(file, USAGE) for client, file in files}
        self._has_source |= bool(files)
        for (client, _), tail in (before | self._tails).items():  # a session that has just ended has last words
            for spent in filter(None, map(self._spent_in[client], tail.news())):
                self._count(spent)
        self._answers = {message: seen for message, seen in self._answers.items() if seen[0] > now - MINUTE}
        return sum(sum(tokens) for _, tokens in self._answers.values()) if self._has_source else None

    def _count(self, spent: Spent) -> None:
        """An answer is logged once for each of its parts, and again by subagents, but counts once."""
        _, known = self._answers.get(spent.message, (None, (0, 0, 0)))
        self._answers[spent.message] = spent.at, spent.at_least(known)
