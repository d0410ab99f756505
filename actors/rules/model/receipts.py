"""Orders and their receipts: how a command that arrives twice still happens once."""

import hashlib
import hmac
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Self

from bus import limits
from bus.access.identity import Principal
from bus.contract.base import AnyCommand, AnyRequest
from bus.contract.results import AnyResult
from bus.refusals import Code, Refusal
from bus.wire import Json, dumps

# Longer than any copy of a command lives, with room for a frozen host and for clocks that differ.
REFUSAL_KEPT = timedelta(hours=1)
FURTHEST_DEADLINE_S = 60


@dataclass(frozen=True, slots=True)
class Key:
    """A caller's key as it is stored. The key itself is not kept, so the digest reveals nothing of the arguments."""

    hash: str
    digest: str | None  # erased with the content

    @classmethod
    def of(cls, identity: str, key: str, request: AnyRequest) -> Self:
        arguments = dumps([request.op, request.model_dump(exclude={"key", "circle"}, exclude_defaults=True)])
        digest = hmac.digest(key.encode(), arguments, "sha256")
        return cls(cls.hash_of(identity, key), digest.hex()[:32])

    @staticmethod
    def hash_of(identity: str, key: str) -> str:
        return hashlib.sha256(f"{identity} {key}".encode()).hexdigest()[:32]


@dataclass(frozen=True, slots=True)
class Order:
    """A command as one caller sent it once. Its copies share its id; its retries share only its key."""

    id: str
    principal: Principal | None
    command: AnyCommand
    key: Key
    deadline: float

    def late(self, now_s: float) -> bool:
        """A deadline that is far ahead was set before the clock stepped back, so the order's age is unknown."""
        return not 0 <= self.deadline - now_s <= FURTHEST_DEADLINE_S


@dataclass(frozen=True, slots=True)
class Receipt:
    command: str
    reply: Json  # with blanks
    expires_at: datetime
    key: Key | None = None  # only a success binds one
    seqs: tuple[int, ...] = ()

    @classmethod
    def success(cls, command: str, key: Key, result: AnyResult, now: datetime, seqs: tuple[int, ...] = ()) -> Self:
        return cls(command, {"result": result}, now + timedelta(seconds=limits.KEY_KEPT_S), key, seqs)

    @classmethod
    def refusal(cls, command: str, refusal: Refusal, now: datetime) -> Self:
        return cls(command, {"refusal": refusal.to_json()}, now + REFUSAL_KEPT)


@dataclass(slots=True)
class Receipts:
    by_command: dict[str, Receipt] = field(default_factory=dict)
    by_key: dict[str, Receipt] = field(default_factory=dict)

    def add(self, receipt: Receipt) -> None:
        self.by_command[receipt.command] = receipt
        if receipt.key:
            self.by_key[receipt.key.hash] = receipt

    def retried(self, key: Key) -> Receipt | None:
        receipt = self.by_key.get(key.hash)
        if receipt and receipt.key and receipt.key.digest not in (None, key.digest):
            raise Refusal(Code.CONFLICT, "You used this key before, with other arguments. Use a new key.")
        return receipt
