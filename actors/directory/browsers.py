"""Signing a browser in by a one-time link, and a human's webhook."""

import ipaddress
from contextlib import suppress
from datetime import datetime, timedelta
from urllib.parse import urlsplit

import anyio

from actors.directory.issuing import LONG_AGO, mint, require_terminal
from actors.store.audit import audit
from actors.store.database import Sql
from actors.store.statements import ADD_LINK, END_OLDEST_BROWSERS, IDENTITY, REDEEM_LINK, SET_WEBHOOK
from bus import limits
from bus.access import tokens
from bus.access.identity import Principal
from bus.contract.browsers import MakeLink, RedeemLink, SetWebhook
from bus.refusals import Code, Refusal
from bus.wire import Json

LOOKUP_S = 2.0


async def make_link(db: Sql, request: MakeLink, by: Principal, now: datetime) -> Json:
    require_terminal(by, "agent-room open")
    code, expires_at = mint(tokens.Prefix.LINK), now + timedelta(seconds=limits.LINK_S)
    await db.value(ADD_LINK, tokens.fingerprint(code), by.token, expires_at, now)
    await audit(db, now, by, request, by.id)
    return {"code": code, "expires_at": expires_at}


async def redeem_link(db: Sql, request: RedeemLink, now: datetime) -> Json:
    session, ends_at = mint(tokens.Prefix.BROWSER), now + timedelta(seconds=limits.BROWSER_S)
    made = tokens.fingerprint(session), ends_at, request.device
    if not (human := await db.value(REDEEM_LINK, request.fingerprint, now, *made)):
        raise Refusal(Code.FORBIDDEN, "This link is used or out of date. For a new one, run: agent-room open")
    await db.value(END_OLDEST_BROWSERS, human, now, limits.BROWSERS, LONG_AGO)
    return {"session": session}


async def require_callable(db: Sql, url: str, by: Principal) -> None:
    """Each call checks the address again, since a name can change its address, or get its first one later."""
    with suppress(OSError, ValueError), anyio.move_on_after(LOOKUP_S):
        if not (await db.rows(IDENTITY, by.id))[0]["owner"] and not await public_address(urlsplit(url).hostname or ""):
            message = "That is a private address, and only the server's owner may have the room call one."
            raise Refusal(Code.FORBIDDEN, f"{message} Give a public `url`.")


async def set_webhook(db: Sql, request: SetWebhook, by: Principal, now: datetime) -> Json:
    await db.value(SET_WEBHOOK, by.id, request.url, request.link)
    await audit(db, now, by, request, by.id)
    return {"webhook": request.url is not None}


async def public_address(host: str) -> str | None:
    """None if any of the host's addresses is a private one."""
    found = [info[4][0] for info in await anyio.getaddrinfo(host, None)]
    return found[0] if all(ipaddress.ip_address(each).is_global for each in found) else None
