"""A queue as its first page found it, kept for a moment so that the next pages need not work it out again."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from actors.queries.items import Item
from actors.rules.model.seats import Seat
from bus import limits
from bus.contract.inbox import Group

KEPT = timedelta(seconds=limits.QUEUE_KEPT_S)


@dataclass(frozen=True, slots=True)
class QueueReading:
    at: datetime
    items: list[Item]  # the first ones, in order
    total: int
    groups: dict[str, int]
    seats: dict[str, Seat]  # by which it was read


class ReadingKey(NamedTuple):
    number: int  # which the cursors carry
    token: str
    circle: str | None
    triage: bool
    group: Group | None
    mine: bool


class Readings:
    """One host's. A page that reaches another host, or comes too late, reads the queue afresh."""

    def __init__(self) -> None:
        self._kept: dict[ReadingKey, QueueReading] = {}  # the oldest first
        self._size = 0

    def find(self, key: ReadingKey, now: datetime) -> QueueReading | None:
        reading = self._kept.get(key)
        return reading if reading and _is_fresh(reading, now) else None

    def keep(self, key: ReadingKey, reading: QueueReading) -> None:
        self.drop(key)
        self._kept[key] = reading
        self._size += _size_of(reading)
        while self._kept:
            oldest = next(iter(self._kept))
            if self._size <= limits.KEPT_QUEUE_ITEMS and _is_fresh(self._kept[oldest], reading.at):
                break
            self.drop(oldest)

    def drop(self, key: ReadingKey) -> None:
        if reading := self._kept.pop(key, None):
            self._size -= _size_of(reading)


def _is_fresh(reading: QueueReading, now: datetime) -> bool:
    return abs(now - reading.at) <= KEPT


def _size_of(reading: QueueReading) -> int:
    """In items. One with a long text, such as a prompt, counts as several."""
    return len(reading.seats) + sum(1 + len(item.text or "") // limits.PREVIEW_CHARS for item in reading.items)
