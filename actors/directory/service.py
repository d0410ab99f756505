"""The directory: tenants, identities and tokens, and the founding of circles."""

import secrets
import uuid
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Any

from actors.directory import browsers, machines, rotation, sharing
from actors.directory.issuing import (
    ceiling_for,
    issue,
    require_admin,
    require_lasting_token,
    require_terminal,
    stored_key,
    take_back,
)
from actors.rules import roles
from actors.rules.batch import Batch
from actors.rules.model.state import Circle
from actors.rules.model.turn import Turn
from actors.runtime.announce import announce_change, announce_ended_token, announce_entries
from actors.runtime.clock import Clock
from actors.runtime.service import signed_in
from actors.store import circles as store
from actors.store.audit import audit
from actors.store.database import Database, Sql
from actors.store.guardrails import load_brakes
from actors.store.statements import (
    ADD_CIRCLE,
    ADD_IDENTITY,
    ADD_TENANT,
    COUNT_CIRCLES,
    FINGERPRINT_STARTING,
    NAMES,
    OWNER,
    PING,
    SET_ROOM_ACCESS,
    TENANT_TO_SET,
    TOKEN_HOLDER,
)
from bus import limits
from bus.access import challenge, tokens
from bus.access.identity import Kind, Principal
from bus.contract.base import Request
from bus.contract.browsers import MakeLink, RedeemLink, SetWebhook
from bus.contract.circles import CreateCircle
from bus.contract.directory import (
    CheckReady,
    CheckToken,
    CreateIdentity,
    CreateTenant,
    FindFingerprint,
    FinishRotation,
    RevokeToken,
    RotateToken,
)
from bus.contract.fleet import AddMachine, RemoveMachine, RenameMachine
from bus.contract.machines import InviteMachine, RedeemInvite
from bus.contract.rooms import SetTenant
from bus.refusals import Code, Refusal
from bus.transport.connection import Connection
from bus.wire import Json

FIRST_TENANT = "default"


class Directory:
    def __init__(self, db: Database, bus: Connection, clock: Clock) -> None:
        self._db = db
        self._bus = bus
        self._clock = clock

    async def answer(self, request: Request, principal: Principal | None) -> Json:
        match request:
            case CheckToken():
                return await self._db.row(TOKEN_HOLDER, request.fingerprint, self._clock()) or {}
            case FindFingerprint():
                return {"fingerprint": await self._db.value(FINGERPRINT_STARTING, request.hint)}
            case CheckReady():
                return {"ready": bool(await self._db.value(PING)), "now": self._clock()}
            case RedeemInvite():
                async with self._db.transaction() as db:
                    tenant, joined = await machines.redeem(db, request, self._clock())
                await announce_change(self._bus, tenant)
                return joined
            case RedeemLink():
                async with self._db.transaction() as db:
                    return await browsers.redeem_link(db, request, self._clock())
        by = signed_in(principal)
        (await load_brakes(self._db, by.tenant, by)).require_token(by, self._clock())
        if isinstance(request, CreateCircle):
            return await self._create_circle(request, by)
        if isinstance(request, sharing.Sharing):
            await require_lasting_token(self._db, by)
            return await sharing.answer(self._db, self._bus, request, by, self._clock())
        if isinstance(request, SetWebhook) and request.url:  # before the transaction, since this asks the DNS
            await browsers.require_callable(self._db, request.url, by)
        async with self._db.transaction() as db:
            if not (isinstance(request, RevokeToken) and request.token_id == by.token):  # any token can sign out
                await require_lasting_token(db, by)
            result = await CHANGES[type(request)](db, request, by, self._clock())
        for identity in result.pop("ended_for", ()):
            await announce_ended_token(self._bus, by.tenant, identity)
        await announce_change(self._bus, by.tenant)
        return result

    async def found_server(self, name: str) -> str | None:
        """On a new server, make the first tenant and its owner, and return the owner's token. No door offers this."""
        async with self._db.transaction() as db:
            if (tenant := await db.value(ADD_TENANT, FIRST_TENANT)) is None:
                return None
            owner = await db.value(ADD_IDENTITY, tenant, name, Kind.HUMAN, True, True)
            return (await issue(db, owner, Kind.HUMAN))[0]

    async def sign_in_owner(self) -> str:
        """A new token for the owner, for whoever holds the database's own credentials. No door offers this."""
        return (await issue(self._db, await self._db.value(OWNER), Kind.HUMAN))[0]

    async def enrol_own_machine(self, label: str) -> str:
        """A sensor's token in the owner's tenant, for the machine that runs the server. No door offers this."""
        [owner] = await self._db.rows(OWNER)
        return (await machines.enrol(self._db, owner["tenant"], label, self._clock()))[1]

    async def issued(self, token: str) -> bool:
        """Whether this room did, even if the token has ended since."""
        fingerprint = tokens.fingerprint(token)
        return bool(fingerprint == await self._db.value(FINGERPRINT_STARTING, fingerprint[: challenge.HINT_CHARS]))

    async def holder_of(self, token: str) -> str | None:
        holder = await self._db.row(TOKEN_HOLDER, tokens.fingerprint(token), self._clock())
        return holder["principal"]["name"] if holder else None

    async def _create_circle(self, request: CreateCircle, by: Principal) -> Json:
        batch = Batch(Circle(str(uuid.uuid4()), by.tenant, request.name), self._clock(), secrets.token_bytes)
        async with self._db.transaction() as db:
            await require_admin(db, by)
            if await db.value(COUNT_CIRCLES, by.tenant) >= limits.CIRCLES:
                raise Refusal(Code.BLOCKED, f"This tenant has {limits.CIRCLES} circles. Use another tenant.")
            if not await db.value(ADD_CIRCLE, batch.circle.id, by.tenant, request.name):
                raise _taken("A circle", request.name)
            turn = Turn(batch.circle, by, batch.now, batch.lookup, batch.random)
            roles.found(turn, by)
            batch.adopt(turn)
            await store.commit(db, batch)
            await audit(db, batch.now, by, request, batch.circle.id)
        await announce_entries(self._bus, batch)
        return {"circle": request.name, "id": batch.circle.id}


async def _create_tenant(db: Sql, request: CreateTenant, by: Principal, now: datetime) -> Json:
    await require_admin(db, by, of_server=True)
    require_terminal(by, "agent-room tenant create")
    key = stored_key(f"{by.id} {request.admin}@{request.name}", request.key)
    if earlier := await take_back(db, key):
        admin, tenant = earlier[0], (await db.rows(NAMES, earlier))[0]["tenant"]
    elif tenant := await db.value(ADD_TENANT, request.name):
        admin = await db.value(ADD_IDENTITY, tenant, request.admin, Kind.HUMAN, True, False)
    else:
        raise _taken("A tenant", request.name)
    token, _ = await issue(db, admin, Kind.HUMAN, by.ceiling, by=by, key=key)
    await audit(db, now, by, request, tenant)
    return {"tenant": request.name, "id": tenant, "admin": request.admin, "token": token, "ended_for": earlier}


async def _create_identity(db: Sql, request: CreateIdentity, by: Principal, now: datetime) -> Json:
    await require_admin(db, by)
    if request.kind is Kind.HUMAN:
        require_terminal(by, f"agent-room identity create {request.name} --human")
    if request.admin and request.kind is not Kind.HUMAN:
        raise Refusal(Code.INVALID, "Only a human can be an admin.")
    ceiling = ceiling_for(request.kind, request.ceiling, by)
    key = stored_key(f"{by.id} {request.name} {request.kind} {request.admin}", request.key)
    if earlier := await take_back(db, key):
        id_ = earlier[0]
    elif not (id_ := await db.value(ADD_IDENTITY, by.tenant, request.name, request.kind, request.admin, False)):
        raise _taken("An identity", request.name)
    token, _ = await issue(db, id_, request.kind, ceiling, by=by, key=key)
    await audit(db, now, by, request, id_)
    made = {"name": request.name, "id": id_, "kind": request.kind, "ceiling": ceiling, "token": token}
    return made | {"ended_for": earlier}


async def _set_tenant(db: Sql, request: SetTenant, by: Principal, now: datetime) -> Json:
    await require_admin(db, by)
    if not (tenant := await db.row(TENANT_TO_SET, by.id, request.name)):
        raise Refusal(Code.NOT_FOUND, "There is no such tenant. See: agent-room tenant list")
    if changed := tenant["found_rooms"] != request.found_rooms:
        await db.value(SET_ROOM_ACCESS, tenant["id"], request.found_rooms)
        await audit(db, now, by, request, tenant["id"], request.found_rooms)
    return {"tenant": tenant["name"], "settings": {"found_rooms": request.found_rooms}, "changed": changed}


CHANGES: dict[type[Request], Callable[[Sql, Any, Principal, datetime], Awaitable[Json]]] = {
    CreateTenant: _create_tenant,
    SetTenant: _set_tenant,
    CreateIdentity: _create_identity,
    InviteMachine: machines.invite,
    AddMachine: machines.add,
    RenameMachine: machines.rename,
    RemoveMachine: machines.remove,
    MakeLink: browsers.make_link,
    SetWebhook: browsers.set_webhook,
    RotateToken: rotation.rotate,
    FinishRotation: rotation.finish,
    RevokeToken: rotation.revoke,
}


def _taken(what: str, name: str) -> Refusal:
    return Refusal(Code.CONFLICT, f"{what} named {name} already exists. Use that one, or choose another name.")
