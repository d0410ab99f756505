"""Where a task stands, and why it has stalled. `agent-room waiting` needs these, and starts without pydantic."""

from enum import StrEnum


class State(StrEnum):
    PROPOSED = "proposed"
    APPROVED = "approved"
    CLAIMED = "claimed"
    SUBMITTED = "submitted"
    REWORK = "rework"
    DONE = "done"
    REJECTED = "rejected"
    CANCELLED = "cancelled"


OPEN_STATES = frozenset(State) - {State.DONE, State.REJECTED, State.CANCELLED}


class Stall(StrEnum):
    """Why work has stopped."""

    ENDED = "ended"
    FAILING = "failing"
    SILENT = "silent"
    REVOKED = "revoked"
    EXPIRED = "expired"
    UNHEARD = "unheard"
    IDLE = "idle"
    UNCHECKED = "unchecked"  # no checker takes a delivery
