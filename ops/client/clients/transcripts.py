"""Following the files in which clients log their conversations."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from bus.wire import Json, loads

USAGE = b'"usage"'  # in each client's transcripts, only a line with this can hold tokens
KEPT_S = 7 * 24 * 3600  # the room can be out of reach for this long before tokens are lost
TAIL_BYTES = 4 * 1024 * 1024  # a long conversation has hundreds of megabytes, and only its end is news


class Spent(NamedTuple):
    """The tokens of one answer of the model. `cached` was read from its cache, and `input` is the rest of the input."""

    message: str
    at: datetime
    input: int
    cached: int
    output: int

    def at_least(self, known: tuple[int, ...]) -> tuple[int, ...]:
        """Its three counts, or those that an earlier line gave for the same answer, where they are larger."""
        return tuple(map(max, known, (self.input, self.cached, self.output)))


def counts(usage: Mapping[str, object], *fields: str) -> list[int]:
    return [count if isinstance(count := usage.get(field), int) else 0 for field in fields]


class Tail:
    """Reads each line of a growing file once. The formats are the clients' own, so what does not parse is skipped."""

    def __init__(self, path: Path, marker: bytes) -> None:
        self._path = path
        self._marker = marker  # lines without it are not worth parsing
        self._offset = 0

    def news(self) -> Iterator[Json]:
        with suppress(OSError):
            if (size := self._path.stat().st_size) == self._offset:
                return
            with self._path.open("rb") as file:
                self._offset = file.seek(max(self._offset if self._offset < size else 0, size - TAIL_BYTES))
                for line in file:
                    if not line.endswith(b"\n"):  # it is still being written
                        return
                    self._offset += len(line)
                    if self._marker in line and (record := parsed(line)):
                        yield record


def files_at(path: Path) -> list[Path]:
    """A transcript, or those in a folder."""
    return sorted(path.rglob("*.jsonl")) if path.is_dir() else [path]


def parsed(text: bytes) -> Json:
    with suppress(ValueError):
        if isinstance(record := loads(text), dict):
            return record
    return {}


def time_of(record: Json) -> datetime | None:
    try:
        return datetime.fromisoformat(record["timestamp"]).astimezone(UTC)
    except (KeyError, TypeError, ValueError):
        return None
