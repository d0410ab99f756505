"""What a door remembers of its callers' tokens."""

import time
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from bus import limits
from bus.access.changes import EVERYONE, AccessChange
from bus.access.identity import Principal

T = TypeVar("T")

NEVER = float("-inf")


@dataclass(frozen=True, slots=True)
class Caller:
    principal: Principal
    circles: dict[str, str]  # id -> name; for addressing only, since the actors check every right themselves
    fingerprint: str
    valid_s: float | None = None  # how much of its grace period an old token has left
    tickets: frozenset[str] = frozenset()  # which of its circles are ticket rooms
    partial: bool = False  # a human in many circles: these are only some. See `Door.knowing`

    def may_be_in(self, circle: str, tenant: str) -> bool:
        """A partial list leaves out only circles of the caller's own tenant."""
        return circle in self.circles or (self.partial and tenant == self.principal.tenant)


class _Cached(NamedTuple):
    caller: Caller
    asked_at: float
    good_until: float


class TokenCache:
    """A change is noted with its time, and outdates every answer that was asked for before then.

    So it costs no search of the cache, and it also outdates an answer that is still on its way.
    """

    def __init__(self) -> None:
        self._cached: dict[str, _Cached] = {}
        self._changed_at: dict[str, float] = {}  # by identity or tenant, the oldest first
        self._all_changed_at = NEVER

    def get(self, fingerprint: str) -> Caller | None:
        if (cached := self._cached.get(fingerprint)) is None or cached.good_until < time.monotonic():
            return None
        who, changed_at = cached.caller.principal, self._changed_at
        last_change = max(self._all_changed_at, changed_at.get(who.id, NEVER), changed_at.get(who.tenant, NEVER))
        return cached.caller if cached.asked_at > last_change else None

    def put(self, caller: Caller, asked_at: float) -> None:
        good_s = min(caller.valid_s or limits.TOKEN_CACHE_S, limits.TOKEN_CACHE_S)
        remember(self._cached, caller.fingerprint, _Cached(caller, asked_at, asked_at + good_s))

    def drop(self, caller: Caller) -> None:
        self._cached.pop(caller.fingerprint, None)

    def forget(self, change: AccessChange = EVERYONE) -> None:
        now = time.monotonic()
        if change.of_everyone:
            self._all_changed_at = now
        for id_ in change.whose:
            self._changed_at.pop(id_, None)
            self._changed_at[id_] = now
        while len(self._changed_at) > limits.CACHED_TOKENS:  # the oldest change then counts as everyone's
            self._all_changed_at = max(self._all_changed_at, self._changed_at.pop(next(iter(self._changed_at))))


def remember(memory: dict[str, T], fingerprint: str, value: T) -> None:
    if memory.pop(fingerprint, None) is None and len(memory) >= limits.CACHED_TOKENS:
        del memory[next(iter(memory))]
    memory[fingerprint] = value
