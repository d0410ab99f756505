"""Signing a browser in, by a one-time link or a passkey."""

from datetime import datetime, timedelta

from actors.directory.acts import Act, handles
from actors.directory.issuing import LONG_AGO, mint
from actors.store.database import Sql
from actors.store.passkeys import confirm
from actors.store.statements import (
    ADD_LINK,
    BEGIN_PASSKEY_SESSION,
    END_OLDEST_BROWSERS,
    HUMAN_WITH_PASSKEY,
    REDEEM_LINK,
    REPLACE_BROWSER,
)
from bus import limits
from bus.access import tokens
from bus.contract.browsers import BrowserToken, LinkCode, MakeLink, RedeemLink
from bus.contract.passkeys import SignInWithPasskey
from bus.refusals import Code, Refusal
from bus.signing.passkeys import SIGNING_IN
from bus.wire import Json, stamp

NewSession = tuple[str, datetime, str | None]  # its fingerprint, its end and its device


@handles(MakeLink)
async def make_link(act: Act, request: MakeLink) -> LinkCode:
    vouched = request.enrols and await act.confirm(request)
    if request.enrols and not vouched:
        act.by.require_terminal("enrol your first passkey", "passkey add")
    if act.by.browser and not vouched:  # or a browser could outlive its session
        raise Refusal(Code.FORBIDDEN, "A browser cannot do this. In a terminal, run: agent-room open")
    code, expires_at = mint(tokens.Prefix.LINK), act.now + timedelta(seconds=limits.LINK_S)
    await act.db.value(ADD_LINK, tokens.fingerprint(code), act.by.token, expires_at, request.enrols, vouched)
    await act.audit(request, act.by.id)
    return {"code": code, "expires_at": stamp(expires_at)}


async def sign_in(db: Sql, request: RedeemLink | SignInWithPasskey, now: datetime) -> BrowserToken:
    """The browser's earlier session ends. Otherwise a desk that opens link after link would push out her phone's."""
    token = mint(tokens.Prefix.BROWSER)
    made = tokens.fingerprint(tokens.cookie_of(token)), now + timedelta(seconds=limits.BROWSER_S), request.device
    if isinstance(request, RedeemLink):
        session = await _by_link(db, request, made, now)
    else:
        session = await _by_passkey(db, request, made, now)
    await db.value(REPLACE_BROWSER, request.replaces, session["id"], session["identity"], LONG_AGO)
    await db.value(END_OLDEST_BROWSERS, session["identity"], now, limits.BROWSERS, LONG_AGO)
    return {"session": token}


async def _by_link(db: Sql, request: RedeemLink, made: NewSession, now: datetime) -> Json:
    enrols_until = now + timedelta(seconds=limits.ENROL_S)
    if session := await db.row(REDEEM_LINK, request.fingerprint, now, *made, enrols_until):
        return session
    raise Refusal(Code.FORBIDDEN, "This link is used or out of date. For a new one, run: agent-room open")


async def _by_passkey(db: Sql, request: SignInWithPasskey, made: NewSession, now: datetime) -> Json:
    human = await db.value(HUMAN_WITH_PASSKEY, credential := request.assertion.credential)
    signed = human and await confirm(db, human, request.assertion, SIGNING_IN, now)
    if signed and (session := await db.row(BEGIN_PASSKEY_SESSION, credential, *made)):
        return session
    raise Refusal(Code.FORBIDDEN, "This passkey signs nobody in here. In a terminal, run: agent-room open")
