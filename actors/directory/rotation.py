"""Ending tokens: at once, or after a grace period in which a new one takes over."""

from datetime import datetime, timedelta

from actors.directory.issuing import LONG_AGO, issue, require_admin, require_terminal, stored_key, take_back
from actors.store.audit import audit
from actors.store.database import Sql
from actors.store.statements import (
    ADMINS_OF,
    END_INVITES_BY,
    END_INVITES_FOR,
    END_ORPHANED_WEBHOOK,
    END_TOKENS,
    IDENTITY_NAMED,
    IS_LASTING,
    PULL_BRAKES,
)
from bus.access.identity import Kind, Principal
from bus.contract.directory import FinishRotation, RevokeToken, RotateToken
from bus.refusals import Code, Refusal
from bus.wire import Json


async def rotate(db: Sql, request: RotateToken, by: Principal, now: datetime) -> Json:
    key = stored_key(f"{by.id} {request.identity}", request.key)
    await take_back(db, key)
    identity = await (
        _locked_out_admin(db, request.identity, by, now)
        if "@" in request.identity
        else _whose(db, request.identity, by)
    )
    if identity["kind"] == Kind.HUMAN:
        require_terminal(by, f"agent-room identity rotate {request.identity}")
    ended = {} if request.keep_old else await _retire(db, identity, request.grace_s, now)
    ceiling = by.ceiling.intersection(identity["ceiling"] or by.ceiling)
    machine = identity.get("machine")  # so that removing the machine ends the new token too
    token, token_id = await issue(db, identity["id"], Kind(identity["kind"]), ceiling, machine, by=by, key=key)
    await audit(db, now, by, request, identity["id"])
    about = {"name": request.identity, "id": identity["id"], "kind": identity["kind"]}
    return about | {"token": token, "token_id": token_id} | ended


async def finish(db: Sql, request: FinishRotation, by: Principal, now: datetime) -> Json:
    identity = await _whose(db, request.identity, by)
    require_terminal(by, f"agent-room identity rotate {request.identity}")
    ended = await _retire(db, identity, request.grace_s, now, keep=request.token_id)
    if not await db.value(IS_LASTING, request.token_id, identity["id"]):  # under the lock, so two cannot both pass
        raise Refusal(Code.CONFLICT, "That token has ended, or another rotation has replaced it. Rotate again.")
    return {"name": request.identity} | ended


async def revoke(db: Sql, request: RevokeToken, by: Principal, now: datetime) -> Json:
    identity = await _whose(db, request.identity, by)
    ended = await _end(db, identity["id"], LONG_AGO, only=request.token_id)
    if request.token_id and not ended:
        raise Refusal(
            Code.NOT_FOUND, f"{request.identity} has no valid token with that id. See: agent-room identity list"
        )
    if not request.token_id:
        await db.value(END_INVITES_FOR, identity["id"])
    await db.value(END_ORPHANED_WEBHOOK, identity["id"], now)
    await audit(db, now, by, request, identity["id"])
    return {"name": request.identity, "id": identity["id"], "revoked": len(ended), "ended_for": [identity["id"]]}


async def _retire(db: Sql, identity: Json, grace_s: int, now: datetime, keep: str | None = None) -> Json:
    ends_at = now + timedelta(seconds=grace_s)
    await _end(db, identity["id"], ends_at if grace_s else LONG_AGO, keep=keep)
    return {"old_tokens_end_at": ends_at, "ended_for": [identity["id"]]}


async def _end(db: Sql, identity: str, at: datetime, only: str | None = None, keep: str | None = None) -> list[str]:
    await db.value(PULL_BRAKES)  # as with a stop: once this commits, no commit that saw the token can follow
    ended = await db.column(END_TOKENS, identity, at, only, keep)
    await db.value(END_INVITES_BY, ended)  # or a stolen token would live on in what it had handed out
    return ended


async def _whose(db: Sql, name: str, by: Principal) -> Json:
    """Anyone may end their own tokens, and an admin those of everyone but the owner."""
    if name != by.name:
        await require_admin(db, by)
    if (identity := await db.row(IDENTITY_NAMED, by.tenant, name)) is None:
        raise Refusal(Code.NOT_FOUND, f"There is no identity {name}. See: agent-room identity list")
    if identity["owner"] and name != by.name:
        raise Refusal(Code.FORBIDDEN, "Only the server's owner can end the owner's tokens.")
    return identity


async def _locked_out_admin(db: Sql, name: str, by: Principal, now: datetime) -> Json:
    """The owner lets an admin of another tenant back in, as after a restore, but only while none there has a way in."""
    await require_admin(db, by, of_server=True)
    admin, _, tenant = name.partition("@")
    admins = {row["name"]: row for row in await db.rows(ADMINS_OF, tenant, now)}
    if admin not in admins:
        raise Refusal(Code.NOT_FOUND, f"The tenant {tenant} has no admin {admin}. See: agent-room tenant list")
    if able := [each for each, row in admins.items() if row["can_sign_in"]]:
        raise Refusal(Code.FORBIDDEN, f"{able[0]} is an admin of {tenant}, and can still sign in. Ask them.")
    return admins[admin]
