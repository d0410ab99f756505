"""Machines: how one gets its tokens without anyone pasting one, its label, and how it leaves."""

from datetime import datetime, timedelta

from actors.directory.acts import Act, handles
from actors.directory.issuing import LONG_AGO, ceiling_for, issue, mint, require_admin, stored_key, take_back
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
from bus.access.identity import Kind
from bus.contract.fleet import AddMachine, MachineLabel, RemoveMachine, RenameMachine, SensorToken
from bus.contract.machines import InviteMachine, MachineInvite, MachineTokens, RedeemInvite
from bus.refusals import Code, Refusal
from bus.wire import stamp


@handles(InviteMachine)
async def invite(act: Act, request: InviteMachine) -> MachineInvite:
    await require_admin(act.db, act.by)
    recently = act.now - timedelta(seconds=limits.STALE_S)
    if not request.replace and await act.db.value(REPORTS_SINCE, act.by.tenant, request.machine, recently):
        why = f"A machine called {request.machine} is reporting, and a join under its label would end its reports."
        raise Refusal(Code.CONFLICT, f"{why} Choose another label. If it is the same machine, choose `replace`.")
    ceiling = ceiling_for(Kind.AGENT, request.ceiling, act.by)
    ids, made = [], []
    for name in request.identities:
        if await act.db.value(ADD_IDENTITY, act.by.tenant, name, Kind.AGENT, False, False):
            made.append(name)
        [identity] = await act.db.rows(IDENTITY_NAMED, act.by.tenant, name)
        if identity["kind"] != Kind.AGENT:
            raise Refusal(Code.INVALID, f"{name} is a human, and an invite holds only agents' tokens. Leave it out.")
        ids.append(identity["id"])
        await act.audit(request, identity["id"])
    code, expires_at = mint(tokens.Prefix.INVITE), act.now + timedelta(seconds=limits.INVITE_S)
    row = tokens.fingerprint(code), act.by.tenant, request.machine, ids, sorted(ceiling), expires_at, act.by.token
    await act.db.value(ADD_INVITE, *row, act.now)
    return {
        "machine": request.machine,
        "identities": request.identities,
        "made": made,
        "invite": code,
        "expires_at": stamp(expires_at),
    }


async def redeem(db: Sql, request: RedeemInvite, now: datetime) -> tuple[str, MachineTokens]:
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


@handles(AddMachine)
async def add(act: Act, request: AddMachine) -> SensorToken:
    await require_admin(act.db, act.by)
    machine, sensor = await enrol(act.db, act.by.tenant, request.machine, act.now)
    await act.audit(request, machine)
    return {"machine": request.machine, "token": sensor}


@handles(RenameMachine)
async def rename(act: Act, request: RenameMachine) -> MachineLabel:
    await require_admin(act.db, act.by)
    machine = await find_machine(act.db, act.by.tenant, request.machine)
    if await act.db.value(MACHINE_NAMED, act.by.tenant, request.label) not in (None, machine):
        raise Refusal(Code.CONFLICT, f"Another machine is called {request.label}. Choose another label.")
    await act.db.value(RENAME_MACHINE, machine, request.label)
    await act.audit(request, machine)
    return {"machine": request.label}


@handles(RemoveMachine)
async def remove(act: Act, request: RemoveMachine) -> MachineLabel:
    await require_admin(act.db, act.by)
    machine = await find_machine(act.db, act.by.tenant, request.machine)
    await act.db.value(PULL_BRAKES)
    holders = await act.db.column(REMOVE_MACHINE, machine, LONG_AGO)
    await act.db.value(END_INVITES_TO, act.by.tenant, request.machine)
    await act.audit(request, machine)
    await act.db.value(DELETE_MACHINE, machine, request.machine)
    act.ended_for.update(holders)
    return {"machine": request.machine}


async def enrol(db: Sql, tenant: str, label: str, now: datetime) -> tuple[str, str]:
    """The machine's id, and its sensor's new token."""
    machine, sensor = await db.value(ADD_MACHINE, tenant, label, now), mint(tokens.Prefix.SENSOR)
    await db.value(SET_SENSOR, machine, tokens.fingerprint(sensor))
    return machine, sensor


async def find_machine(db: Sql, tenant: str, label: str) -> str:
    if (machine := await db.value(MACHINE_NAMED, tenant, label)) is None:
        raise Refusal(Code.NOT_FOUND, f"There is no machine {label}. See: agent-room machine list")
    return str(machine)
