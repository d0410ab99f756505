"""A terminal has no passkey. When the room asks for one, a browser signs, and the terminal repeats its request."""

import secrets
import time
import webbrowser
from urllib.parse import quote, urlsplit

from bus import limits
from bus.access.tokens import fingerprint
from bus.contract.browsers import GetAddress, MakeLink
from bus.contract.passkeys import AskForTouch, GetTouch, PasskeyChallenge
from bus.refusals import Code, Refusal
from bus.wire import dumps
from ops.cli.output import can_ask, line, say
from ops.client.link.http import Server
from ops.common.config import is_loopback

LOOK_S = 0.4


def assertion_for(server: Server, wanted: PasskeyChallenge) -> str:
    """As the value of its header. A script with no browser gets a link to the item instead, and does not wait."""
    secret = secrets.token_urlsafe()
    touch = server.api(AskForTouch, statement=wanted["statement"], secret_hash=fingerprint(secret))["touch"]
    if webbrowser.open(link := _link(server, wanted, f"/touch/{touch}")):
        say(line("Confirm it with your passkey, in the browser that has opened. Ctrl-C calls it off."))
    elif can_ask():
        say(line("Open this link where your passkey is, and confirm it there. Ctrl-C calls it off."), line(link))
    else:
        raise _nobody_to_ask(server, wanted)
    deadline = time.monotonic() + limits.TOUCH_S - limits.REQUEST_TIMEOUT_S
    while time.monotonic() < deadline:
        if assertion := server.api(GetTouch, touch=touch, secret=secret)["assertion"]:
            return dumps(assertion).decode()
        time.sleep(LOOK_S)
    raise Refusal(Code.FORBIDDEN, "Your passkey did not confirm this in five minutes, so nothing was done.")


def sign_in_link(origin: str, code: str, then: str = "") -> str:
    return f"{origin}/signin{f'?next={quote(then)}' if then else ''}#{code}"


def own_origins(server: Server) -> list[str]:
    """Where a browser finds this room, the best first. A passkey needs a host name, so `localhost` beats an address."""
    own = urlsplit(server.url)
    local = own.scheme == "http" and own.hostname in ("127.0.0.1", "::1") and f"http://localhost:{own.port or 80}"
    return [origin for origin in (server.api(GetAddress)["public_url"], local, server.url) if origin]


def _link(server: Server, wanted: PasskeyChallenge, page: str) -> str:
    """To a page at one of her passkeys' addresses. One for localhost is at hand only on the server's machine.

    Any other site may answer at an address that the room no longer has, so a link to that one signs nobody in.
    """
    own, here = own_origins(server), is_loopback(server.url)
    origins = [each["origin"] for each in wanted["credentials"]]
    origin = min(origins, key=lambda each: (each not in own, (urlsplit(each).hostname == "localhost") != here))
    return sign_in_link(origin, server.api(MakeLink)["code"], page) if origin in own else origin + page


def _nobody_to_ask(server: Server, wanted: PasskeyChallenge) -> Refusal:
    why = "Nothing was done: this needs your passkey, and there is no terminal or browser here."
    if "task" not in (statement := wanted["statement"]) and "prompt" not in statement:
        return Refusal(Code.FORBIDDEN, f"{why} Run it in a terminal.")
    page = f"/c/{statement['circle']}/tasks/{statement['task']}" if "task" in statement else ""
    say(line(link := _link(server, wanted, page)))
    return Refusal(Code.FORBIDDEN, f"{why} Decide it at the link above, which works once.", link=link)
