"""Where a token may go: never in clear to another machine, and only to the room that issued it.

A waker loads this too, so it uses no HTTP library but Python's own, unless there is a proxy to pass.
"""

import os
import shlex
import ssl
from contextlib import suppress
from functools import cache
from http import HTTPStatus
from http.client import HTTPException
from typing import Any, cast
from urllib.error import HTTPError
from urllib.request import HTTPSHandler, OpenerDirector, ProxyHandler, Request, build_opener

from bus import limits
from bus.access import challenge
from bus.access.challenge import Challenge
from bus.refusals import Code, Refusal
from bus.system.proxies import UnusableProxy, proxy_for
from bus.wire import Json, dumps, loads
from ops.common.config import is_loopback
from ops.common.home import Home, read_text
from ops.common.problem import NoAnswer, NoRoom, NoWayThrough, Problem, Stranger, Unreachable, Untrusted

JSON = {"Content-Type": "application/json"}


def require_encrypted(url: str) -> None:
    if url.startswith("http:") and not is_loopback(url):
        raise Untrusted(
            f"{url} is on another machine and is not encrypted, so no token was sent. Once the server is upgraded, "
            f"run: {_joining('https' + url.removeprefix('http'))}"
        )


def tls_context(url: str) -> ssl.SSLContext | None:
    """A home that has pinned a certificate accepts that one alone. Any other trusts what the system trusts."""
    if not url.startswith("https:"):
        return None
    pin = Home.find().certificate_file
    try:
        return _pinned(read_text(pin)) if pin.exists() else _authorities()
    except (ssl.SSLError, ValueError):
        raise Untrusted(f"{pin} holds no certificate. To get it again, run: {_joining(url)}") from None


def proxy_to(url: str) -> str | None:
    try:
        return proxy_for(url)
    except UnusableProxy as why:
        raise Untrusted(f"Nothing was sent to {url}. {why}") from None


def not_connected(url: str, error: BaseException | None) -> Problem:
    """What to say when a connection could not be made."""
    while error and not isinstance(error, ssl.SSLError):
        error = error.__cause__ or error.__context__
    if not isinstance(error, ssl.SSLCertVerificationError):
        return NoWayThrough(url, proxy) if (proxy := proxy_to(url)) else Unreachable(url)
    if Home.find().certificate_file.exists():
        return Untrusted(
            f"The certificate at {url} is not the one that this machine has pinned, so no token was sent. Something "
            f"else may be answering there. If the room was restored or has a new certificate, run: {_joining(url)}"
        )
    return Untrusted(
        f"This machine does not trust the certificate at {url} ({error.verify_message}), so no token was sent. If "
        "your own authority signed it, name that one's certificate in SSL_CERT_FILE. If it is the room's own, run: "
        f"{_joining(url)}"
    )


def judge(url: str, asked: Challenge, status: int, body: bytes) -> Json:
    """The answer to a challenge, if it shows that this room issued the token."""
    answer: Any = None
    with suppress(ValueError):
        answer = loads(body)
    if asked.is_met_by(answer):
        return dict(answer)
    match status, answer:
        case ((200 | 401), _):
            raise Stranger(url)
        case _, {"code": Code.UNAVAILABLE | Code.RATE_LIMITED, "message": str()}:
            raise Refusal.from_json(answer)
    raise NoRoom(url, status)


def identify(url: str, token: str, patience_s: float = limits.REQUEST_TIMEOUT_S) -> None:
    """Raise unless the room at this address issued the token."""
    require_encrypted(url)
    _ask(url, token, tls_context(url), patience_s)


def request(url: str, path: str, token: str, body: Json | None, patience_s: float) -> Json:
    """One call that is safe to repeat, for a process that must stay small. Without a body, it is a GET."""
    identify(url, token, patience_s)
    sent = Request(url + path, None if body is None else dumps(body), JSON)
    sent.add_unredirected_header("Authorization", f"Bearer {token}")
    status, answer = _exchange(url, sent, tls_context(url), patience_s)
    try:
        if status == HTTPStatus.OK:
            return dict(loads(answer))
        refusal = Refusal.from_json(loads(answer))
    except (ValueError, KeyError, TypeError):
        raise NoRoom(url, status) from None
    raise refusal


def certificate_to_pin(url: str, token: str) -> str | None:
    """`identify`, for an address that is new to this home. Returns the room's own certificate, if it serves that."""
    require_encrypted(url)
    authorities = _authorities() if url.startswith("https:") else None
    try:
        _ask(url, token, authorities)
    except Untrusted:
        unchecked = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # only the challenge goes over it
        unchecked.check_hostname, unchecked.verify_mode = False, ssl.CERT_NONE
        if not (certificate := _ask(url, token, unchecked)["certificate"]):
            raise Untrusted(
                f"This machine does not trust the certificate at {url}. Use the host name that it was made for, and "
                "if your own authority signed it, name that one's certificate in SSL_CERT_FILE."
            ) from None
        try:
            _ask(url, token, _pinned(certificate))
        except Untrusted:
            raise Untrusted(
                f"The certificate at {url} is not the room's, so nothing was sent. Something between here and the "
                "room opens its traffic. Ask for an address that leads to the room itself."
            ) from None
        return str(certificate)
    return None


def _joining(url: str) -> str:
    return f"agent-room join {shlex.quote(url)}"


def _ask(url: str, token: str, context: ssl.SSLContext | None, patience_s: float = limits.REQUEST_TIMEOUT_S) -> Json:
    asked = Challenge(token)
    sent = Request(url + challenge.PATH, dumps(asked.question), JSON)
    return judge(url, asked, *_exchange(url, sent, context, patience_s))


def _exchange(url: str, sent: Request, context: ssl.SSLContext | None, patience_s: float) -> tuple[int, bytes]:
    if proxy := proxy_to(url):
        return _exchange_through(proxy, url, sent, context, patience_s)
    try:
        with _opener(context).open(sent, timeout=patience_s) as response:
            return response.status, response.read(limits.REQUEST_BYTES)
    except HTTPError as refused:
        with refused:
            return refused.code, refused.read(limits.REQUEST_BYTES)
    except TimeoutError:  # while connecting, it comes wrapped in a URLError
        raise NoAnswer(url) from None
    except (OSError, HTTPException) as error:
        raise not_connected(url, error) from None


def _exchange_through(
    proxy: str, url: str, sent: Request, context: ssl.SSLContext | None, patience_s: float
) -> tuple[int, bytes]:
    """Python's own library knows neither SOCKS nor a proxy that is reached over TLS."""
    import httpx2
    from socksio import SOCKSError

    body, headers = cast(bytes | None, sent.data), sent.header_items()
    try:
        with (
            httpx2.Client(proxy=proxy, verify=context or True, trust_env=False, timeout=patience_s) as http,
            http.stream(sent.get_method(), sent.full_url, content=body, headers=headers) as response,
        ):
            return response.status_code, next(response.iter_bytes(limits.REQUEST_BYTES), b"")
    except httpx2.ReadTimeout:
        raise NoAnswer(url) from None
    except (httpx2.HTTPError, SOCKSError) as error:
        raise not_connected(url, error) from None


def _opener(context: ssl.SSLContext | None) -> OpenerDirector:
    return build_opener(ProxyHandler({}), HTTPSHandler(context=context))


@cache
def _authorities() -> ssl.SSLContext:
    import httpx2  # so that every client here trusts the same authorities

    try:
        return httpx2.create_ssl_context()
    except OSError:
        raise Untrusted(
            f"Cannot read certificates from SSL_CERT_FILE ({os.environ.get('SSL_CERT_FILE', 'not set')}), so no token "
            "was sent. Give it the full path of a PEM file, or unset it."
        ) from None


@cache
def _pinned(pinned: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False  # the pinned certificate identifies the room at any address
    context.load_verify_locations(cadata=pinned)
    return context
