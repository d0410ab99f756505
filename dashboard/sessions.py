"""A browser's session, got by a one-time link or a passkey.

A browser sends a cookie to every port of its host, so a development server on localhost gets ours too. The cookie
therefore only shows pages. Each call needs the session's token, which the page keeps in its own origin's storage.
"""

import re
import secrets
from contextlib import suppress
from dataclasses import astuple
from datetime import UTC, datetime

from pydantic import TypeAdapter
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response

from bus import limits
from bus.access import tokens
from bus.access.identity import Assertion
from bus.contract.browsers import RedeemLink
from bus.contract.directory import RevokeToken
from bus.contract.passkeys import PASSKEY_HEADER, PasskeyChallenge, SignInWithPasskey
from bus.door.cache import Caller
from bus.door.gate import BadToken, Door, bearer
from bus.door.http import json_response, refusal_response
from bus.door.origins import require_same_origin
from bus.refusals import Code, Refusal
from bus.signing.passkeys import NONCE, SIGNING_IN, challenge_of, encoded, new_nonce
from bus.transport import client

ASSERTION = TypeAdapter(Assertion)
ASSERTION_PART = re.compile(r"[A-Za-z0-9_.-]{1,16000}")
READY = "ready"
BROWSERS = {
    "Edg": "Edge",
    "Firefox": "Firefox",
    "FxiOS": "Firefox",
    "Chrom": "Chrome",
    "CriOS": "Chrome",
    "Safari": "Safari",
}
SYSTEMS = {
    "iPhone": "iPhone",
    "iPad": "iPad",
    "Android": "Android",
    "Windows": "Windows",
    "Mac": "Mac",
    "Linux": "Linux",
}


class Sessions:
    def __init__(self, door: Door) -> None:
        self._door = door

    async def admit(self, request: HTTPConnection) -> Caller:
        require_same_origin(request)
        if "authorization" in request.headers:
            of_browser = (token := bearer(request)).startswith(tokens.Prefix.BROWSER)
            return await self._door.admit(request, tokens.cookie_of(token) if of_browser else token)
        if not (cookie := request.cookies.get(_cookie(request), "")).startswith(tokens.Prefix.BROWSER):
            raise BadToken
        listens = request.scope["type"] == "websocket" and "origin" in request.headers
        if not (listens or request.scope.get("method") == "GET"):
            raise Refusal(Code.FORBIDDEN, "A cookie only shows pages. Send the token that `POST /session` returned.")
        return await self._door.admit(request, cookie)

    async def challenge(self, _: Request) -> PasskeyChallenge:
        """Nothing is stored for it, since anyone may ask. Its nonce has its time, and is spent by the sign-in."""
        statement = SIGNING_IN | {"nonce": new_nonce(datetime.now(UTC), secrets.token_bytes(16))}
        return {"statement": statement, "challenge": encoded(challenge_of(statement)), "credentials": []}

    async def begin(self, request: Request) -> Response:
        """By a passkey's assertion, or else by a link's code as the bearer token."""
        try:
            require_same_origin(request)
            earlier = request.cookies.get(_cookie(request))
            device, replaces = _device(request), tokens.fingerprint(earlier) if earlier else None
            way: SignInWithPasskey | RedeemLink
            if assertion := assertion_in(request):
                way = SignInWithPasskey(assertion=assertion, device=device, replaces=replaces)
            else:
                way = RedeemLink(fingerprint=tokens.fingerprint(bearer(request)), device=device, replaces=replaces)
            async with self._door.signing_in(request):
                session = (await client.ask(self._door.bus, way))["session"]
        except Refusal as refusal:
            return refusal_response(refusal)
        response = json_response({"session": session})
        secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
        cookie = tokens.cookie_of(session)
        response.set_cookie(_cookie(request), cookie, limits.BROWSER_S, secure=secure, httponly=True, samesite="lax")
        return response

    async def end(self, request: Request) -> Response:
        try:
            caller = await self.admit(request)
            if (me := caller.principal).browser:
                await self._door.call(caller, RevokeToken(identity=me.name, token_id=me.token))
        except Refusal as refusal:
            return refusal_response(refusal)
        (response := json_response({})).delete_cookie(_cookie(request))
        return response


def assertion_in(request: HTTPConnection) -> Assertion | None:
    if (header := request.headers.get(PASSKEY_HEADER, READY)) == READY:
        return None
    with suppress(ValueError):
        assertion = ASSERTION.validate_json(header)
        if NONCE.fullmatch(assertion.nonce) and all(map(ASSERTION_PART.fullmatch, astuple(assertion))):
            return assertion
    raise Refusal(Code.INVALID, "The header X-Passkey holds no assertion. Load the page again.")


def _device(request: Request) -> str | None:
    """Enough to tell one's own browsers apart. A User-Agent names older browsers too, so the order matters."""
    agent = request.headers.get("user-agent", "")
    browser, system = (
        next((name for mark, name in each.items() if mark in agent), None) for each in (BROWSERS, SYSTEMS)
    )
    return " on ".join(filter(None, (browser, system))) or None


def _cookie(request: HTTPConnection) -> str:
    """Cookies ignore ports, and one machine may run several rooms."""
    return f"agent_room_{request.url.port or 0}"
