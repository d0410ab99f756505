"""The directory: tenants, identities and tokens, and the founding of circles."""

import secrets
import uuid
from collections.abc import Callable
from typing import cast

from pydantic import TypeAdapter

from actors.directory import browsers, channels, invites, machines, people, sharing
from actors.directory.acts import ACTS, Act
from actors.directory.issuing import issue, name_taken, require_admin, require_lasting_token
from actors.rules import roles
from actors.rules.batch import Batch
from actors.rules.model.state import Circle
from actors.rules.model.turn import Turn
from actors.runtime.announce import announce_access, announce_change, announce_ended_token, announce_entries
from actors.runtime.clock import Clock
from actors.runtime.service import signed_in
from actors.store import circles as store
from actors.store.audit import audit
from actors.store.database import Database, retry_if_contended
from actors.store.guardrails import require_valid_token
from actors.store.statements import (
    ADD_CIRCLE,
    ADD_IDENTITY,
    ADD_TENANT,
    COUNT_CIRCLES,
    END_ORPHANED_WEBHOOK,
    FINGERPRINT_STARTING,
    MACHINE_NAMED,
    OWNER,
    PING,
    REMOVE_TENANT,
    THROWAWAYS_DUE,
    TOKEN_HOLDER,
)
from bus import limits
from bus.access import challenge, tokens
from bus.access.identity import Kind, Principal
from bus.contract.base import AnyRequest
from bus.contract.browsers import GetAddress, PublicAddress, RedeemLink
from bus.contract.channels import SetChannel
from bus.contract.circles import CreateCircle, NewCircle
from bus.contract.directory import (
    CheckReady,
    CheckToken,
    FindFingerprint,
    KnownFingerprint,
    Readiness,
    RevokeToken,
    TokenHolder,
)
from bus.contract.machines import RedeemInvite
from bus.contract.passkeys import SignInWithPasskey
from bus.contract.people import GiveUpToken, TakeOver
from bus.contract.results import AnyResult
from bus.refusals import Code, Refusal
from bus.system.modules import import_all
from bus.transport.connection import Connection
from bus.wire import stamp

FIRST_TENANT = "default"


class Directory:
    def __init__(
        self, db: Database, bus: Connection, clock: Clock, forget_circle: Callable[[str], None], public_url: str | None
    ) -> None:
        self._db = db
        self._bus = bus
        self._clock = clock
        self._public_url = public_url
        self._forget_circle = forget_circle  # outside the database, once it is deleted

    async def answer(self, request: AnyRequest, principal: Principal | None) -> AnyResult:
        match request:
            case CheckToken():
                return await self._holder(request.fingerprint, request.circle)
            case FindFingerprint():
                return KnownFingerprint(fingerprint=await self._db.value(FINGERPRINT_STARTING, request.hint))
            case CheckReady():
                self._db.disk.require_space()
                return Readiness(ready=bool(await self._db.value(PING)), now=stamp(self._clock()))
            case RedeemInvite():
                async with self._db.transaction() as db:
                    tenant, joined = await invites.redeem(db, request, self._clock())
                await announce_change(self._bus, tenant)
                return joined
            case RedeemLink() | SignInWithPasskey():
                async with self._db.transaction() as db:
                    return await browsers.sign_in(db, request, self._clock())
            case GetAddress():
                return PublicAddress(public_url=self._public_url)
        by = signed_in(principal)
        await require_valid_token(self._db, by, self._clock())
        if isinstance(request, CreateCircle):
            return await self._create_circle(request, by)
        if isinstance(request, TakeOver):
            return await people.take_over(self._db, self._bus, request, by, self._clock())
        if isinstance(request, sharing.SharingRequest):
            await require_lasting_token(self._db, by)
            return await sharing.answer(self._db, self._bus, request, by, self._clock())
        if isinstance(request, SetChannel) and request.url:  # before the transaction, since this asks the DNS
            await channels.require_callable(self._db, request.url, by)
        return await self._change(request, by)

    async def _commit(self, request: AnyRequest, by: Principal) -> tuple[Act, AnyResult]:
        async with self._db.transaction() as db:
            signs_out = isinstance(request, RevokeToken) and request.token_id == by.token
            if not (signs_out or isinstance(request, GiveUpToken)):  # any token can end itself
                await require_lasting_token(db, by)
            act = Act(db, by, self._clock())
            result = await ACTS[type(request)](act, request)
            if act.ended_for:
                await db.value(END_ORPHANED_WEBHOOK, list(act.ended_for), act.now)
            return act, result

    async def _change(self, request: AnyRequest, by: Principal) -> AnyResult:
        act, result = await retry_if_contended(lambda: self._commit(request, by))
        if act.forgotten:
            await announce_access(self._bus, act.forgotten)
        for identity in act.ended_for:
            await announce_ended_token(self._bus, by.tenant, identity)
        for circle in act.deleted_circles:
            self._forget_circle(circle)
        told = await people.tell_circles(self._db, self._bus, act.circles_due) if act.circles_due else 0
        await announce_change(self._bus, by.tenant)
        return {**result, "circles_pending": len(act.circles_due) - told} if "circles_pending" in result else result

    async def finish_up(self) -> None:
        """What a request left undone: circles that have yet to record a change, and a throwaway tenant."""
        await people.tell_circles(self._db, self._bus)
        if tenant := await self._db.value(THROWAWAYS_DUE, self._clock()):
            for circle in await self._db.column(REMOVE_TENANT, tenant):
                self._forget_circle(circle)
            await announce_access(self._bus, [tenant])

    async def found_server(self, name: str) -> str | None:
        """On a new server, make the first tenant and its owner, and return the owner's token. No door offers this."""
        async with self._db.transaction() as db:
            # The first tenant may have been renamed. On a new server, the unique name lets only one host found it.
            if await db.value(OWNER) or (tenant := await db.value(ADD_TENANT, FIRST_TENANT, None)) is None:
                return None
            owner = await db.value(ADD_IDENTITY, tenant, name, Kind.HUMAN, True, True, None)
            return (await issue(db, owner, Kind.HUMAN))[0]

    async def sign_in_owner(self) -> str:
        """A new token for the owner, for whoever holds the database's own credentials. No door offers this."""
        return (await issue(self._db, await self._db.value(OWNER), Kind.HUMAN))[0]

    async def enrol_own_machine(self, label: str) -> str:
        """A sensor's token in the owner's tenant, for the machine that runs the server. No door offers this."""
        [owner] = await self._db.rows(OWNER)
        machine = await self._db.row(MACHINE_NAMED, owner["tenant"], label)
        human = machine["human"] if machine else owner["id"]
        return (await machines.enrol(self._db, owner["tenant"], label, human, self._clock()))[1]

    async def issued(self, token: str) -> bool:
        """Whether this room issued the token, even if it has ended since."""
        fingerprint = tokens.fingerprint(token)
        return bool(fingerprint == await self._db.value(FINGERPRINT_STARTING, fingerprint[: challenge.HINT_CHARS]))

    async def holder_of(self, token: str) -> Principal | None:
        holder = await self._holder(tokens.fingerprint(token))
        return TypeAdapter(Principal).validate_python(holder["principal"]) if holder else None

    async def _holder(self, fingerprint: str, circle: str | None = None) -> TokenHolder:
        row = await self._db.row(TOKEN_HOLDER, fingerprint, self._clock(), limits.FEW_CIRCLES, circle)
        return cast(TokenHolder, row or {})

    async def _create_circle(self, request: CreateCircle, by: Principal) -> NewCircle:
        batch = Batch(Circle(str(uuid.uuid4()), by.tenant, request.name), self._clock(), secrets.token_bytes)
        async with self._db.transaction() as db:
            await require_admin(db, by)
            if await db.value(COUNT_CIRCLES, by.tenant) >= limits.CIRCLES:
                raise Refusal(Code.BLOCKED, f"This tenant has {limits.CIRCLES} circles. Use another tenant.")
            if not await db.value(ADD_CIRCLE, batch.circle.id, by.tenant, request.name):
                raise name_taken("A circle", request.name)
            turn = Turn(batch.circle, by, batch.now, batch.lookup, batch.random)
            roles.found(turn, by)
            batch.adopt(turn)
            await store.commit(db, batch)
            await audit(db, batch.now, by, request, batch.circle.id)
        await announce_entries(self._bus, batch)
        return {"circle": request.name, "id": batch.circle.id}


import_all("actors.directory")
