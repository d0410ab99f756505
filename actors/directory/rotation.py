"""Ending tokens: at once, or after a grace period in which a new one takes over."""

from datetime import datetime, timedelta

from actors.directory.acts import Act, handles
from actors.directory.issuing import LONG_AGO, find_own, issue, require_admin, require_unstopped, stored_key, take_back
from actors.store.database import Sql
from actors.store.statements import (
    ADMINS_OF,
    END_INVITES_FOR,
    END_TOKENS,
    IS_LASTING,
    PULL_BRAKES,
)
from bus.access.identity import Kind, Principal
from bus.contract.directory import FinishedRotation, FinishRotation, NewToken, RevokedTokens, RevokeToken, RotateToken
from bus.refusals import Code, Refusal
from bus.wire import Json, stamp


@handles(RotateToken)
async def rotate(act: Act, request: RotateToken) -> NewToken:
    key = stored_key(f"{act.by.id} {request.identity}", request.key)
    await take_back(act.db, key)
    identity = await (
        _locked_out_admin(act.db, request.identity, act.by, act.now)
        if "@" in request.identity
        else find_own(act.db, act.by, request.identity)
    )
    own = identity["id"] == act.by.id
    if identity["kind"] == Kind.AGENT:
        await require_unstopped(act.db, act.by, identity["id"], request.identity)
    elif act.by.browser or not own:
        act.by.require_terminal("issue a human's token", f"identity rotate {request.identity}")
    if identity["kind"] == Kind.HUMAN:
        await act.confirm(request)
    ends_at = None if request.keep_old else await _retire(act, identity, request.grace_s)
    ceiling = act.by.ceiling.intersection(identity["ceiling"] or act.by.ceiling)
    machine = act.by.machine if own else identity.get("machine")  # so that removing the machine ends the new token too
    token, token_id = await issue(act.db, identity["id"], Kind(identity["kind"]), ceiling, machine, by=act.by, key=key)
    await act.audit(request, identity["id"])
    result = NewToken(name=request.identity, id=identity["id"], kind=identity["kind"], token=token, token_id=token_id)
    return result | {"old_tokens_end_at": ends_at} if ends_at else result


@handles(FinishRotation)
async def finish(act: Act, request: FinishRotation) -> FinishedRotation:
    identity = await find_own(act.db, act.by, request.identity)
    if act.by.browser:
        act.by.require_terminal("finish a rotation", f"identity rotate {request.identity}")
    ends_at = await _retire(act, identity, request.grace_s, keep=request.token_id)
    if not await act.db.value(IS_LASTING, request.token_id, identity["id"]):  # under the lock, so two cannot both pass
        raise Refusal(Code.CONFLICT, "That token has ended, or another rotation has replaced it. Rotate again.")
    return {"name": request.identity, "old_tokens_end_at": ends_at}


@handles(RevokeToken)
async def revoke(act: Act, request: RevokeToken) -> RevokedTokens:
    identity = await find_own(act.db, act.by, request.identity)
    ended = await _end(act, identity, LONG_AGO, only=request.token_id)
    if request.token_id and not ended:
        raise Refusal(
            Code.NOT_FOUND, f"{request.identity} has no valid token with that id. See: agent-room identity list"
        )
    if not request.token_id:
        await act.db.value(END_INVITES_FOR, identity["id"])
    await act.audit(request, identity["id"])
    return {"name": request.identity, "id": identity["id"], "revoked": len(ended)}


async def _retire(act: Act, identity: Json, grace_s: int, keep: str | None = None) -> str:
    """Returns when the tokens end."""
    ends_at = act.now + timedelta(seconds=grace_s)
    await _end(act, identity, ends_at if grace_s else LONG_AGO, keep=keep)
    return stamp(ends_at)


async def _end(act: Act, identity: Json, at: datetime, only: str | None = None, keep: str | None = None) -> list[str]:
    # As with a stop: once this commits, no commit that saw the token can follow.
    await act.db.value(PULL_BRAKES, identity["tenant"])
    ended = await act.db.column(END_TOKENS, identity["id"], at, only, keep)
    act.ended_for.add(identity["id"])
    return ended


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
