"""Reading who is where: circles, members, roles, identities, tenants and machines."""

from collections import Counter, defaultdict

from actors.directory.issuing import require_admin
from actors.queries.pages import page, total_of
from actors.queries.reader import Reader
from actors.rules.model.state import Member
from actors.runtime.announce import who_listens
from actors.store.statements import (
    ACCOUNT,
    CIRCLE_COUNTS,
    IDENTITY,
    IDENTITY_NAMED,
    IDENTITY_PAGE,
    MACHINE_PAGE,
    MEMBERSHIPS,
    TENANT_PAGE,
)
from bus import limits
from bus.access.identity import Kind
from bus.contract.browsers import Account
from bus.contract.circles import ListCircles, ListRoles, Members
from bus.contract.directory import ListIdentities, ListTenants
from bus.contract.machines import ListMachines, Ping
from bus.contract.tasks import State
from bus.refusals import Code, Refusal
from bus.wire import Json

LISTED_CIRCLES = 20  # per identity


async def members(reader: Reader, query: Members) -> Json:
    circle, offset = await reader.circle(query.circle), int(query.cursor or 0)
    shown = sorted(circle.members.values(), key=lambda member: member.name)[offset : offset + limits.PAGE_ITEMS]
    listeners = await who_listens(reader.bus, circle, (member.id for member in shown))
    claims = Counter(task.assignee for task in circle.open_tasks() if task.state is State.CLAIMED)
    lines = [
        {
            "name": member.name,
            "kind": member.kind,
            "roles": [role.name for role in circle.roles_of(member.id)],
            "state": _state(reader, circle.id, member, claims[member.id]),
            "listening": member.id in listeners,
        }
        for member in shown
    ]
    return {"circle": circle.name} | page("members", lines, offset, len(circle.members))


def _state(reader: Reader, circle: str, member: Member, claims: int) -> str:
    if member.kind is Kind.AGENT and reader.brakes.touch(member.id, [circle]):
        return "stopped"
    return "working" if claims else "free"


async def list_roles(reader: Reader, query: ListRoles) -> Json:
    circle = await reader.circle(query.circle)
    roles = [
        {
            "name": role.name,
            "custom": role.id in circle.custom_roles,
            "rights": role.rights,
            "holders": sorted(circle.members[id_].name for id_ in circle.holding(role.id)),
        }
        for role in circle.roles.values()
    ]
    return {"circle": circle.name, "roles": roles}


async def list_circles(reader: Reader, query: ListCircles) -> Json:
    offset = int(query.cursor or 0)
    seats = list(reader.seats.values())[offset : offset + limits.PAGE_ITEMS]
    counts = {row.pop("id"): row for row in await reader.db.rows(CIRCLE_COUNTS, [seat.id for seat in seats])}
    lines = [
        {"name": seat.name, "id": seat.id, "roles": [role.name for role in seat.roles], "rights": reader.rights(seat)}
        | counts[seat.id]
        | seat.marks
        | {"head": seat.head, "settings": seat.policy}
        for seat in seats
    ]
    return page("circles", lines, offset, len(reader.seats))


async def list_identities(reader: Reader, query: ListIdentities) -> Json:
    await require_admin(reader.db, reader.me)
    offset = int(query.cursor or 0)
    rows = await reader.db.rows(IDENTITY_PAGE, reader.me.tenant, offset, limits.PAGE_ITEMS, reader.now)
    total, shared = total_of(rows), defaultdict(list)
    for row in await reader.db.rows(MEMBERSHIPS, [row["id"] for row in rows], list(reader.seats)):
        shared[row["identity"]].append(reader.seats[row["circle"]].name)
    lines = [row | {"circles": sorted(shared[row["id"]])[:LISTED_CIRCLES]} for row in rows]
    return page("identities", lines, offset, total)


async def list_tenants(reader: Reader, query: ListTenants) -> Json:
    [me] = await reader.db.rows(IDENTITY, reader.me.id)
    offset = int(query.cursor or 0)
    rows = await reader.db.rows(TENANT_PAGE, None if me["owner"] else reader.me.tenant, offset, limits.PAGE_ITEMS)
    return page("tenants", rows, offset, total_of(rows))


async def list_machines(reader: Reader, query: ListMachines) -> Json:
    await require_admin(reader.db, reader.me)
    offset = int(query.cursor or 0)
    rows = await reader.db.rows(MACHINE_PAGE, reader.me.tenant, offset, limits.PAGE_ITEMS)
    return page("machines", rows, offset, total_of(rows))


async def account(reader: Reader, _: Account) -> Json:
    """A webhook's URL is often its password, so only its host is given back."""
    [found] = await reader.db.rows(ACCOUNT, reader.me.id, reader.me.token, reader.now)
    if webhook := found["webhook"]:
        webhook["host"] = webhook.pop("url").split("/")[2].partition("?")[0].rpartition("@")[2]
    return found


async def ping_target(reader: Reader, query: Ping) -> Json:
    """What the door needs to ping an agent. You can ping yourself and those you share a circle with; an admin, all."""
    [me] = await reader.db.rows(IDENTITY, reader.me.id)
    agent = await reader.db.row(IDENTITY_NAMED, reader.me.tenant, query.identity)
    shared = await reader.db.rows(MEMBERSHIPS, [agent["id"]], list(reader.seats)) if agent else []
    if not agent or agent["kind"] != Kind.AGENT or not (shared or me["admin"] or agent["id"] == reader.me.id):
        raise Refusal(Code.NOT_FOUND, f"There is no agent {query.identity}. See: agent-room circle members")
    circles = {row["circle"]: reader.seats[row["circle"]].name for row in shared}
    running = {id_: name for id_, name in circles.items() if not reader.brakes.touch(agent["id"], [id_])}
    stopped = not running and reader.brakes.touch(agent["id"], circles)  # one stopped circle is not all
    return agent | {"circles": running or circles, "stopped": stopped}
