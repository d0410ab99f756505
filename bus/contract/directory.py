"""Tenants, identities and tokens."""

from typing import Annotated, Literal, NotRequired

from pydantic import Field, StringConstraints
from typing_extensions import TypedDict

from bus import limits
from bus.access.identity import Kind, Right
from bus.contract.base import Query, Request
from bus.contract.fields import CircleRef, Cursor, Hash, Id, Key, MemberName, Name, NewName, Rights, about, word
from bus.contract.results import Paged, Time
from bus.wire import Json

HELD_BY_RESTORE = "Stopped by a restore. Resume it if its token was not revoked after the backup."
TokenId = Annotated[str, StringConstraints(pattern=r"^[0-9a-f-]{8,36}$"), word()]
Grace = Annotated[int, Field(ge=0, le=30 * 24 * 3600)]


class TokenHolder(TypedDict):
    """It is empty if the token does not work."""

    principal: NotRequired[Json]
    circles: NotRequired[dict[str, str]]
    valid_s: NotRequired[float | None]
    tickets: NotRequired[list[str]]
    partial: NotRequired[bool]


class CheckToken(Request[TokenHolder]):
    """From a door: who holds the token with this fingerprint, and in which circles."""

    service = "directory"

    fingerprint: Hash
    circle: CircleRef | None = about("One to include, if the holder is in too many to list", None)


class KnownFingerprint(TypedDict):
    fingerprint: str | None


class FindFingerprint(Request[KnownFingerprint]):
    """From a door: the fingerprint that starts so, if this room issued such a token or invite."""

    service = "directory"

    hint: str


class HostMetrics(TypedDict):
    metrics: str


class ReadMetrics(Request[HostMetrics]):
    """From a door: what a host has counted, as Prometheus text."""

    service = "metrics"


class Readiness(TypedDict):
    ready: bool
    now: Time


class CheckReady(Request[Readiness]):
    """From a door: whether a host answers and reaches the database."""

    service = "directory"


class WithToken(TypedDict):
    token: str


class NewTenant(WithToken):
    tenant: str
    id: str
    admin: str


class CreateTenant(Request[NewTenant]):
    """Make a tenant and its first admin, whose token is returned once. For the server's owner."""

    service = "directory"
    api = True

    name: NewName
    admin: NewName
    throwaway: bool = about("It cannot share circles, and is deleted after a day", False)
    key: Key | None = about("Repeating the request with this key replaces a token that never arrived", None)


class RemovedTenant(TypedDict):
    tenant: str
    entries: int


class RemoveTenant(Request[RemovedTenant]):
    """Delete a tenant with all its logs. For the server's owner, once none of its admins can sign in."""

    service = "directory"
    api = True

    name: Name


class TenantLine(TypedDict):
    name: str
    id: str
    created_at: Time
    found_rooms: str
    identities: int
    circles: int
    admins: list[str]


class TenantList(Paged):
    tenants: list[TenantLine]


class ListTenants(Query[TenantList]):
    """All tenants for the server's owner; your own for anyone else."""

    api = True

    cursor: Cursor | None = about("`next` of the last page", None)


class NewIdentity(WithToken):
    name: str
    id: str
    kind: Kind
    human: str | None
    ceiling: list[Right]


class CreateIdentity(Request[NewIdentity]):
    """Make an agent of your own, whose token is returned once. An admin can make a human too."""

    service = "directory"
    api = True

    name: NewName
    kind: Annotated[Literal[Kind.AGENT, Kind.HUMAN], word()] = Kind.AGENT
    admin: bool = about("Make a human an admin of the tenant", False)
    ceiling: Rights | None = about("The most that the token may do; by default all that its kind may", None)
    key: Key | None = about("Repeating the request with this key replaces a token that never arrived", None)


class NewToken(WithToken):
    name: str
    id: str
    kind: Kind
    token_id: str
    old_tokens_end_at: NotRequired[Time]


class RotateToken(Request[NewToken]):
    """Give an identity a new token, which is returned once. Its old ones end after a grace period."""

    service = "directory"
    api = True

    identity: MemberName = about("For the owner, also `admin@tenant` if no admin there can sign in")
    grace_s: Grace = about("How long the old tokens still work", limits.GRACE_S)
    keep_old: bool = about("Leave the old tokens as they are, until `finish_rotation`", False)
    key: Key | None = about("Repeating the request with this key replaces a token that never arrived", None)


class FinishedRotation(TypedDict):
    name: str
    old_tokens_end_at: Time


class FinishRotation(Request[FinishedRotation]):
    """Once the new token is saved, end the identity's others after a grace period."""

    service = "directory"
    api = True

    identity: Name
    token_id: Id = about("The new token's, from `rotate_token`")
    grace_s: Grace = about("How long the old tokens still work", limits.GRACE_S)


class RevokedTokens(TypedDict):
    name: str
    id: str
    revoked: int


class RevokeToken(Request[RevokedTokens]):
    """End an identity's tokens and invites at once. The identity stays, and a rotation gives it a new token."""

    service = "directory"
    api = True

    identity: Name
    token_id: TokenId | None = about("Only the token whose id starts so", None)


class TokenLine(TypedDict):
    id: str
    machine: str | None
    ends_at: Time | None
    browser: bool


class IdentityLine(TypedDict):
    name: str
    id: str
    kind: Kind
    human: str | None
    admin: bool
    created_at: Time
    ceiling: list[Right] | None
    tokens: list[TokenLine]
    circles: list[str]


class IdentityList(Paged):
    identities: list[IdentityLine]


class ListIdentities(Query[IdentityList]):
    """You and your agents; for an admin, all of the tenant's identities."""

    api = True

    cursor: Cursor | None = about("`next` of the last page", None)
