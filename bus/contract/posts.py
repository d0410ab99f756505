"""Posting to a circle, and reading its log."""

from enum import StrEnum
from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from bus import limits
from bus.contract.base import CircleQuery, Command
from bus.contract.fields import CLEANED, DISTINCT, SEPARATED, Body, Cursor, Limit, MemberName, Seq, TaskRef, about, word


class PostKind(StrEnum):
    ASK = "ask"
    ANSWER = "answer"
    HANDOFF = "handoff"
    CLAIM = "claim"
    NOTE = "note"
    ACK = "ack"


class Topic(StrEnum):
    POSTS = "posts"
    DECISIONS = "decisions"
    TASKS = "tasks"
    REFUSALS = "refusals"


Recipients = Annotated[list[MemberName], Field(max_length=limits.RECIPIENTS), SEPARATED, DISTINCT]


class Post(Command):
    """Post to the circle. An ask with no `to` goes to the mediator, else the human. An ack wakes nobody."""

    tool = "room_post"
    api = True

    kind: Annotated[PostKind, word(question="ask")]
    body: Body
    to: Recipients = about("Names to wake; `human` is the Lead Link. Needed for handoff", [])
    reply_to: Seq | None = about("A post's seq. Needed for answer and ack", None)

    @model_validator(mode="after")
    def _has_what_its_kind_needs(self) -> Self:
        if self.kind in (PostKind.ANSWER, PostKind.ACK) and self.reply_to is None:
            raise ValueError(f"An {self.kind} needs `reply_to`: the seq of the post that it is for")
        if self.kind is PostKind.HANDOFF and not self.to:
            raise ValueError("A handoff needs `to`: who takes over")
        return self


class Read(CircleQuery):
    """Read posts and events in order: the latest, unless `after` is given. While `more`, call again with `next`."""

    tool = "room_read"
    api = True

    after: Seq | None = None
    before: Seq | None = None
    thread: Seq | None = about("Seq of any post in the thread", None)
    kind: Annotated[str, StringConstraints(max_length=40), word(question="ask"), CLEANED] | None = about(
        "Such as ask or task.done", None
    )
    query: Annotated[str, StringConstraints(max_length=limits.QUERY_CHARS), CLEANED] | None = about(
        "Search posts, tasks and artifacts for all these words, newest first; with no `circle`, in all", None
    )
    limit: Limit = 20

    @model_validator(mode="after")
    def _searches_no_thread(self) -> Self:
        if self.query and self.thread is not None:
            raise ValueError("Give `query` or `thread`, not both")
        return self


class ReadChain(Read):
    """The same as `read`, with each entry as a sentence, its thread, its hash, and whether it verifies."""

    tool = None  # type: ignore[assignment]

    topic: Annotated[Topic, word()] | None = about("Only such entries", None)
    member: MemberName | None = about("Only this member's entries", None)
    task: TaskRef | None = about("Only this task's entries", None)
    around: Annotated[Seq, Field(ge=1)] | None = about("The entries on both sides of this seq", None)
    cursor: Cursor | None = about("For the next page of a search", None)


class GetMessage(CircleQuery):
    """Get one post or event, such as the one that a pointer names."""

    tool = "room_get_message"
    api = True

    seq: Seq


class ExportPage(CircleQuery):
    """The next lines of a circle's export, with the head that they lead to."""

    api = True

    after: Seq = 0
    up_to: Seq | None = about("The last seq wanted; the head by default", None)
