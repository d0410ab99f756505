"""The digest: what happened in a human's circles since she last looked."""

import re
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Annotated

from pydantic import AfterValidator, AwareDatetime, Field, StringConstraints
from typing_extensions import TypedDict

from bus import limits
from bus.contract.base import CircleQuery, Request
from bus.contract.fields import CircleRef, about
from bus.contract.results import Nothing, Quoting, Time
from bus.contract.states import State
from bus.contract.usage import Costs

SPAN = re.compile(r"([0-9]{1,6}) ?(s|m|min|h|d|w)")
UNITS_S = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 24 * 3600, "w": 7 * 24 * 3600}


def span_or_time(text: str) -> timedelta | datetime:
    if span := SPAN.fullmatch(text.lower()):
        return timedelta(seconds=int(span[1]) * UNITS_S[span[2]])
    try:
        if (time := datetime.fromisoformat(text)).tzinfo:
            return time
    except ValueError:
        pass
    raise ValueError("Give a span such as 90m, 12h or 3d, or a time such as 2026-03-31T18:00Z")


def _checked(text: str) -> str:
    span_or_time(text)
    return text


Since = Annotated[str, StringConstraints(max_length=40, strip_whitespace=True), AfterValidator(_checked)]
CircleId = Annotated[str, StringConstraints(pattern=r"^[0-9a-f-]{36}$")]


class Finished(TypedDict):
    """`signed_by` is `system` if only its checks signed a step off. It and `at` are null for an unfinished plan."""

    task: str
    circle: str
    title: str | None
    state: State
    at: Time | None
    workers: list[str]
    signed_by: str | None
    landed: bool


class FinishedWork(Finished):
    """A task, or a plan with those `steps` that finished in this time. `steps_done` counts its earlier ones too."""

    steps: list[Finished]
    more_steps: int
    steps_done: int
    steps_in_all: int


class Landing(TypedDict):
    task: str
    circle: str
    title: str | None
    at: Time
    commit: str


class Stuck(TypedDict):
    """`what` is that of its item in your queue."""

    what: str
    circle: str
    task: str | None
    title: str | None
    who: str
    since: Time
    why: str


class Decided(TypedDict):
    circle: str
    seq: int
    at: Time
    who: str
    says: str


class WaitKind(StrEnum):
    ASK = "ask"
    APPROVAL = "approval"
    REVIEW = "review"
    PROMPT = "prompt"


class WaitsOfKind(TypedDict):
    """`open` of them still wait. `longest_s` is a whole wait, even if it began before the digest does."""

    what: WaitKind
    count: int
    open: int
    total_s: int
    longest_s: int
    longest_by: str


class Waits(TypedDict):
    """`total_s` adds up the agents' time. An agent that waits for two things at once counts once."""

    total_s: int
    open: int
    kinds: list[WaitsOfKind]


class DigestTotals(TypedDict):
    """`done` counts tasks and steps, and `plans_done` whole plans."""

    done: int
    plans_done: int
    landed: int
    stuck: int
    decided: int


class LeftOutOfDigest(TypedDict):
    """How many items each list lacks. With `unread`, more happened than one digest reads, so its totals are too low."""

    done: int
    landed: int
    stuck: int
    decided: int
    agents: int
    plans: int
    tasks: int
    unread: bool


class Digest(Quoting):
    """To move your place, pass `until` and `heads` to `mark_digest_read`."""

    since: Time
    until: Time
    totals: DigestTotals
    done: list[FinishedWork]
    landed: list[Landing]
    stuck: list[Stuck]
    decided: list[Decided]
    waiting: Waits
    tokens: Costs
    left: LeftOutOfDigest
    heads: dict[str, int]


class GetDigest(CircleQuery[Digest]):
    """What finished, landed, is stuck and was decided, with waits and cost, in all your circles or in one."""

    api = True

    since: Since | None = about("Such as `12h`, or a time; 31 days at most. By default, since you last read it", None)


class MarkDigestRead(Request[Nothing]):
    """Note that you have read a digest, so that the next one begins where it ended."""

    service = "digests"
    api = True

    circle: CircleRef | None = about("If the digest was of one circle", None)
    until: AwareDatetime
    heads: Annotated[dict[CircleId, Annotated[int, Field(ge=0, le=2**53)]], Field(max_length=limits.CIRCLES)] = about(
        "As in the digest", {}
    )
