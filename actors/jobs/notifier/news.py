"""Which items of the queue a channel has yet to be told of, and when. There is no I/O here."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

from bus import limits
from bus.contract.inbox import Group, QueueItem
from bus.pointers import PROMPT

SAME_DIALOG = timedelta(seconds=5)  # a sensor and a hook may differ by this much on when a dialog opened
LAST_DAY = timedelta(days=1)


@dataclass(frozen=True, slots=True)
class Untold:
    items: list[QueueItem]  # to send now, the most urgent first
    told: list[str]  # the marks to remember once they are sent
    next_s: float | None  # until one of the other items is due

    @classmethod
    def of(cls, queue: Sequence[QueueItem], told: Sequence[str], now: datetime) -> Self:
        """Once one item is due, the others go with it, unless they are so new that they may yet be dealt with."""
        known = set(told)
        untold = [item for item in queue if mark(item) not in known and not _told_as_prompt(item, told)]
        due = any(_age_s(item, now) >= _patience_s(item) for item in untold)
        items = [item for item in untold if due and _age_s(item, now) >= _settling_s(item)]
        known.update(map(mark, items))
        waits_s = [_patience_s(item) - _age_s(item, now) for item in untold if mark(item) not in known]
        present = dict.fromkeys(each for each in map(mark, queue) if each in known)
        gone = [each for each in told if each not in present]  # an item comes back when its machine does
        return cls(items, [*present, *gone[: limits.REMEMBERED_ITEMS]], min(waits_s, default=None))


def ending_mark(ends_at: datetime | None, told: Sequence[str], now: datetime) -> str | None:
    """The mark for the news that a push's session ends soon, if that is due. Silence would look like an empty queue."""
    if ends_at is None or ends_at - now > LAST_DAY:
        return None
    return None if (ending := f"ending {ends_at.isoformat()}") in told else ending


def mark(item: QueueItem) -> str:
    """It leaves out the names of circles, which can change while the item waits."""
    if item["what"] == PROMPT:
        return f"{_dialogs_like(item)}{item['since']} {item['version']}"
    return f"{item['seq']} {item['what']} {item['since']}"


def _dialogs_like(item: QueueItem) -> str:
    return f"{PROMPT} {item['machine']} {item['who']} "


def _only_sensed(item: QueueItem) -> bool:
    return item["what"] == PROMPT and not item["prompt"]


def _told_as_prompt(item: QueueItem, told: Sequence[str]) -> bool:
    """When a prompt's hook has gone, the sensor still sees its dialog, and that is no news."""
    if not _only_sensed(item):
        return False
    start, since = _dialogs_like(item), datetime.fromisoformat(item["since"])
    opened = (each.removeprefix(start).split()[0] for each in told if each.startswith(start))
    return any(datetime.fromisoformat(each) > since - SAME_DIALOG for each in opened)


def _age_s(item: QueueItem, now: datetime) -> float:
    """After the clock has stepped back, an item lies in the future, and must not wait for the clock to catch up."""
    return abs((now - datetime.fromisoformat(item["since"])).total_seconds())


def _settling_s(item: QueueItem) -> float:
    """A sensor goes on seeing a dialog for a moment after it was answered."""
    return limits.ENDED_S if _only_sensed(item) else limits.SETTLE_S


def _patience_s(item: QueueItem) -> float:
    return _settling_s(item) if item["group"] == Group.BLOCKED else limits.GATHER_S
