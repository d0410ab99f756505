"""Signing a browser in by a one-time link, and a human's webhook."""

from contextlib import suppress
from datetime import datetime, timedelta
from urllib.parse import urlsplit

import anyio

from actors.audit import audit
from actors.issuing import LONG_AGO, mint, require_terminal
from actors.notifier import public_address
from actors.store.database import Session
from bus import limits, tokens
from bus.contract.browsers import MakeLink, RedeemLink, SetWebhook
from bus.identity import Principal
from bus.refusals import Code, Refusal
from bus.wire import Json

LOOKUP_S = 2.0


async def make_link(db: Session, request: MakeLink, by: Principal, now: datetime) -> Json:
    require_terminal(by, "agent-room open")
    code, expires_at = mint(tokens.Prefix.LINK), now + timedelta(seconds=limits.LINK_S)
    await db.value("add_link", tokens.fingerprint(code), by.token, expires_at, now)
    await audit(db, now, by, request, by.id)
    return {"code": code, "expires_at": expires_at}


async def redeem_link(db: Session, request: RedeemLink, now: datetime) -> Json:
    session, ends_at = mint(tokens.Prefix.BROWSER), now + timedelta(seconds=limits.BROWSER_S)
    made = tokens.fingerprint(session), ends_at, request.device
    if not (human := await db.value("redeem_link", request.fingerprint, now, *made)):
        raise Refusal(Code.FORBIDDEN, "This link is used or out of date. For a new one, run: agent-room open")
    await db.value("end_oldest_browsers", human, now, limits.BROWSERS, LONG_AGO)
    return {"session": session}


async def require_callable(db: Session, url: str, by: Principal) -> None:
    """Each call checks the address again, since a name can change its address, or get its first one later."""
    with suppress(OSError, ValueError), anyio.move_on_after(LOOKUP_S):
        if not (await db.rows("identity", by.id))[0]["owner"] and not await public_address(
            urlsplit(url).hostname or ""
        ):
            message = "That is a private address, and only the server's owner may have the room call one."
            raise Refusal(Code.FORBIDDEN, f"{message} Give a public `url`.")


async def set_webhook(db: Session, request: SetWebhook, by: Principal, now: datetime) -> Json:
    await db.value("set_webhook", by.id, request.url, request.link)
    await audit(db, now, by, request, by.id)
    return {"webhook": request.url is not None}
