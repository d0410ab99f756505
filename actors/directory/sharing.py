"""Both admins' opt-in to a shared circle, and its end. The circle's own actor records what becomes of it."""

from datetime import datetime

from actors.directory.issuing import require_admin
from actors.rules.model import rights
from actors.runtime.announce import announce_change
from actors.store.audit import audit
from actors.store.database import Database
from actors.store.passkeys import confirm_request
from actors.store.seats import load_seats
from actors.store.statements import END_OFFER, IDENTITY, IS_THROWAWAY, OFFER_SHARE, SHARES, TENANTS_NAMED
from bus.access.addressing import choose_circle
from bus.access.identity import Principal, Right
from bus.contract.sharing import AcceptShare, DeclineShare, EndShare, OfferShare, Share, SharingNow, Unshare
from bus.refusals import Code, Refusal
from bus.transport import client
from bus.transport.connection import Connection
from bus.wire import Json

SharingRequest = OfferShare | AcceptShare | DeclineShare | EndShare


async def answer(db: Database, bus: Connection, request: SharingRequest, by: Principal, now: datetime) -> SharingNow:
    await require_admin(db, by)
    if await db.value(IS_THROWAWAY, by.tenant):
        raise Refusal(Code.FORBIDDEN, "This tenant will be deleted, so it cannot share a circle.")
    if isinstance(request, OfferShare):
        circle, result = await _offer(db, request, by, now)
        parties = [request.partner]
    else:
        if not (share := await db.row(SHARES, by.tenant, request.circle, 1)):
            raise Refusal(Code.NOT_FOUND, "There is no such sharing or offer. See: agent-room share list")
        if isinstance(request, AcceptShare):
            await confirm_request(db, by, request, now)
            await _accept(bus, share, by)
        elif isinstance(request, DeclineShare) and (share["ours"] or share["state"] == "shared"):
            way = f"agent-room share end {share['circle']}"
            raise Refusal(Code.WRONG_STATE, f"This is not an open offer to your tenant. To end it, run: {way}")
        elif share["state"] == "shared":
            await client.send(bus, share["id"], Unshare(), by)
        await db.value(END_OFFER, circle := share["id"])
        parties = [share["home"], share["partner"]]
        result = {"circle": share["circle"], "state": "shared" if isinstance(request, AcceptShare) else "ended"}
    await audit(db, now, by, request, circle)
    for tenant in {by.tenant, *await db.column(TENANTS_NAMED, parties)}:
        await announce_change(bus, tenant)
    return result


async def _offer(db: Database, request: OfferShare, by: Principal, now: datetime) -> tuple[str, SharingNow]:
    by.require_terminal("offer a circle", f"share offer {request.circle} {request.partner}")
    seats = await load_seats(db, by.id, request.circle)
    seat = seats[choose_circle({id_: seat.name for id_, seat in seats.items()}, request.circle)]
    rights.require(Right.MANAGE, by, seat.roles)
    [me] = await db.rows(IDENTITY, by.id)
    if seat.shared:
        raise Refusal(Code.CONFLICT, f"A circle is shared with one tenant. First: agent-room share end {seat.name}")
    if seat.found or request.partner == me["tenant"]:
        raise Refusal(Code.INVALID, "Only a named circle can be shared, and only with another tenant.")
    await confirm_request(db, by, request, now)
    await db.value(OFFER_SHARE, seat.id, request.partner, by.id)
    return seat.id, {"circle": seat.name, "state": "offered", "known_as": f"{seat.name}@{me['tenant']}"}


async def _accept(bus: Connection, share: Json, by: Principal) -> None:
    if share["ours"]:
        raise Refusal(Code.FORBIDDEN, f"Only an admin of {share['partner']} can accept this. Ask them.")
    if share["state"] == "offered":
        command = Share(home=share["home"], partner=share["partner"], offered_by=share["offered_by"])
        await client.send(bus, share["id"], command, by)
