"""How the room says no. A refusal is an expected answer with a code; any other exception is a bug."""

from collections.abc import Iterable
from difflib import get_close_matches
from enum import StrEnum
from typing import Any, Self


class Code(StrEnum):
    INVALID = "invalid"
    NOT_FOUND = "not_found"
    FORBIDDEN = "forbidden"
    CONFLICT = "conflict"
    WRONG_STATE = "wrong_state"
    STALE_SPEC = "stale_spec"
    BLOCKED = "blocked"
    RATE_LIMITED = "rate_limited"
    LOOP = "loop"
    SECRET_FOUND = "secret_found"
    CLOSED = "closed"
    STOPPED = "stopped"
    UNAVAILABLE = "unavailable"  # nothing was done
    UNCONFIRMED = "unconfirmed"  # it may have been done; `key` is what to retry with
    INTERNAL = "internal"


class Tried(StrEnum):
    """What an agent's session was refused on its own machine."""

    DECISION = "decision"
    HUMAN_COMMAND = "human_command"
    OTHER_AGENT = "other_agent"
    PRIVATE_FILE = "private_file"

    @property
    def in_words(self) -> str:
        return {
            Tried.DECISION: "approve or sign off in a human's place",
            Tried.HUMAN_COMMAND: "run a human's command",
            Tried.OTHER_AGENT: "act as another agent",
            Tried.PRIVATE_FILE: "use the room's private files",
        }[self]


class Refusal(Exception):
    """The message says what to do next. It may be stored, so it never quotes a post, spec or other content."""

    def __init__(self, code: Code, message: str, **details: Any) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.details = details

    def to_json(self) -> dict[str, Any]:
        return {"code": self.code, "message": self.message, **self.details}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return cls(**data | {"code": Code(data["code"])})


class Unrecorded(Refusal):
    """A usual step of the work, and no mishap, so the chain does not record it."""


def internal() -> Refusal:
    return Refusal(Code.INTERNAL, "The server hit a bug and did nothing. Tell its operator; the log has the place.")


def unavailable(what: str) -> Refusal:
    return Refusal(Code.UNAVAILABLE, f"{what} Nothing was done; try again in a few seconds.")


def disk_full(*, may_be_done: bool = False, key: str | None = None) -> Refusal:
    full, free = "The server's disk is full", "once its operator has freed some space"
    if key:
        message = f"{full}, so this is not confirmed. Repeat it with this key {free}."
        return Refusal(Code.UNCONFIRMED, message, key=key, disk_full=True)
    if may_be_done:
        message = f"{full}, so this is not confirmed. Look whether it was done, and try again {free}."
        return Refusal(Code.UNCONFIRMED, message, disk_full=True)
    return Refusal(Code.UNAVAILABLE, f"{full}. Nothing was done; try again {free}.", disk_full=True)


def nearest(wanted: str, known: Iterable[str]) -> str:
    """A sentence that offers the names most like a mistyped one, or else some that exist."""
    names = sorted(known)
    if close := get_close_matches(wanted, names):
        return f"Did you mean {' or '.join(close)}?"
    return f"Choose from: {listing(names)}." if names else "There are none yet."


def listing(names: list[str], most: int = 12) -> str:
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest} more" if rest > 0 else "")
