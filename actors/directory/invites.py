"""Invites: how a machine gets its tokens, and a human hers, without anyone else holding one."""

import secrets
from datetime import datetime, timedelta

from actors.directory import machines
from actors.directory.acts import Act, handles
from actors.directory.issuing import (
    add_agent,
    ceiling_for,
    find_own,
    issue,
    mint,
    require_admin,
    require_unstopped,
    stored_key,
    take_back,
)
from actors.store.database import Sql
from actors.store.statements import (
    ADD_IDENTITY,
    ADD_INVITE,
    AUDIT,
    CLAIM_MACHINE,
    END_INVITES_FOR,
    FREE_LABEL,
    IDENTITY,
    IDENTITY_NAMED,
    INVITED_IDENTITIES,
    LABEL_INVITE,
    REPORTS_SINCE,
    SIGNED_IN_WITH,
    TAKE_INVITE,
)
from bus import limits
from bus.access import tokens
from bus.access.identity import Kind, Right
from bus.contract.machines import InviteMachine, MachineInvite, MachineTokens, RedeemInvite
from bus.contract.people import HumanInvite, InviteHuman
from bus.refusals import Code, Refusal
from bus.wire import Json, stamp

FROM_A_BROWSER = (
    "This invite gives no terminal ok, since a browser made it. For that, run `agent-room invite` in a terminal."
)


@handles(InviteMachine)
async def invite_machine(act: Act, request: InviteMachine) -> MachineInvite:
    human, recently = await machines.human_for(act, request.machine), act.now - timedelta(seconds=limits.STALE_S)
    if not request.replace and await act.db.value(REPORTS_SINCE, act.by.tenant, request.machine, recently):
        why = f"A machine called {request.machine} is reporting, and a join under its label would end its reports."
        raise Refusal(Code.CONFLICT, f"{why} Choose another label. If it is the same machine, choose `replace`.")
    ceiling = ceiling_for(Kind.AGENT, request.ceiling, act.by)
    made = [name for name in request.identities if await add_agent(act.db, act.by, name, human)]
    ids = [await _agent(act, name) for name in request.identities]
    for id_ in ids:
        await act.audit(request, id_)
    code, expires_at = await _add(act, request.machine, human, ids, ceiling)
    return MachineInvite(
        machine=request.machine,
        human=(await act.db.rows(IDENTITY, human))[0]["name"],
        identities=request.identities,
        made=made,
        invite=code,
        expires_at=expires_at,
    )


async def _agent(act: Act, name: str) -> str:
    [identity] = await act.db.rows(IDENTITY_NAMED, act.by.tenant, name)
    if identity["kind"] != Kind.AGENT:
        raise Refusal(Code.INVALID, f"{name} is a human, and this invite is for agents. Use: agent-room invite {name}")
    await find_own(act.db, act.by, name)
    await require_unstopped(act.db, act.by, identity["id"], name)
    return str(identity["id"])


@handles(InviteHuman)
async def invite_human(act: Act, request: InviteHuman) -> HumanInvite:
    made = None
    if request.name != act.by.name:
        await require_admin(act.db, act.by)
        made = await act.db.value(ADD_IDENTITY, act.by.tenant, request.name, Kind.HUMAN, False, False, None)
    human = await find_own(act.db, act.by, request.name)
    if human["kind"] != Kind.HUMAN:
        raise Refusal(Code.CONFLICT, f"An agent is named {request.name}. Choose another name for the human.")
    has_signed_in = human["ceiling"] is not None
    if has_signed_in and (act.by.browser or human["id"] != act.by.id):
        act.by.require_terminal("invite someone who has signed in before", f"invite {request.name}")
    await act.confirm(request)
    await act.db.value(END_INVITES_FOR, human["id"])  # so that a first token is the only one that nobody else could get
    code, expires_at = await _add(act, None, human["id"], [human["id"]], act.by.ceiling)
    await act.audit(request, human["id"])
    result = HumanInvite(name=request.name, made=bool(made), invite=code, expires_at=expires_at)
    return result | {"notice": FROM_A_BROWSER} if act.by.browser else result


async def _add(act: Act, label: str | None, human: str, ids: list[str], ceiling: frozenset[Right]) -> tuple[str, str]:
    code, expires_at = mint(tokens.Prefix.INVITE), act.now + timedelta(seconds=limits.INVITE_S)
    row = tokens.fingerprint(code), act.by.tenant, label, ids, sorted(ceiling), expires_at, act.by.token, human
    await act.db.value(ADD_INVITE, *row)
    return code, stamp(expires_at)


async def redeem(db: Sql, request: RedeemInvite, now: datetime) -> tuple[str, MachineTokens]:
    """The tenant's id, and what the machine gets."""
    key = stored_key(request.fingerprint, request.key)
    if (invite := await db.row(TAKE_INVITE, request.fingerprint, now, key)) is None:
        raise Refusal(Code.FORBIDDEN, "This invite is unknown, used or out of date. Ask an admin for a new one.")
    await take_back(db, key)
    [human] = await db.rows(IDENTITY, invite["human"])
    label = invite["machine"] or await _label_for(db, request, invite, human["name"], now)
    machine, sensor = await machines.enrol(db, invite["tenant"], label, invite["human"], now)
    result = MachineTokens(machine=label, human=human["name"], tokens={}, sensor=sensor)
    for each in await db.rows(INVITED_IDENTITIES, invite["identities"], key):
        kind, ceiling = Kind(each["kind"]), set(invite["ceiling"]).intersection(each["ceiling"] or invite["ceiling"])
        # Whoever invites a human who has signed in before could act as her, so her decisions then name the inviter.
        seen = kind is Kind.HUMAN and each["ceiling"] is not None
        token, _ = await issue(db, each["id"], kind, ceiling, machine, key=key, invited_by=invite["made_by"], seen=seen)
        if kind is Kind.HUMAN:
            result["login"] = token
        else:
            result["tokens"][each["name"]] = token
        await db.value(AUDIT, now, invite["tenant"], each["id"], request.op, machine, None)
    return invite["tenant"], result


async def _label_for(db: Sql, request: RedeemInvite, invite: Json, name: str, now: datetime) -> str:
    """For a human's invite. A machine that is enrolled already keeps its label, and is hers from now on."""
    if (other := await db.row(SIGNED_IN_WITH, request.login, now)) and other["id"] != invite["human"]:
        why = f"{other['name']} is signed in here, so the invite was not used. It is for {name}."
        raise Refusal(Code.CONFLICT, f"{why} Paste it on that human's machine, or set another AGENT_ROOM_HOME.")
    label = await db.value(CLAIM_MACHINE, invite["tenant"], request.sensor, invite["human"])
    label = label or await db.value(FREE_LABEL, invite["tenant"], name, limits.MAPPED_MACHINES) or secrets.token_hex(4)
    await db.value(LABEL_INVITE, request.fingerprint, label)  # for a repeat of this request
    return str(label)
