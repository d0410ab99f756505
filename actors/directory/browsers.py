"""Signing a browser in by a one-time link, and a human's webhook."""

import ipaddress
from contextlib import suppress
from datetime import datetime, timedelta
from urllib.parse import urlsplit

import anyio

from actors.directory.acts import Act, handles
from actors.directory.issuing import LONG_AGO, mint
from actors.store.database import Sql
from actors.store.statements import ADD_LINK, END_OLDEST_BROWSERS, IDENTITY, REDEEM_LINK, SET_WEBHOOK
from bus import limits
from bus.access import tokens
from bus.access.identity import Principal
from bus.contract.browsers import BrowserToken, LinkCode, MakeLink, RedeemLink, SetWebhook, WebhookSet
from bus.refusals import Code, Refusal
from bus.wire import stamp

LOOKUP_S = 2.0


@handles(MakeLink)
async def make_link(act: Act, request: MakeLink) -> LinkCode:
    if act.by.browser:  # or a browser could outlive its session
        raise Refusal(Code.FORBIDDEN, "A browser cannot do this. In a terminal, run: agent-room open")
    code, expires_at = mint(tokens.Prefix.LINK), act.now + timedelta(seconds=limits.LINK_S)
    await act.db.value(ADD_LINK, tokens.fingerprint(code), act.by.token, expires_at, act.now)
    await act.audit(request, act.by.id)
    return {"code": code, "expires_at": stamp(expires_at)}


async def redeem_link(db: Sql, request: RedeemLink, now: datetime) -> BrowserToken:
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


@handles(SetWebhook)
async def set_webhook(act: Act, request: SetWebhook) -> WebhookSet:
    await act.db.value(SET_WEBHOOK, act.by.id, request.url, request.link)
    await act.audit(request, act.by.id)
    return {"webhook": request.url is not None}


async def public_address(host: str) -> str | None:
    """None if any of the host's addresses is a private one."""
    found = [info[4][0] for info in await anyio.getaddrinfo(host, None)]
    return found[0] if all(ipaddress.ip_address(each).is_global for each in found) else None
