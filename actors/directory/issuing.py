"""Who may issue a token, and how much it may do."""

import secrets
from collections.abc import Iterable
from datetime import UTC, datetime

from actors.store.database import Sql
from actors.store.statements import (
    ADD_IDENTITY,
    ADD_TOKEN,
    COUNT_AGENTS_OF,
    END_TOKENS_WITH_KEY,
    IDENTITY,
    IDENTITY_NAMED,
    IS_LASTING,
    ISSUED_WITH_KEY,
    PULL_BRAKES,
    STOPPED_BY_ANOTHER,
)
from bus import limits
from bus.access import tokens
from bus.access.identity import POSSIBLE_RIGHTS, Kind, Principal, Right
from bus.refusals import Code, Refusal
from bus.wire import Json

LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)  # as a token's end, it is in the past whatever a host's clock says


async def require_admin(db: Sql, principal: Principal, *, of_server: bool = False) -> None:
    identity = await db.row(IDENTITY, principal.id) or {}
    if not identity.get("owner" if of_server else "admin"):
        who = "the server's owner" if of_server else "an admin of the tenant"
        raise Refusal(Code.FORBIDDEN, f"Only {who} can do this. Ask them.")
    require_manage(principal)


async def require_lasting_token(db: Sql, principal: Principal) -> None:
    """A token may have been replaced because it leaked, so it must not outlive its grace period through another."""
    if not await db.value(IS_LASTING, principal.token, principal.id):
        message = "This token has been replaced, and cannot change who has access. Sign in with the new one."
        raise Refusal(Code.FORBIDDEN, message)


def ceiling_for(kind: Kind, wanted: list[Right] | None, issuer: Principal) -> frozenset[Right]:
    """Nobody issues a token that can do more than their own."""
    most = POSSIBLE_RIGHTS[kind] & issuer.ceiling
    if beyond := sorted(set(wanted or ()) - most):
        raise Refusal(Code.INVALID, f"This token cannot have: {', '.join(beyond)}. It can: {', '.join(sorted(most))}.")
    return frozenset(wanted or most)


def mint(prefix: tokens.Prefix) -> str:
    return prefix + secrets.token_urlsafe(32)


async def issue(
    db: Sql,
    identity: str,
    kind: Kind,
    ceiling: Iterable[str] = frozenset(Right),
    machine: str | None = None,
    *,
    by: Principal | None = None,
    key: str | None = None,
    invited_by: str | None = None,
    seen: bool = True,
) -> tuple[str, str]:
    """A new token, and its id. It remembers who asked for it, if she has `seen` it or could have taken it."""
    token, through = mint(tokens.PREFIX_OF[kind]), by.token if by else invited_by
    row = identity, tokens.fingerprint(token), sorted(ceiling), machine, through, key, seen
    return token, await db.value(ADD_TOKEN, *row)


def stored_key(scope: str, key: str | None) -> str | None:
    return key and tokens.fingerprint(f"{scope} {key}")


async def take_back(db: Sql, key: str | None) -> list[str]:
    """A request is repeated because its tokens never arrived. End those, and return whose they were."""
    if not (key and (tenants := await db.column(ISSUED_WITH_KEY, key))):
        return []
    for tenant in tenants:
        await db.value(PULL_BRAKES, tenant)
    return await db.column(END_TOKENS_WITH_KEY, key, LONG_AGO)


async def is_admin(db: Sql, principal: Principal) -> bool:
    return Right.MANAGE in principal.ceiling and bool((await db.row(IDENTITY, principal.id) or {}).get("admin"))


def require_manage(principal: Principal) -> None:
    if Right.MANAGE not in principal.ceiling:
        raise Refusal(Code.FORBIDDEN, "Your token's ceiling lacks the right `manage`. Sign in with another.")


async def find_own(db: Sql, by: Principal, name: str) -> Json:
    """An identity that the caller may change: herself, her agent, or for an admin anyone but the owner."""
    identity = await db.row(IDENTITY_NAMED, by.tenant, name)
    if identity and identity["id"] == by.id:
        return identity
    if not (identity and identity["human"] == by.id) and not (await db.rows(IDENTITY, by.id))[0]["admin"]:
        raise Refusal(Code.FORBIDDEN, f"You have no agent {name}. For anyone else, ask an admin of the tenant.")
    require_manage(by)
    if identity is None:
        raise Refusal(Code.NOT_FOUND, f"There is no identity {name}. See: agent-room identity list")
    if identity["owner"]:
        raise Refusal(Code.FORBIDDEN, "Only the server's owner can change the owner, or end the owner's tokens.")
    return identity


async def require_unstopped(db: Sql, by: Principal, agent: str, name: str) -> None:
    """A new token would get round a moderator's stop of the old one."""
    if await db.value(STOPPED_BY_ANOTHER, agent, by.id) and not await is_admin(db, by):
        raise Refusal(Code.FORBIDDEN, f"A moderator has stopped {name}, so only an admin can issue it a token now.")


async def add_agent(db: Sql, by: Principal, name: str, human: str) -> str | None:
    """Its id, or None if the name is taken."""
    id_: str | None = await db.value(ADD_IDENTITY, by.tenant, name, Kind.AGENT, False, False, human)
    if id_ and await db.value(COUNT_AGENTS_OF, human) > limits.OWN_AGENTS and not await is_admin(db, by):
        raise Refusal(Code.BLOCKED, f"You have {limits.OWN_AGENTS} agents. Remove one, or ask an admin.")
    return id_


def name_taken(what: str, name: str) -> Refusal:
    return Refusal(Code.CONFLICT, f"{what} named {name} already exists. Use that one, or choose another name.")
