"""Tenants, identities and tokens."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from bus import limits
from bus.access.identity import Kind
from bus.contract.base import Query, Request
from bus.contract.fields import Cursor, Hash, Id, Key, MemberName, Name, NewName, Rights, about, word

HELD_BY_RESTORE = "Stopped by a restore. Resume it if its token was not revoked after the backup."
TokenId = Annotated[str, StringConstraints(pattern=r"^[0-9a-f-]{8,36}$"), word()]
Grace = Annotated[int, Field(ge=0, le=30 * 24 * 3600)]


class CheckToken(Request):
    """From a door: who holds the token with this fingerprint, and in which circles."""

    service = "directory"

    fingerprint: Hash


class FindFingerprint(Request):
    """From a door: the fingerprint that starts so, if this room issued such a token or invite."""

    service = "directory"

    hint: str


class ReadMetrics(Request):
    """From a door: what a host has counted, as Prometheus text."""

    service = "metrics"


class CheckReady(Request):
    """From a door: whether a host answers and reaches the database."""

    service = "directory"


class CreateTenant(Request):
    """Make a tenant and its first admin, whose token is returned once. For the server's owner."""

    service = "directory"
    api = True

    name: NewName
    admin: NewName
    key: Key | None = about("Repeating the request with this key replaces a token that never arrived", None)


class ListTenants(Query):
    """All tenants for the server's owner; your own for anyone else."""

    api = True

    cursor: Cursor | None = about("`next` of the last page", None)


class CreateIdentity(Request):
    """Make an identity, whose token is returned once. For admins."""

    service = "directory"
    api = True

    name: NewName
    kind: Annotated[Literal[Kind.AGENT, Kind.HUMAN], word()] = Kind.AGENT
    admin: bool = about("Make a human an admin of the tenant", False)
    ceiling: Rights | None = about("The most that the token may do; by default all that its kind may", None)
    key: Key | None = about("Repeating the request with this key replaces a token that never arrived", None)


class RotateToken(Request):
    """Give an identity a new token, which is returned once. Its old ones end after a grace period."""

    service = "directory"
    api = True

    identity: MemberName = about("For the owner, also `admin@tenant` if no admin there can sign in")
    grace_s: Grace = about("How long the old tokens still work", limits.GRACE_S)
    keep_old: bool = about("Leave the old tokens as they are, until `finish_rotation`", False)
    key: Key | None = about("Repeating the request with this key replaces a token that never arrived", None)


class FinishRotation(Request):
    """Once the new token is saved, end the identity's others after a grace period."""

    service = "directory"
    api = True

    identity: Name
    token_id: Id = about("The new token's, from `rotate_token`")
    grace_s: Grace = about("How long the old tokens still work", limits.GRACE_S)


class RevokeToken(Request):
    """End an identity's tokens and invites at once. The identity stays, and a rotation gives it a new token."""

    service = "directory"
    api = True

    identity: Name
    token_id: TokenId | None = about("Only the token whose id starts so", None)


class ListIdentities(Query):
    """The tenant's identities. For admins."""

    api = True

    cursor: Cursor | None = about("`next` of the last page", None)
