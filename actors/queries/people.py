"""Reading who is where: circles, members, roles, identities, tenants and machines."""

from collections import Counter
from typing import Literal

from actors.directory.channels import host_of
from actors.directory.issuing import is_admin
from actors.queries.pages import page, rows_as, total_of
from actors.queries.reader import Reader
from actors.queries.registry import answers
from actors.rules.model.seats import Seat
from actors.rules.model.state import Member
from actors.store.statements import (
    ACCOUNT,
    CIRCLE_COUNTS,
    CIRCLE_PAGE,
    CIRCLES_IN_COMMON,
    IDENTITY,
    IDENTITY_NAMED,
    IDENTITY_PAGE,
    MACHINE_PAGE,
    MEMBERSHIPS,
    TENANT_PAGE,
)
from bus import limits
from bus.access.identity import Kind
from bus.contract.browsers import Account, OwnAccount
from bus.contract.circles import (
    CircleLine,
    CircleList,
    GetCircleLine,
    ListCircles,
    ListRoles,
    MemberLine,
    MemberList,
    Members,
    RoleLine,
    RoleList,
)
from bus.contract.directory import IdentityLine, IdentityList, ListIdentities, ListTenants, TenantLine, TenantList
from bus.contract.machines import FindPingTarget, ListMachines, MachineLine, MachineList, PingTarget
from bus.contract.states import State
from bus.refusals import Code, Refusal


@answers(Members)
async def members(reader: Reader, query: Members) -> MemberList:
    circle, offset = await reader.circle(query.circle), int(query.cursor or 0)
    listed = sorted(circle.members.values(), key=lambda member: member.name)[offset : offset + limits.PAGE_ITEMS]
    roll = await reader.roll(member.id for member in listed)
    # A guest is not told the name of a human who is neither a member nor of the guest's own tenant.
    known = [
        each.human for each in listed if each.human in circle.members or circle.tenant_of(each.id) == reader.me.tenant
    ]
    humans = await reader.names(known)
    claims = Counter(task.assignee for task in circle.open_tasks() if task.state is State.CLAIMED)
    lines: list[MemberLine] = [
        {
            "name": member.name,
            "kind": member.kind,
            "human": humans.of(member.human, circle.id),
            "roles": [role.name for role in circle.roles_of(member.id)],
            "state": _state(reader, circle.id, member, claims[member.id]),
            "listening": member.id in roll.listeners,
        }
        for member in listed
    ]
    for line, member in zip(lines, listed, strict=True):
        if member.kind is Kind.AGENT:
            line["presence"] = roll.of(member.id, circle.id).presence
    shown, paged = page(lines, offset, len(circle.members))
    return {"circle": circle.name, "members": shown, **paged}


def _state(reader: Reader, circle: str, member: Member, claims: int) -> Literal["free", "working", "stopped"]:
    if member.kind is Kind.AGENT and reader.brakes.touch(member.id, [circle]):
        return "stopped"
    return "working" if claims else "free"


@answers(ListRoles)
async def list_roles(reader: Reader, query: ListRoles) -> RoleList:
    circle = await reader.circle(query.circle)
    roles: list[RoleLine] = [
        {
            "name": role.name,
            "custom": role.id in circle.custom_roles,
            "rights": sorted(role.rights),
            "holders": sorted(circle.members[id_].name for id_ in circle.holding(role.id)),
        }
        for role in circle.roles.values()
    ]
    return {"circle": circle.name, "roles": roles}


@answers(ListCircles, seated=False)
async def list_circles(reader: Reader, query: ListCircles) -> CircleList:
    offset = int(query.cursor or 0)
    rows = await reader.db.rows(CIRCLE_PAGE, reader.me.id, reader.me.tenant, query.archived, offset, limits.PAGE_ITEMS)
    reader = await reader.also_in(row["id"] for row in rows)
    shown, paged = page(await circle_lines(reader, list(reader.seats.values())), offset, total_of(rows))
    return {"circles": shown, **paged}


@answers(GetCircleLine)
async def get_circle_line(reader: Reader, query: GetCircleLine) -> CircleLine:
    [line] = await circle_lines(reader, [reader.seat(query.circle)])
    return line


async def circle_lines(reader: Reader, seats: list[Seat]) -> list[CircleLine]:
    counts = {row.pop("id"): row for row in await reader.db.rows(CIRCLE_COUNTS, [seat.id for seat in seats])}
    return [
        {
            "name": seat.name,
            "id": seat.id,
            "roles": [role.name for role in seat.roles],
            "rights": sorted(reader.rights(seat)),
            **seat.marks,
            "members": counts[seat.id]["members"],
            "agents": counts[seat.id]["agents"],
            "open_tasks": counts[seat.id]["open_tasks"],
            "head": seat.head,
            "settings": seat.policy.settings,
        }
        for seat in seats
    ]


@answers(ListIdentities, seated=False)
async def list_identities(reader: Reader, query: ListIdentities) -> IdentityList:
    offset, whose = int(query.cursor or 0), await _only_own(reader)
    rows = await reader.db.rows(IDENTITY_PAGE, reader.me.tenant, offset, limits.PAGE_ITEMS, reader.now, whose)
    total, ids, me = total_of(rows), [row["id"] for row in rows], reader.me
    shared = await reader.db.rows(CIRCLES_IN_COMMON, ids, me.id, me.tenant, limits.FEW_CIRCLES, limits.LISTED_CIRCLES)
    lines = [row | circles for row, circles in zip(rows, shared, strict=True)]
    shown, paged = page(rows_as(IdentityLine, lines), offset, total)
    return {"identities": shown, **paged}


async def _only_own(reader: Reader) -> str | None:
    """The human whose agents and machines are listed; None for an admin, who sees everyone's."""
    return None if await is_admin(reader.db, reader.me) else reader.me.id


@answers(ListTenants, seated=False)
async def list_tenants(reader: Reader, query: ListTenants) -> TenantList:
    [me] = await reader.db.rows(IDENTITY, reader.me.id)
    offset = int(query.cursor or 0)
    rows = await reader.db.rows(TENANT_PAGE, None if me["owner"] else reader.me.tenant, offset, limits.PAGE_ITEMS)
    shown, paged = page(rows_as(TenantLine, rows), offset, total_of(rows))
    return {"tenants": shown, **paged}


@answers(ListMachines, seated=False)
async def list_machines(reader: Reader, query: ListMachines) -> MachineList:
    offset = int(query.cursor or 0)
    rows = await reader.db.rows(MACHINE_PAGE, reader.me.tenant, offset, limits.PAGE_ITEMS, await _only_own(reader))
    shown, paged = page(rows_as(MachineLine, rows), offset, total_of(rows))
    return {"machines": shown, **paged}


@answers(Account, seated=False)
async def account(reader: Reader, _: Account) -> OwnAccount:
    """A webhook's URL is often its password, so only its host is given back."""
    [found] = await reader.db.rows(ACCOUNT, reader.me.id, reader.me.token, reader.now)
    if webhook := found["webhook"]:
        webhook["host"] = host_of(webhook.pop("url"))
    return OwnAccount(browsers=found["browsers"], webhook=webhook)


@answers(FindPingTarget)
async def ping_target(reader: Reader, query: FindPingTarget) -> PingTarget:
    """What the door needs to ping an agent. It must be you, yours or in a circle of yours, unless you are an admin."""
    [me] = await reader.db.rows(IDENTITY, reader.me.id)
    agent = await reader.db.row(IDENTITY_NAMED, reader.me.tenant, query.identity)
    shared = await reader.db.rows(MEMBERSHIPS, [agent["id"]], list(reader.seats)) if agent else []
    if (
        not agent
        or agent["kind"] != Kind.AGENT
        or not (shared or me["admin"] or reader.me.id in (agent["id"], agent["human"]))
    ):
        raise Refusal(Code.NOT_FOUND, f"There is no agent {query.identity}. See: agent-room circle members")
    circles = {row["circle"]: reader.seats[row["circle"]].name for row in shared}
    running = {id_: name for id_, name in circles.items() if not reader.brakes.touch(agent["id"], [id_])}
    stopped = not running and reader.brakes.touch(agent["id"], circles)  # it may still work in another circle
    where = (await reader.roll([agent["id"]])).of(agent["id"], next(iter(running or circles), None))
    return PingTarget(
        id=agent["id"],
        has_token=agent["has_token"],
        stopped=stopped,
        presence=where.presence,
        circles=running or circles,
    )
