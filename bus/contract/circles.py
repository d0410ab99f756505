"""Circles, their settings, and who holds which role in them."""

from typing import Annotated, Literal

from pydantic import Field

from bus.contract.base import CircleQuery, Command, Query, Request
from bus.contract.fields import DISTINCT, SEPARATED, Cursor, MemberName, Name, NewName, Rights, about

ClaimSeconds = Annotated[int, Field(ge=60, le=7 * 24 * 3600)]
QuotaFactor = Annotated[int, Field(ge=1, le=10)]
TurnCap = Annotated[int, Field(ge=4, le=100)]
RetentionDays = Annotated[int, Field(ge=0, le=3_650)]
Resettable = Literal[
    "terminal_ok", "claim_s", "quota_factor", "turn_cap", "tokens_per_hour", "retention_days", "consent_s"
]


class Status(Query):
    """Start here: you, your circles, roles, quota left, claims, tasks, open asks, reviews due and reservations."""

    tool = "room_status"
    api = True


class Members(CircleQuery):
    """List a circle's members: roles, state, and whether a post would wake each."""

    tool = "room_members"
    api = True

    cursor: Cursor | None = about("`next` of the last page", None)


class ListCircles(Query):
    """Your circles, with their settings."""

    api = True

    cursor: Cursor | None = about("`next` of the last page", None)


class CreateCircle(Request):
    """Make a circle, with you as its Lead Link. For admins."""

    service = "directory"
    api = True

    name: NewName


class SetCircle(Command):
    """Change a circle's settings."""

    api = True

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


class ListRoles(CircleQuery):
    """A circle's roles, with their rights and holders."""

    api = True


class DefineRole(Command):
    """Make a custom role, or change the rights of one."""

    api = True

    role: NewName
    rights: Rights


class EndRole(Command):
    """End a custom role. Whoever held no other leaves the circle."""

    api = True

    role: Name


class AssignRole(Command):
    """Give an identity a role. Its first role makes it a member."""

    api = True

    identity: MemberName
    role: Name = "contributor"


class UnassignRole(Command):
    """Take a role from a member. With its last role it leaves the circle."""

    api = True

    identity: MemberName
    role: Name | None = about("All of its roles by default", None)
