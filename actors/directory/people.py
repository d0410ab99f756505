"""Changing and removing identities, and taking over a circle that has lost its Lead Links."""

import asyncio
from contextlib import suppress
from datetime import datetime
from typing import cast

from actors.chain.entry import hash_of
from actors.directory import machines
from actors.directory.acts import Act, handles
from actors.directory.issuing import (
    LONG_AGO,
    find_own,
    name_taken,
    require_admin,
    require_lasting_token,
    require_manage,
)
from actors.store.audit import audit
from actors.store.database import Database, Sql, StoreError
from actors.store.statements import (
    AUDIT,
    CIRCLES_BEYOND_HUMAN,
    COUNT_ADMINS,
    END_INVITES_FOR,
    END_INVITES_OF,
    END_THESE_TOKENS,
    IDENTITY,
    IDENTITY_NAMED,
    LEADERLESS_CIRCLES,
    MACHINE_OF_SENSOR,
    MEMBERS_CAUGHT_UP,
    MEMBERS_DUE,
    PULL_BRAKES,
    REMOVE_IDENTITIES,
    RENAME_IDENTITY,
    SET_ADMIN,
    SET_HUMAN,
    SET_OWNER,
    UNBIND_HUMANS,
    WHAT_GOES_WITH,
)
from bus import limits
from bus.access.identity import Kind, Principal, Right
from bus.contract.circles import RolesHeld
from bus.contract.fleet import RemoveMachine
from bus.contract.people import (
    CatchUp,
    GiveUpToken,
    IdentityNow,
    Lead,
    RemovedIdentity,
    RemoveIdentity,
    SetIdentity,
    TakeOver,
)
from bus.contract.results import Nothing
from bus.refusals import Code, Refusal
from bus.text.policy_words import counted
from bus.transport import client
from bus.transport.connection import Connection
from bus.wire import Json

TELLING_S = 5


@handles(SetIdentity)
async def set_identity(act: Act, request: SetIdentity) -> IdentityNow:
    require_manage(act.by)
    await act.db.value(PULL_BRAKES, act.by.tenant)  # its actors then read their members again, and no two changes cross
    who = await find_own(act.db, act.by, request.identity)
    if request.arguments().keys() - {"identity", "name"}:
        await require_admin(act.db, act.by)
    if (request.human and who["kind"] != Kind.AGENT) or (
        who["kind"] == Kind.AGENT and (request.admin or request.owner)
    ):
        raise Refusal(Code.INVALID, "Only an agent has a `human`, and only a human can be an admin or the owner.")
    if request.admin or request.owner or request.human:
        await act.confirm(request)
    changes = [change for step in (_rename, _give, _rank, _hand_over) if (change := await step(act, who, request))]
    if changes:
        await act.audit(request, who["id"], ", and ".join(changes))
        act.ended_for.add(who["id"])  # so that the doors forget what they know of it
    [now] = await act.db.rows(IDENTITY, who["id"])
    fields = {name: now[name] for name in ("name", "human", "admin", "owner")}
    result = cast(IdentityNow, fields | {"kind": who["kind"], "changed": bool(changes)})
    if request.human and (beyond := await act.db.value(CIRCLES_BEYOND_HUMAN, who["id"])):
        where = counted(beyond, "circle")
        result["notice"] = f"{now['name']} is in {where} without {now['human']}. Its asks there go to the Lead Links."
    return result


async def _rename(act: Act, who: Json, request: SetIdentity) -> str | None:
    if not request.name or request.name == request.identity:
        return None
    if not await act.db.value(RENAME_IDENTITY, who["id"], request.name):
        raise name_taken("An identity", request.name)
    await act.tell_circles([who["id"]])
    return f"its name from {request.identity} to {request.name}"


async def _give(act: Act, who: Json, request: SetIdentity) -> str | None:
    if not request.human:
        return None
    human = await act.db.row(IDENTITY_NAMED, act.by.tenant, request.human)
    if human is None or human["kind"] != Kind.HUMAN:
        raise Refusal(Code.NOT_FOUND, f"There is no human {request.human}. See: agent-room identity list")
    if human["id"] == who["human"]:
        return None
    await act.db.value(SET_HUMAN, who["id"], human["id"])
    await act.db.value(END_INVITES_FOR, who["id"])
    return f"its human to {request.human}"


async def _rank(act: Act, who: Json, request: SetIdentity) -> str | None:
    if request.admin in (None, who["admin"]):
        return None
    if not request.admin:
        await _require_dispensable(act.db, who)
        await act.db.value(END_INVITES_OF, who["id"])
        await act.tell_circles([who["id"]], demoted=True)
    await act.db.value(SET_ADMIN, who["id"], request.admin)
    return "its rank to admin" if request.admin else "its rank from admin to member"


async def _hand_over(act: Act, who: Json, request: SetIdentity) -> str | None:
    if not request.owner or who["owner"]:
        return None
    await require_admin(act.db, act.by, of_server=True)
    act.by.require_terminal("hand the server over", f"identity set {request.identity} owner=true")
    if not who["has_token"]:
        raise Refusal(Code.BLOCKED, f"{request.identity} cannot sign in. First: agent-room invite {request.identity}")
    await act.db.value(SET_OWNER, act.by.id, False)
    await act.db.value(SET_OWNER, who["id"], True)
    return "its rank to the server's owner"


async def _require_dispensable(db: Sql, who: Json) -> None:
    if who["owner"]:
        way = "Hand the server over first: agent-room identity set NAME owner=true"
        raise Refusal(Code.CONFLICT, f"The server needs its owner. {way}")
    if who["admin"] and await db.value(COUNT_ADMINS, who["tenant"]) == 1:
        way = "Make another first: agent-room identity set NAME admin=true"
        raise Refusal(Code.CONFLICT, f"A tenant needs an admin. {way}")


async def what_goes(db: Sql, by: Principal, name: str, now: datetime) -> Json:
    """All that a removal of this identity ends, if the caller may remove it."""
    require_manage(by)
    who = await find_own(db, by, name)
    await _require_dispensable(db, who)
    [going] = await db.rows(WHAT_GOES_WITH, who["id"], now)
    removal_hash = hash_of({"identities": going["identities"], "machines": sorted(going["machine_ids"])})
    return going | {"id": who["id"], "kind": who["kind"], "removal_hash": removal_hash}


@handles(RemoveIdentity)
async def remove(act: Act, request: RemoveIdentity) -> RemovedIdentity:
    # As with a stop: once this commits, nothing more of theirs is read or committed.
    await act.db.value(PULL_BRAKES, act.by.tenant)
    going = await what_goes(act.db, act.by, request.identity, act.now)
    if request.removal_hash not in (None, going["removal_hash"]):
        raise Refusal(Code.STALE_SPEC, "Nothing was removed: the agents or machines are not those that you saw.")
    act.ended_for.update(await act.db.column(END_THESE_TOKENS, going["tokens"], LONG_AGO))
    for machine, label in zip(going["machine_ids"], going["machines"], strict=True):
        await machines.delete(act, machine, label)
    await act.db.value(REMOVE_IDENTITIES, going["identities"], act.by.id, act.now)
    await act.tell_circles(going["identities"])
    for id_ in going["identities"]:
        await act.audit(request, id_)
    return {"name": request.identity, "agents": going["agents"], "machines": going["machines"], "circles_pending": 0}


@handles(GiveUpToken)
async def give_up(act: Act, request: GiveUpToken) -> Nothing:
    if act.by.kind is Kind.SENSOR:
        if not (machine := await act.db.row(MACHINE_OF_SENSOR, act.by.id, act.by.token)):
            return {}  # this token has just been replaced, so it speaks for no machine
        act.forgotten.update(await act.db.column(UNBIND_HUMANS, act.by.id))  # its human stays signed in
        await act.db.value(AUDIT, act.now, act.by.tenant, machine["human"], RemoveMachine.op, act.by.id, None)
        await machines.delete(act, act.by.id, machine["name"])
    else:
        await act.db.value(PULL_BRAKES, act.by.tenant)
        await act.db.value(END_THESE_TOKENS, [act.by.token], LONG_AGO)
        await act.audit(request, act.by.id)
    act.ended_for.add(act.by.id)
    return {}


async def take_over(db: Database, bus: Connection, request: TakeOver, by: Principal, now: datetime) -> RolesHeld:
    circle = await db.value(LEADERLESS_CIRCLES, by.id, request.circle, now, 1)
    if not circle or Right.MANAGE not in by.ceiling:
        raise Refusal(Code.NOT_FOUND, "There is no such circle that you could take over.")
    await require_lasting_token(db, by)
    held = await client.send(bus, circle, Lead(name=by.name), by)
    await audit(db, now, by, request, circle)
    return held


async def tell_circles(db: Database, bus: Connection, circles: set[str] | None = None) -> int:
    """Have the chains of these circles, or of any, record what is due. Returns how many did; the rest stay due."""

    async def tell(circle: str, ids: list[int]) -> bool:
        with suppress(Refusal, StoreError):
            await client.send(bus, circle, CatchUp(), None, patience_s=TELLING_S)
            await db.value(MEMBERS_CAUGHT_UP, ids)
            return True
        return False

    due = await db.rows(MEMBERS_DUE, circles and list(circles), limits.TOLD_CIRCLES)
    return sum(await asyncio.gather(*(tell(**row) for row in due)))
