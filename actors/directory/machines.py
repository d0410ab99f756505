"""Machines: how one gets its tokens without anyone pasting one, its label, and how it leaves."""

from datetime import datetime, timedelta

from actors.directory.issuing import LONG_AGO, ceiling_for, issue, mint, require_admin, stored_key, take_back
from actors.store.audit import audit
from actors.store.database import Sql
from actors.store.statements import (
    ADD_IDENTITY,
    ADD_INVITE,
    ADD_MACHINE,
    AUDIT,
    DELETE_MACHINE,
    END_INVITES_TO,
    IDENTITY_NAMED,
    INVITED_IDENTITIES,
    MACHINE_NAMED,
    PULL_BRAKES,
    REMOVE_MACHINE,
    RENAME_MACHINE,
    REPORTS_SINCE,
    SET_SENSOR,
    TAKE_INVITE,
)
from bus import limits
from bus.access import tokens
from bus.access.identity import Kind, Principal
from bus.contract.fleet import AddMachine, RemoveMachine, RenameMachine
from bus.contract.machines import InviteMachine, RedeemInvite
from bus.refusals import Code, Refusal
from bus.wire import Json


async def invite(db: Sql, request: InviteMachine, by: Principal, now: datetime) -> Json:
    await require_admin(db, by)
    recently = now - timedelta(seconds=limits.STALE_S)
    if not request.replace and await db.value(REPORTS_SINCE, by.tenant, request.machine, recently):
        why = f"A machine called {request.machine} is reporting, and a join under its label would end its reports."
        raise Refusal(Code.CONFLICT, f"{why} Choose another label. If it is the same machine, choose `replace`.")
    ceiling = ceiling_for(Kind.AGENT, request.ceiling, by)
    ids, made = [], []
    for name in request.identities:
        if await db.value(ADD_IDENTITY, by.tenant, name, Kind.AGENT, False, False):
            made.append(name)
        [identity] = await db.rows(IDENTITY_NAMED, by.tenant, name)
        if identity["kind"] != Kind.AGENT:
            raise Refusal(Code.INVALID, f"{name} is a human, and an invite holds only agents' tokens. Leave it out.")
        ids.append(identity["id"])
        await audit(db, now, by, request, identity["id"])
    code, expires_at = mint(tokens.Prefix.INVITE), now + timedelta(seconds=limits.INVITE_S)
    row = tokens.fingerprint(code), by.tenant, request.machine, ids, sorted(ceiling), expires_at, by.token
    await db.value(ADD_INVITE, *row, now)
    return {"machine": request.machine, "identities": request.identities, "made": made} | {
        "invite": code,
        "expires_at": expires_at,
    }


async def redeem(db: Sql, request: RedeemInvite, now: datetime) -> tuple[str, Json]:
    """The tenant's id, and what the machine gets."""
    key = stored_key(request.fingerprint, request.key)
    if (taken := await db.row(TAKE_INVITE, request.fingerprint, now, key)) is None:
        raise Refusal(Code.FORBIDDEN, "This invite is unknown, used or out of date. Ask an admin for a new one.")
    await take_back(db, key)
    machine, sensor = await enrol(db, taken["tenant"], taken["machine"], now)
    issued = {}
    for agent in await db.rows(INVITED_IDENTITIES, taken["identities"]):
        ceiling = set(taken["ceiling"]).intersection(agent["ceiling"] or taken["ceiling"])
        issued[agent["name"]], _ = await issue(db, agent["id"], Kind.AGENT, ceiling, machine, key=key)
        await db.value(AUDIT, now, taken["tenant"], agent["id"], request.op, machine, None)
    return taken["tenant"], {"machine": taken["machine"], "tokens": issued, "sensor": sensor}


async def add(db: Sql, request: AddMachine, by: Principal, now: datetime) -> Json:
    await require_admin(db, by)
    machine, sensor = await enrol(db, by.tenant, request.machine, now)
    await audit(db, now, by, request, machine)
    return {"machine": request.machine, "token": sensor}


async def rename(db: Sql, request: RenameMachine, by: Principal, now: datetime) -> Json:
    await require_admin(db, by)
    machine = await find_machine(db, by.tenant, request.machine)
    if await db.value(MACHINE_NAMED, by.tenant, request.label) not in (None, machine):
        raise Refusal(Code.CONFLICT, f"Another machine is called {request.label}. Choose another label.")
    await db.value(RENAME_MACHINE, machine, request.label)
    await audit(db, now, by, request, machine)
    return {"machine": request.label}


async def remove(db: Sql, request: RemoveMachine, by: Principal, now: datetime) -> Json:
    await require_admin(db, by)
    machine = await find_machine(db, by.tenant, request.machine)
    await db.value(PULL_BRAKES)
    holders = await db.column(REMOVE_MACHINE, machine, LONG_AGO)
    await db.value(END_INVITES_TO, by.tenant, request.machine)
    await audit(db, now, by, request, machine)
    await db.value(DELETE_MACHINE, machine, request.machine)
    return {"machine": request.machine, "ended_for": sorted(set(holders))}


async def enrol(db: Sql, tenant: str, label: str, now: datetime) -> tuple[str, str]:
    """The machine's id, and its sensor's new token."""
    machine, sensor = await db.value(ADD_MACHINE, tenant, label, now), mint(tokens.Prefix.SENSOR)
    await db.value(SET_SENSOR, machine, tokens.fingerprint(sensor))
    return machine, sensor


async def find_machine(db: Sql, tenant: str, label: str) -> str:
    if (machine := await db.value(MACHINE_NAMED, tenant, label)) is None:
        raise Refusal(Code.NOT_FOUND, f"There is no machine {label}. See: agent-room machine list")
    return str(machine)
