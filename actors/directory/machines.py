"""Machines: their labels, their sensors' tokens, and how one leaves."""

from datetime import datetime

from actors.directory.acts import Act, handles
from actors.directory.issuing import LONG_AGO, is_admin, mint, require_manage
from actors.store.database import Sql
from actors.store.statements import (
    ADD_MACHINE,
    COUNT_MACHINES_OF,
    DELETE_MACHINE,
    END_INVITES_TO,
    IDENTITY,
    MACHINE_NAMED,
    PULL_BRAKES,
    REMOVE_MACHINE,
    RENAME_MACHINE,
    SET_SENSOR,
    SPARE_OWNER,
)
from bus import limits
from bus.access import tokens
from bus.contract.fleet import AddMachine, MachineLabel, RemoveMachine, RenameMachine, SensorToken
from bus.refusals import Code, Refusal


@handles(AddMachine)
async def add(act: Act, request: AddMachine) -> SensorToken:
    machine, sensor = await enrol(
        act.db, act.by.tenant, request.machine, await human_for(act, request.machine), act.now
    )
    await act.audit(request, machine)
    return {"machine": request.machine, "token": sensor}


@handles(RenameMachine)
async def rename(act: Act, request: RenameMachine) -> MachineLabel:
    await human_for(act, request.machine)
    machine = await find_machine(act.db, act.by.tenant, request.machine)
    if await act.db.value(MACHINE_NAMED, act.by.tenant, request.label) not in (None, machine):
        raise Refusal(Code.CONFLICT, f"Another machine is called {request.label}. Choose another label.")
    await act.db.value(RENAME_MACHINE, machine, request.label)
    await act.audit(request, machine)
    return {"machine": request.label}


@handles(RemoveMachine)
async def remove(act: Act, request: RemoveMachine) -> MachineLabel:
    await human_for(act, request.machine)
    machine = await find_machine(act.db, act.by.tenant, request.machine)
    await act.audit(request, machine)
    await delete(act, machine, request.machine)
    return {"machine": request.machine}


async def enrol(db: Sql, tenant: str, label: str, human: str, now: datetime) -> tuple[str, str]:
    """The machine's id, and its sensor's new token."""
    if not (machine := await db.value(ADD_MACHINE, tenant, label, now, human)):
        raise Refusal(Code.CONFLICT, f"The label {label} has just gone to someone else's machine. Choose another.")
    if (
        await db.value(COUNT_MACHINES_OF, human) > limits.OWN_MACHINES
        and not (await db.rows(IDENTITY, human))[0]["admin"]
    ):
        raise Refusal(Code.BLOCKED, f"A human may have {limits.OWN_MACHINES} machines. Remove one first.")
    await db.value(SET_SENSOR, machine, tokens.fingerprint(sensor := mint(tokens.Prefix.SENSOR)))
    return machine, sensor


async def find_machine(db: Sql, tenant: str, label: str) -> str:
    if (machine := await db.value(MACHINE_NAMED, tenant, label)) is None:
        raise Refusal(Code.NOT_FOUND, f"There is no machine {label}. See: agent-room machine list")
    return str(machine)


async def delete(act: Act, machine: str, label: str) -> None:
    await act.db.value(PULL_BRAKES, act.by.tenant)
    act.forgotten.update(await act.db.column(SPARE_OWNER, machine, act.by.id))
    act.ended_for.update(await act.db.column(REMOVE_MACHINE, machine, LONG_AGO))
    await act.db.value(END_INVITES_TO, act.by.tenant, label)
    checkers = await act.db.column(DELETE_MACHINE, machine, label)
    act.forgotten.update([machine, *checkers])  # a sensor has its machine's id


async def human_for(act: Act, label: str) -> str:
    """Whose machine has this label, or will have. Only an admin may touch another human's."""
    require_manage(act.by)
    machine = await act.db.row(MACHINE_NAMED, act.by.tenant, label)
    if machine and machine["human"] != act.by.id and not await is_admin(act.db, act.by):
        raise Refusal(Code.FORBIDDEN, f"The machine {label} is someone else's. Choose another label, or ask an admin.")
    return str(machine["human"]) if machine else act.by.id
