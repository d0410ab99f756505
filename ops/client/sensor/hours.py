"""The model's answers that have been counted, by their ids. They are kept in one file for each hour."""

import hashlib
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from bus import limits
from bus.contract.usage import UsedMinute
from ops.client.clients.transcripts import Spent
from ops.common.home import write_private

HOUR_S = 3600


class CountedAnswer(NamedTuple):
    session: str
    identity: str
    at: float
    tokens: tuple[int, ...]  # input, cached and output

    @property
    def minute(self) -> str:
        """Names one session's minute."""
        return f"{self.session} {self.at // 60:.0f}"


_STORED = TypeAdapter(dict[str, CountedAnswer])


class Hours:
    """For one look. It reads only the files that it needs."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._loaded: dict[int, dict[str, CountedAnswer]] = {}
        self._touched: dict[int, set[str]] = {}  # the minutes of each hour

    def count(self, session: str, identity: str, spent: Spent) -> None:
        """An answer is logged once for each of its parts, and again in copies. It stays with its first session."""
        id_, at = hashlib.sha256(spent.message.encode()).hexdigest()[:16], spent.at.timestamp()
        own = int(at // HOUR_S)
        hour = next((each for each in (own, own - 1, own + 1) if id_ in self._hour(each)), own)
        known = self._hour(hour).get(id_) or CountedAnswer(session, identity, at, (0, 0, 0))
        self._hour(hour)[id_] = known._replace(tokens=spent.at_least(known.tokens))
        self._touched.setdefault(hour, set()).add(known.minute)

    def save(self) -> dict[str, UsedMinute]:
        """Returns the totals of each minute that has had an answer counted."""
        minutes: dict[str, list[CountedAnswer]] = {}
        for hour, touched in self._touched.items():
            write_private(self._folder / f"{hour}.json", _STORED.dump_json(self._hour(hour)).decode())
            for answer in self._hour(hour).values():
                if answer.minute in touched:
                    minutes.setdefault(answer.minute, []).append(answer)
        return {minute: _totals(answers) for minute, answers in minutes.items()}

    def forget_before(self, oldest: float) -> None:
        for file in self._folder.glob("*.json"):
            if file.stem.isdecimal() and int(file.stem) < oldest // HOUR_S:
                file.unlink()

    def _hour(self, hour: int) -> dict[str, CountedAnswer]:
        if hour not in self._loaded:
            self._loaded[hour] = {}
            with suppress(FileNotFoundError, ValueError):
                self._loaded[hour] = _STORED.validate_json((self._folder / f"{hour}.json").read_bytes())
        return self._loaded[hour]


def _totals(answers: list[CountedAnswer]) -> UsedMinute:
    times = [datetime.fromtimestamp(answer.at, UTC) for answer in answers]
    input_, cached, output = (
        min(sum(column), limits.TOKENS_A_MINUTE) for column in zip(*(answer.tokens for answer in answers), strict=True)
    )
    whose = {"session": answers[0].session, "identity": answers[0].identity}
    return UsedMinute(**whose, first_at=min(times), last_at=max(times), input=input_, cached=cached, output=output)
