"""What waits for an identity: its pointers, and for a human the queue of decisions."""

from enum import StrEnum
from typing import Annotated, NotRequired, Self

from pydantic import Field, StringConstraints, model_validator
from typing_extensions import TypedDict

from bus import limits
from bus.contract.base import CircleQuery, Query, Request
from bus.contract.fields import CLEANED, SEPARATED, CircleRef, Cursor, Key, Limit, Seq, about, word
from bus.contract.results import Paged, Quoting, Time
from bus.contract.states import Stall, State
from bus.pointers import Notice, Pointer
from bus.prompts import PromptKind

PointerId = Annotated[str, StringConstraints(max_length=40), word(), CLEANED]


class InboxPage(TypedDict):
    """If you are in several circles, `circles` has the names of these pointers' circles, by id."""

    pointers: list[Pointer]
    total: int
    dropped: int
    next: str | None
    circles: NotRequired[dict[str, str]]
    notice: NotRequired[str]


class Inbox(Query[InboxPage]):
    """List your pointers from all circles, oldest first. Each stays until you act on it or dismiss it."""

    tool = "room_inbox"

    cursor: Cursor | None = about("`next` of the last page", None)
    limit: Limit = 50
    wait_s: float = about("Seconds to wait if there is none", 0, ge=0, le=limits.WAIT_S)


class OpenPointers(Query[Notice]):
    """From the edge, for a waker: the whole inbox as one notice."""


class HeldClaims(TypedDict):
    """With `waits`, the agent has an open ask, so it is right to be idle."""

    claims: list[Pointer]
    waits: bool


class OwnClaims(Query[HeldClaims]):
    """From the edge, for a session: a pointer for each claim. Its id stays the same until the task is delivered."""


class Dismissed(TypedDict):
    dismissed: int


class Dismiss(Request[Dismissed]):
    """Drop pointers that you have dealt with: by `ids`, or all of a `circle` `up_to` a seq."""

    service = "inbox"
    tool = "room_dismiss"
    destructive = True
    api = True

    ids: Annotated[list[PointerId], Field(max_length=limits.INBOX_POINTERS), SEPARATED] = about(
        "Pointer ids; `dropped` clears that count", []
    )
    circle: CircleRef | None = None
    up_to: Seq | None = None
    key: Key | None = None

    @model_validator(mode="after")
    def _names_pointers_one_way(self) -> Self:
        if bool(self.ids) == (self.up_to is not None):
            raise ValueError("Give either `ids`, or `up_to` (a seq) with its `circle`")
        return self


class Group(StrEnum):
    """The parts of the queue, the most urgent first."""

    BLOCKED = "blocked"  # an agent cannot go on
    DECIDE = "decide"
    READ = "read"


class QueueDetails(TypedDict, total=False):
    """What only some kinds of item have."""

    options: list[str]  # of an ask
    prompt: str | None  # this and the next five: of a prompt
    prompt_hash: str | None
    kind: PromptKind
    whole: bool
    repo: str | None
    title: str | None  # of the task, also in a stall
    machine: str
    why: Stall  # this and what follows: of a stall
    state: State
    more_tasks: int
    said: str


class QueueItem(QueueDetails):
    """`version` changes with whatever the decision rests on. Dismissing `pointers` clears an item that has them."""

    what: str
    group: Group
    circle: str
    who: str
    since: Time
    seq: int
    task: str | None
    text: str | None
    blocks: list[str]
    version: str
    pointers: NotRequired[list[str]]
    keeps: NotRequired[list[str]]


class HumanQueue(Paged, Quoting):
    waiting: list[QueueItem]
    groups: dict[str, int]
    now: Time


class Waiting(CircleQuery[HumanQueue]):
    """What waits for you, oldest first, in all your circles or in one."""

    api = True

    cursor: Cursor | None = about("`next` of the last page", None)
    limit: Limit = 100
    triage: bool = about("By `group` first: blocked agents, then other decisions, then what is only to read", False)
    group: Annotated[Group, word()] | None = about("Only this one", None)
    mine: bool = about("Only what concerns your own agents", False)
