"""Evidence for outsiders: checkpoints, proofs, and the keys that sign them."""

from datetime import UTC, datetime
from typing import Annotated, NotRequired, Self

from pydantic import AfterValidator, AwareDatetime, StringConstraints, model_validator
from typing_extensions import TypedDict

from bus.contract.base import CircleQuery, Query, Request
from bus.contract.fields import TaskRef, about
from bus.contract.results import Time
from bus.wire import Json


def _in_utc(moment: datetime) -> datetime:
    if not 2000 <= moment.year < 9000:
        raise ValueError("Give a time after the year 2000")
    return moment.astimezone(UTC)


Moment = Annotated[AwareDatetime, AfterValidator(_in_utc)]


class SignedHead(TypedDict):
    circle: str
    size: int
    head: str
    checkpoint: str
    keys: list[str]
    proof: NotRequired[list[str] | None]


class GetCheckpoint(CircleQuery[SignedHead]):
    """Verify what is new, and sign the circle's head. Refused as `blocked` while its log does not verify."""

    service = "verifier"
    api = True

    since: Annotated[str, StringConstraints(max_length=2_000)] | None = about(
        "A checkpoint that you kept; the result then has a consistency `proof` from it, or null if there is none", None
    )


class ProofFile(TypedDict):
    task: str
    lines: list[str]


class GetProof(CircleQuery[ProofFile]):
    """The `lines` of a file that proves who approved, delivered and signed off a task."""

    service = "verifier"
    api = True

    task: TaskRef


class Fault(TypedDict):
    seq: int
    why: str
    since: Time


class Verification(TypedDict):
    """`size` entries are signed. `full_at` is when the last check of the whole log began."""

    circle: str
    name: str
    head: int
    size: int
    checked_at: Time | None
    full_at: Time | None
    fault: Fault | None
    now: Time


class VerifyCircle(CircleQuery[Verification]):
    """Check the whole log and the state tables. On a long log it goes on after this returns, until `full_at` moves."""

    service = "verifier"
    api = True


class GetVerification(CircleQuery[Verification]):
    """How far the verifier has got in a circle, and the `fault` that it found, if any."""

    api = True


class StoredLink(TypedDict):
    seq: int
    entry: str
    hash: str
    salt: str | None
    words: str | None


class TaskLinks(TypedDict):
    circle: str
    task: str
    links: list[StoredLink]
    issuers: dict[str, str | None]


class GetTaskLinks(CircleQuery[TaskLinks]):
    """From the verifier: the entries that a task's proof consists of."""

    task: TaskRef


class KeyLine(TypedDict):
    key: str
    since: Time


class KeyList(TypedDict):
    keys: list[KeyLine]


class ListKeys(Query[KeyList]):
    """The keys that verify this server's checkpoints, the current one first."""

    service = "verifier"
    api = True


class RotateKey(Request[KeyList]):
    """Sign with a new key from now on. The old ones stay listed. For the server's owner."""

    service = "verifier"
    api = True


class DecisionLines(TypedDict):
    lines: list[str]
    next: str | None


class ExportDecisions(Query[DecisionLines]):
    """The next `lines` of the signed file with a tenant's decisions and audit rows in a range of time. For admins."""

    service = "verifier"
    api = True

    since: Moment
    until: Moment = about("The first moment that is left out")
    cursor: Annotated[str, StringConstraints(max_length=2_000)] | None = about("`next` of the last page", None)

    @model_validator(mode="after")
    def _runs_forward(self) -> Self:
        if self.until <= self.since:
            raise ValueError("`until` must come after `since`")
        return self


class UnsignedDecisions(TypedDict):
    tenant: str
    lines: list[Json]
    next: str | None


class ReadDecisions(Query[UnsignedDecisions]):
    """From the verifier: one page of that file."""

    since: Moment
    until: Moment
    place: str | None = None
