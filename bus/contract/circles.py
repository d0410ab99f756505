"""Circles, their settings, and who holds which role in them."""

from typing import Annotated, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from bus.access.identity import Kind, Right
from bus.contract.base import CircleQuery, Command, Query, Request
from bus.contract.fields import DISTINCT, SEPARATED, Cursor, Key, MemberName, Name, NewName, Rights, Seq, TaskRef, about
from bus.contract.fleet import Presence
from bus.contract.references import Also, References
from bus.contract.reservations import ReservationLine
from bus.contract.results import Paged, Quoting, Telling, Time
from bus.contract.task_reads import TaskLine

ClaimSeconds = Annotated[int, Field(ge=60, le=7 * 24 * 3600)]
QuotaFactor = Annotated[int, Field(ge=1, le=10)]
TurnCap = Annotated[int, Field(ge=4, le=100)]
RetentionDays = Annotated[int, Field(ge=0, le=3_650)]
Resettable = Literal[
    "terminal_ok", "claim_s", "quota_factor", "turn_cap", "tokens_per_hour", "retention_days", "consent_s"
]


class CircleMarks(TypedDict):
    """`known_as` is your name in a shared circle, and `reads_from` the seq at which a guest's share begins."""

    found: NotRequired[bool]
    closed: NotRequired[bool]
    archived: NotRequired[bool]
    known_as: NotRequired[str]
    reads_from: NotRequired[int]


class OwnCircle(CircleMarks):
    """An agent gets `rights` and `quota_left` only if they differ from the circle before. `present` is its ticket."""

    name: str
    id: str
    roles: list[str]
    rights: NotRequired[list[Right]]
    present: NotRequired[bool]
    stopped: NotRequired[bool]
    quota_left: NotRequired[dict[str, int]]


class OpenAsk(TypedDict):
    circle: str
    seq: int
    since: Time
    body: str | None


class OwnStatus(Quoting):
    """`left` counts what each list leaves out."""

    name: str
    kind: Kind
    tenant: str
    human: NotRequired[str]
    admin: NotRequired[bool]
    owner: NotRequired[bool]
    passkeys: NotRequired[list[str]]  # the origins at which a human has one
    now: Time
    circles: list[OwnCircle]
    open_asks: list[OpenAsk]
    claims: list[TaskLine]
    assigned: list[TaskLine]
    reviews_due: list[TaskLine]
    requested: list[TaskLine]
    reservations: list[ReservationLine]
    pointers: int
    dropped: NotRequired[int]
    left: NotRequired[dict[str, int]]


class Status(Query[OwnStatus]):
    """Start here: you, your circles, roles, quota left, claims, tasks, open asks, reviews due and reservations."""

    tool = "room_status"
    api = True


class MemberLine(TypedDict):
    name: str
    kind: Kind
    human: str | None
    roles: list[str]
    state: Literal["free", "working", "stopped"]
    listening: bool
    presence: NotRequired[Presence]  # of an agent


class MemberList(Paged):
    circle: str
    members: list[MemberLine]


class Members(CircleQuery[MemberList]):
    """List a circle's members: roles, presence, and whether a post would wake each."""

    tool = "room_members"
    api = True

    cursor: Cursor | None = about("`next` of the last page", None)


class CircleSettings(TypedDict):
    terminal_ok: bool
    claim_s: int
    quota_factor: int
    turn_cap: int | None
    tokens_per_hour: int | None
    retention_days: int
    consent_s: int


class CircleLine(CircleMarks):
    name: str
    id: str
    roles: list[str]
    rights: list[Right]
    members: int
    agents: int
    open_tasks: int
    head: int
    settings: CircleSettings


class CircleList(Paged):
    circles: list[CircleLine]


class ListCircles(Query[CircleList]):
    """Your circles, with their settings."""

    api = True

    archived: bool = about("Also the archived ones", False)
    cursor: Cursor | None = about("`next` of the last page", None)


class GetCircleLine(CircleQuery[CircleLine]):
    """From the dashboard: one of your circles, as the list has it."""


class NewCircle(TypedDict):
    circle: str
    id: str


class CreateCircle(Request[NewCircle]):
    """Make a circle, with you as its Lead Link. For admins."""

    service = "directory"
    api = True

    name: NewName


class SettingsNow(Telling):
    circle: str
    settings: CircleSettings
    changed: bool
    archived: NotRequired[bool]


class SetCircle(Command[SettingsNow]):
    """Change a circle's settings, rename it or archive it."""

    api = True

    name: NewName | None = None
    archived: bool | None = about("Read-only and out of the lists. Nothing may be open", None)
    terminal_ok: bool | None = about("Whether work needs the terminal ok", None)
    claim_s: ClaimSeconds | None = about("How long a claim lasts, in seconds", None)
    quota_factor: QuotaFactor | None = about("Multiplies each agent's quotas", None)
    turn_cap: TurnCap | None = about("Posts that two agents may trade by themselves", None)
    tokens_per_hour: Annotated[int, Field(ge=1_000, le=200_000)] | None = about(
        "In a found room: how much text one machine may post", None
    )
    retention_days: RetentionDays | None = about("Erases older posts; 0 keeps them", None)
    consent_s: Annotated[int, Field(ge=1, le=14 * 24 * 3600)] | None = about("How long members can object", None)
    reset: Annotated[list[Resettable], SEPARATED, DISTINCT] = about("Settings that go back to their defaults", [])

    def refers_to(self) -> References:
        return References(circle_names=[self.name], also=[Also.OPEN_ASKS] if self.archived else [])


class RoleLine(TypedDict):
    name: str
    custom: bool
    rights: list[Right]
    holders: list[str]


class RoleList(TypedDict):
    circle: str
    roles: list[RoleLine]


class ListRoles(CircleQuery[RoleList]):
    """A circle's roles, with their rights and holders."""

    api = True


class RoleRights(Telling):
    role: str
    rights: list[Right]


class DefineRole(Command[RoleRights]):
    """Make a custom role, or change the rights of one."""

    api = True

    role: NewName
    rights: Rights


class EndedRole(Telling):
    role: str
    held_by: list[str]


class EndRole(Command[EndedRole]):
    """End a custom role. A member with no other role leaves the circle."""

    api = True

    role: Name


class RolesHeld(Telling):
    identity: str
    roles: list[str]
    notice: NotRequired[str]


class AssignRole(Command[RolesHeld]):
    """Give an identity a role. Its first role makes it a member.

    Without `manage` you can seat your own agents. An admin takes over a circle that has no Lead Link left by giving
    herself that role.
    """

    api = True

    identity: MemberName
    role: Name = "contributor"

    def refers_to(self) -> References:
        return References(identities=[self.identity.partition("@")[0]])


class UnassignRole(Command[RolesHeld]):
    """Take a role from a member. With its last role it leaves the circle."""

    api = True

    identity: MemberName
    role: Name | None = about("All of its roles by default", None)

    def refers_to(self) -> References:
        return References(identities=[self.identity.partition("@")[0]])


class CirclePlace(TypedDict):
    circle: str
    name: str


class LocateCircle(Query[CirclePlace]):
    """From a door: which of the caller's circles a command means, given what it refers to."""

    task: TaskRef | None = None
    seq: Seq | None = None
    key: Key | None = None
    for_work: bool = False
    for_files: bool = False
