"""What a circle counts beside its chain. Meters commit with the entries, so each brake is exact across restarts."""

from collections import ChainMap
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

MINUTE_MS, HOUR_MS = 60_000, 3_600_000
SLOTS = 30
CIRCLE = "circle"  # the key of the circle's own meter; the others go by identity or machine
NOTHING: dict[str, Any] = {}  # a meter is copied, never changed, so all can share this

Window = tuple[tuple[int, int], ...]  # slots of (time of the last use, amount used), oldest first


def millis(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)


class Allowance(NamedTuple):
    """At most `most` in any stretch of `span_ms`. Uses close together share a slot, timed by the last of them."""

    name: str
    most: int
    span_ms: int
    says: str

    def left(self, window: Window, now_ms: int) -> int:
        return max(self.most - sum(used for at_ms, used in window if at_ms > now_ms - self.span_ms), 0)

    def wait_ms(self, window: Window, now_ms: int, amount: int) -> int:
        """How long until this amount fits; 0 if it does now."""
        room = self.most - amount
        for at_ms, used in reversed(window):
            if (room := room - used) < 0:
                return max(at_ms + self.span_ms - now_ms, 0)
        return 0

    def spend(self, window: Window, now_ms: int, amount: int) -> Window:
        slot_ms = self.span_ms // SLOTS
        if window and window[-1][0] // slot_ms >= now_ms // slot_ms:
            return (*window[:-1], (max(now_ms, window[-1][0]), window[-1][1] + amount))
        return (*(slot for slot in window if slot[0] > now_ms - self.span_ms), (now_ms, amount))


class Bucket(NamedTuple):
    """A burst of `most`, refilled by one every `every_ms`.

    Its window is one slot: the time of the last use, and how long after that it is full again.
    """

    name: str
    most: int
    every_ms: int
    says: str

    def left(self, window: Window, now_ms: int) -> int:
        return self.most + (now_ms - self._full_ms(window, now_ms)) // self.every_ms

    def wait_ms(self, window: Window, now_ms: int, amount: int) -> int:
        return max(self._full_ms(window, now_ms) - now_ms - (self.most - amount) * self.every_ms, 0)

    def spend(self, window: Window, now_ms: int, amount: int) -> Window:
        return ((now_ms, self._full_ms(window, now_ms) - now_ms + amount * self.every_ms),)

    def _full_ms(self, window: Window, now_ms: int) -> int:
        return max(min(window[0][0], now_ms) + window[0][1], now_ms) if window else now_ms


@dataclass(frozen=True, slots=True)
class Exchange:
    """The last thing that one agent said to another, and how long the talk that it continues has gone on."""

    tick: int  # orders exchanges: the post's seq
    at_ms: int
    turns: int  # between these two, with nobody else
    hops: int  # from agent to agent, whoever they were
    agents: tuple[str, ...]
    circle: str | None = None


@dataclass(frozen=True, slots=True)
class Loop:
    seq: int
    at_ms: int
    agents: tuple[str, ...]


class Meter(NamedTuple):
    """A tuple, because each post makes six changed copies, and a frozen dataclass is slow to copy."""

    windows: dict[str, Window] = NOTHING

    # An identity's
    heard: dict[str, Exchange] = NOTHING  # by who said it
    said: tuple[tuple[int, int, int], ...] = ()  # seq, time and 16-bit mark of its last posts: too short to reveal one
    refused_ms: int = 0  # when the chain last recorded a refusal of it
    refusals: dict[str, int] = NOTHING  # those since, by code
    attempts: dict[str, int] = NOTHING  # the seq of its last, by what it tried
    member_until_ms: int = 0  # if it is a member by joining

    # The circle's
    calm: int = 0  # the tick of the last human post or progress on a task
    last_post: tuple[str, int] | None = None  # its author and time
    loops: tuple[Loop, ...] = ()

    @property
    def summary_due_ms(self) -> int | None:
        """When its refusals are to be summed up in the chain."""
        return self.refused_ms + MINUTE_MS if self.refusals else None

    @property
    def due_ms(self) -> int | None:
        return min(filter(None, (self.summary_due_ms, self.member_until_ms)), default=None)

    def is_spent(self, now_ms: int, *, of_member: bool) -> bool:
        """Whether an identity's or a machine's meter counts nothing that a rule would still look at."""
        if self.due_ms or (self.attempts and of_member):
            return False
        # A bucket's amount is the time until it is full again. For an allowance, adding it does no harm.
        uses = (at_ms + amount for window in self.windows.values() for at_ms, amount in window)
        talks = (*(said.at_ms for said in self.heard.values()), *(at_ms for _, at_ms, _ in self.said))
        return max(self.refused_ms, 0, *uses, *talks) <= now_ms - HOUR_MS


UNUSED = Meter()


class DraftMeters(ChainMap[str, Meter]):
    """A batch's changes, laid over the committed meters. Those stay as they are, and need no copy."""

    def get(self, key: str, default: Any = None) -> Any:
        """The inherited one is slow, and each post calls it several times."""
        changed, committed = self.maps
        return changed.get(key) or committed.get(key, default)
