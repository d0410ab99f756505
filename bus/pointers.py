"""Pointers say where to look, never what is there. Notices carry them on an identity's inbox subject."""

from enum import StrEnum
from typing import NotRequired

from typing_extensions import TypedDict


class Reason(StrEnum):
    ASK = "ask"
    ANSWER = "answer"
    HANDOFF = "handoff"
    CLAIM = "claim"
    NOTE = "note"
    APPROVAL = "approval"
    TERMINAL_OK = "terminal_ok"
    ASSIGNED = "assigned"
    OFFERED = "offered"
    REWORK = "rework"
    REVIEW = "review"
    RESUME = "resume"  # a claim that the agent holds. It is in no inbox: a session asks for these
    STRANDED = "stranded"
    RELEASED = "released"
    EXPIRED = "expired"
    REASSIGNED = "reassigned"
    DONE = "done"
    REJECTED = "rejected"
    CANCELLED = "cancelled"
    LEFT = "left"
    QUARANTINE = "quarantine"
    LOOP = "loop"
    ATTEMPT = "attempt"
    STOPPED = "stopped"
    DELEGATION = "delegation"
    DECLINED = "declined"
    TENSION = "tension"
    PROPOSAL = "proposal"
    OBJECTION = "objection"
    ADOPTED = "adopted"
    TENSION_DROPPED = "tension_dropped"


class Pointer(TypedDict):
    id: str
    circle: str
    seq: int
    reason: Reason
    task: str | None


class Notice(TypedDict):
    """A hint that the inbox has these pointers. With none, it only finds out whether anyone listens."""

    pointers: list[Pointer]
    dropped: NotRequired[int]  # how many pointers a full inbox lost; only when the inbox was read whole
    reread: NotRequired[bool]  # hints may have been missed, or the token may have ended: read the inbox again
    ping: NotRequired[str]  # the waker answers with a pong, and wakes nobody


DROPPED = "dropped"  # the id by which the count of lost pointers is dismissed
ADOPTION = "adoption"  # in the human's queue, beside the reasons: a proposal whose consent period is over
PROMPT = "prompt"  # likewise: a session waits at a dialog
STALLED = "stalled"  # likewise: work has stopped
BROKEN = "broken"  # likewise: a log that does not verify
OFFER = "offer"  # likewise, for an admin: another tenant offers to share a circle
LEADERLESS = "leaderless"  # likewise: a circle has no Lead Link left
