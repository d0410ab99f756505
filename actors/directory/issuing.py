"""Who may issue a token, and how much it may do."""

import secrets
from collections.abc import Iterable
from datetime import UTC, datetime

from actors.store.database import Sql
from actors.store.statements import ADD_TOKEN, END_TOKENS_WITH_KEY, IDENTITY, IS_LASTING, ISSUED_WITH_KEY, PULL_BRAKES
from bus.access import tokens
from bus.access.identity import POSSIBLE_RIGHTS, Kind, Principal, Right
from bus.refusals import Code, Refusal

LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)  # as a token's end, it is in the past whatever a host's clock says


async def require_admin(db: Sql, principal: Principal, *, of_server: bool = False) -> None:
    identity = await db.row(IDENTITY, principal.id) or {}
    if not identity.get("owner" if of_server else "admin"):
        who = "the server's owner" if of_server else "an admin of the tenant"
        raise Refusal(Code.FORBIDDEN, f"Only {who} can do this. Ask them.")
    if Right.MANAGE not in principal.ceiling:
        raise Refusal(Code.FORBIDDEN, "Your token's ceiling lacks the right `manage`. Sign in with another.")


async def require_lasting_token(db: Sql, principal: Principal) -> None:
    """A token may have been replaced because it leaked, so it must not outlive its grace period through another."""
    if not await db.value(IS_LASTING, principal.token, principal.id):
        message = "This token has been replaced, and cannot change who has access. Sign in with the new one."
        raise Refusal(Code.FORBIDDEN, message)


def require_terminal(principal: Principal, command: str) -> None:
    """A browser cannot give the terminal ok, so it must not get a token that can, or outlive its own."""
    if principal.browser:
        raise Refusal(Code.FORBIDDEN, f"A browser cannot do this. In a terminal, run: {command}")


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
) -> tuple[str, str]:
    """A new token, and its id. Whoever issues a human's token has seen it, and the token remembers that."""
    token, through = mint(tokens.PREFIX_OF[kind]), by.token if by and kind is Kind.HUMAN else None
    return token, await db.value(ADD_TOKEN, identity, tokens.fingerprint(token), sorted(ceiling), machine, through, key)


def stored_key(scope: str, key: str | None) -> str | None:
    return key and tokens.fingerprint(f"{scope} {key}")


async def take_back(db: Sql, key: str | None) -> list[str]:
    """A request is repeated because its tokens never arrived. End those, and return whose they were."""
    if not (key and await db.value(ISSUED_WITH_KEY, key)):
        return []
    await db.value(PULL_BRAKES)
    return await db.column(END_TOKENS_WITH_KEY, key, LONG_AGO)
