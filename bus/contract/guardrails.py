"""The brakes: kill switches, moderation, loops and the audit list."""

from enum import StrEnum
from typing import Annotated, NotRequired, Self

from pydantic import StringConstraints, model_validator
from typing_extensions import TypedDict

from bus.contract.base import CircleQuery, Command, Query, R, Request
from bus.contract.fields import CircleRef, Cursor, Id, Limit, Name, Note, Seq, TaskRef, about, word
from bus.contract.posts import Reached
from bus.contract.references import Also, References
from bus.contract.results import Nothing, Paged, Quoting, Telling, Time
from bus.refusals import Code


class Level(StrEnum):
    TOKEN = "token"
    IDENTITY = "identity"
    CIRCLE = "circle"
    TENANT = "tenant"
    SERVER = "server"


class Switched(TypedDict):
    """`changed` is false if it already was so. The counts come with `release_claims` and `message`."""

    level: Level
    name: str | None
    stopped: bool
    changed: bool
    released: NotRequired[int]
    circles_unconfirmed: NotRequired[int]
    message_kept_for: NotRequired[int]
    message_not_kept_for: NotRequired[int]


class Switching(Request[R]):
    service = "switch"

    level: Annotated[Level, word()] | None
    name: CircleRef | None = about(
        "A token's id, or an agent, circle or tenant. Your own tenant by default; none for the server", None
    )

    @model_validator(mode="after")
    def _names_what_its_level_needs(self) -> Self:
        if self.name is None and self.level in (Level.TOKEN, Level.IDENTITY):
            raise ValueError(f"Give the `name` of the {self.level}")
        if self.name and self.level is Level.SERVER:
            raise ValueError("The server has no `name`. Leave it out")
        return self


class Stop(Switching[Switched]):
    """Stop agents. Once this returns, nothing more of theirs is read or committed. Humans keep working."""

    api = True

    level: Annotated[Level, word()]
    reason: Note = about("For other humans; agents do not see it")
    message: Note | None = about(
        "For the agents: in each refusal, and in their circle's log for after the resume", None
    )
    release_claims: bool = about("Also release the claims of the agents stopped", False)


class Resume(Switching[Switched]):
    """Undo a stop. Wakers catch up by themselves."""

    api = True

    level: Annotated[Level, word()] | None = None
    switch: Seq | None = about("The `id` from `list_switches`, in place of `level` and `name`", None)

    @model_validator(mode="after")
    def _names_one_switch(self) -> Self:
        if (self.switch is None) == (self.level is None):
            raise ValueError("Give either `switch`, or `level` with its `name`")
        return self


class SwitchLine(TypedDict):
    id: int
    level: Level
    name: str | None
    agent: str | None
    tenant: str | None
    reason: str
    message: str | None
    stopped_by: str
    stopped_at: Time
    resumed_by: str | None
    resumed_at: Time | None
    may_resume: bool


class SwitchList(Paged):
    switches: list[SwitchLine]


class ListSwitches(Query[SwitchList]):
    """The kill switches that are on in your tenant or for the server, with who threw each and why."""

    api = True

    history: bool = about("Also those that were resumed", False)
    cursor: Cursor | None = about("`next` of the last page", None)


class StopState(TypedDict):
    stopped: bool
    level: NotRequired[Level]
    message: NotRequired[str]
    names: NotRequired[list[str]]  # of an agent that was renamed: its name, then the earlier ones


class Standing(Query[StopState]):
    """From the edge, for the pre-tool hook: whether this agent should be working."""


class Counted(TypedDict):
    count: int


class ReleaseClaims(Command[Counted]):
    """From the kill switch: release the claims of one agent, or of all."""

    holder: Id | None = None
    tenant: Id | None = None  # the one that was stopped; if it is a guest here, the host's agents keep their claims


class TellStopped(Command[Counted]):
    """From the kill switch: keep a human's message for these agents, whom that human has stopped."""

    by: Id
    agents: list[Id]
    message: Note


class FlagLoop(Command[Nothing]):
    """From the loop watch: these agents are in a loop that spans circles."""

    agents: list[Id]


class SumUpRefusals(Command[Nothing]):
    """From the timers: record the refusals that were counted in the last minute."""


class HeldContent(TypedDict):
    circle: str
    seq: int
    kind: str
    author: str | None
    since: Time
    erased_at: Time
    patterns: list[str]
    body: str


class QuarantineList(Paged, Quoting):
    quarantine: list[HeldContent]


class ListQuarantine(CircleQuery[QuarantineList]):
    """What is in quarantine, oldest first, with each secret masked."""

    api = True

    cursor: Cursor | None = about("`next` of the last page", None)


class QuotaLimit(TypedDict):
    most: int
    says: str


class QuotaList(TypedDict):
    """Each of `left` has an agent's `name`, and what it has left of each of the `limits`."""

    limits: dict[str, QuotaLimit]
    turn_cap: int
    usual_turn_cap: int
    left: list[dict[str, str | int]]


class ListQuotas(CircleQuery[QuotaList]):
    """A circle's limits, and what each agent has left of them."""

    api = True


class ReleaseContent(Command[Reached]):
    """Let a quarantined post or artifact through as it is. A post's recipients get their pointers now."""

    api = True

    seq: Seq

    def refers_to(self) -> References:
        return References(seqs=[self.seq])


class KnownCopy(TypedDict):
    seq: int
    kind: str
    task: NotRequired[str]
    yours: bool


class Erasure(Telling):
    erased: list[int]
    copies: list[KnownCopy]
    more_copies: NotRequired[int]


class EraseContent(Command[Erasure]):
    """Erase words for good: those of one entry, or all of a task's. The result's `copies` may still hold them."""

    api = True

    seq: Seq | None = None
    task: TaskRef | None = None
    copies: bool = about("Also erase the known copies, such as the specs of a task that was made from this ask", False)

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if (self.seq is None) == (self.task is None):
            raise ValueError("Give either `seq` or `task`")
        return self

    def refers_to(self) -> References:
        return References(seqs=[self.seq], tasks=[self.task], also=[Also.TASK_CONTENTS])


class ExpireQuarantine(Command[Nothing]):
    """From the timers: erase what nobody released in time."""

    seq: Seq

    def refers_to(self) -> References:
        return References(seqs=[self.seq])


class NoteRefusal(Request[Nothing]):
    """From a door: a refusal that no chain records."""

    service = "audit"

    action: Annotated[str, StringConstraints(pattern=r"^[a-z_]{1,40}$")]
    code: Code


class AuditLine(TypedDict):
    """`who` and `says` are the row as a sentence."""

    at: Time
    identity: str | None
    action: str
    code: Code | None
    times: int
    seq: int | None
    target: str | None
    who: str
    says: str


class AuditList(TypedDict):
    audit: list[AuditLine]
    next: str | None


class ListAudit(Query[AuditList]):
    """The tenant's audit rows, newest first. For admins."""

    api = True

    identity: Name | None = about("Only what this identity did or tried", None)
    cursor: Cursor | None = about("`next` of the last page", None)
    limit: Limit = 50
