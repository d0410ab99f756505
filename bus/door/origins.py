"""Refusing web pages of other sites. Browsers say which site a request comes from; other clients send no Origin."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from bus.refusals import Code, Refusal

FOREIGN = "A page on another site may not call the room."


def require_same_origin(request: HTTPConnection) -> None:
    origin = request.headers.get("origin")
    if origin is not None and origin.partition("://")[2].lower() != request.headers.get("host", "").lower():
        raise Refusal(Code.FORBIDDEN, FOREIGN)


def require_own_origin(request: HTTPConnection) -> None:
    """A site that points its own DNS name at the room has the same origin too, but no certificate for that name."""
    if (origin := request.headers.get("origin")) is None:
        return
    require_same_origin(request)
    if request.scope["scheme"] not in ("https", "wss") and not _needs_no_dns(origin):
        raise Refusal(Code.FORBIDDEN, FOREIGN)


def _needs_no_dns(origin: str) -> bool:
    try:
        host = urlsplit(origin).hostname or ""
        return host == "localhost" or bool(ip_address(host))
    except ValueError:
        return False
