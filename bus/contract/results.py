"""The parts that several operations' results share. A result is a plain dict, typed as it is on the wire."""

from collections.abc import Mapping
from typing import Annotated, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from bus.access.identity import Kind

AnyResult = Mapping[str, object]
Time = Annotated[str, Field(json_schema_extra={"format": "date-time"})]


class Nothing(TypedDict):
    """An empty object."""


class Quoting(TypedDict):
    trust: str


UNTRUSTED = "untrusted-agent-content"  # as `trust`, in every result that holds someone's words


class Paged(TypedDict):
    total: int
    next: str | None


class ToldMember(TypedDict):
    """A member who got a pointer. If `listening`, a waker heard it."""

    name: str
    kind: Kind
    listening: bool
    stopped: bool


class Telling(TypedDict):
    """A human's command also reports whom it reached."""

    told: NotRequired[list[ToldMember]]
    more_told: NotRequired[int]


class Scanned(TypedDict):
    quarantined: bool
    patterns: NotRequired[list[str]]
    notice: NotRequired[str]
