"""Calling the server over HTTP with a token."""

from collections.abc import AsyncGenerator, Generator, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, Self, cast

import httpx2
from socksio import SOCKSError

from bus import limits
from bus.access import challenge
from bus.access.challenge import Challenge
from bus.refusals import Code, Refusal
from bus.wire import Json, dumps, loads
from ops.client.link import trust
from ops.common.patience import saying_if_slow
from ops.common.problem import Denied, NoAnswer, Problem

if TYPE_CHECKING:
    from bus.contract.base import R, Request

TIMEOUT = httpx2.Timeout(limits.WAIT_S + 15, connect=5)
READ_S = limits.REQUEST_TIMEOUT_S + 5  # a door that runs has given up by itself before this
# Nothing was sent. httpx2 does not translate the last, which means that the proxy speaks no SOCKS.
NOT_CONNECTED = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, SOCKSError)


def client_options(url: str, token: str | None) -> dict[str, Any]:
    """For an `httpx2` client. A token meant for this machine must not take a detour through a proxy."""
    trust.require_encrypted(url)
    options = {"base_url": url, "timeout": TIMEOUT, "trust_env": False, "proxy": trust.proxy_to(url)}
    if context := trust.tls_context(url):
        options["verify"] = context
    return options | ({"auth": RoomAuth(url, token)} if token else {})


def went_silent(url: str, error: httpx2.RequestError, *, read: bool) -> Problem:
    """Only a write can have changed something, and only once the challenge before it was answered."""
    if read or error.request.url.path.endswith(challenge.PATH):
        return NoAnswer(url)
    return Problem(f"{url} stopped answering. Look whether this was done before you repeat it.")


def silence_as_refusal(url: str, error: httpx2.RequestError, *, read: bool) -> Refusal:
    """The same for an agent, which goes by the code."""
    silence = went_silent(url, error, read=read)
    return Refusal(Code.UNAVAILABLE if isinstance(silence, NoAnswer) else Code.UNCONFIRMED, str(silence))


class RoomAuth(httpx2.Auth):
    """Adds the token to a request, but only after the room has shown that it issued it.

    Over TLS it is asked once, since the certificate ties every later connection to it. On plain loopback any program
    can take the port when the room stops, so it is asked each time.
    """

    def __init__(self, url: str, token: str) -> None:
        self._url, self._token = url, token
        self._known = False

    def sync_auth_flow(self, request: httpx2.Request) -> Generator[httpx2.Request, httpx2.Response, None]:
        if not self._known:
            response = yield self._challenge(asked := Challenge(self._token), request)
            self._judge(asked, response.status_code, response.read())
        yield self._signed(request)

    async def async_auth_flow(self, request: httpx2.Request) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        if not self._known:
            response = yield self._challenge(asked := Challenge(self._token), request)
            self._judge(asked, response.status_code, await response.aread())
        yield self._signed(request)

    def _challenge(self, asked: Challenge, before: httpx2.Request) -> httpx2.Request:
        timeout = {step: min(patience_s or READ_S, READ_S) for step, patience_s in before.extensions["timeout"].items()}
        extensions = {**before.extensions, "timeout": timeout}
        return httpx2.Request("POST", self._url + challenge.PATH, json=asked.question, extensions=extensions)

    def _judge(self, asked: Challenge, status: int, body: bytes) -> None:
        trust.judge(self._url, asked, status, body)
        self._known = self._url.startswith("https:")

    def _signed(self, request: httpx2.Request) -> httpx2.Request:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request


class Server:
    def __init__(self, url: str, http: httpx2.Client, *, attended: bool = False) -> None:
        self.url = url
        self._http = http
        self._attended = attended  # a person may be waiting for it

    @classmethod
    @contextmanager
    def at(cls, url: str, token: str | None, patience_s: float | None = None) -> Iterator[Self]:
        with httpx2.Client(**client_options(url, token)) as http:
            http.timeout = httpx2.Timeout(patience_s) if patience_s else TIMEOUT
            yield cls(url, http, attended=patience_s is None)

    def api(self, operation: "type[Request[R]]", /, **arguments: object) -> "R":
        """One operation of the dashboard's API. The room checks the arguments."""
        return self.call(operation, f"/api/{operation.op}", arguments)

    def call(self, operation: "type[Request[R]]", path: str, body: Json | None = None, **options: Any) -> "R":
        """An operation at a path of its own. Without a body, it is a GET."""
        return cast("R", self.request("GET" if body is None else "POST", path, body, read=operation.reads, **options))

    def request(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        read: bool = False,
        headers: dict[str, str] | None = None,
        patience_s: float | None = None,
    ) -> Json:
        headers, read = {"Content-Type": "application/json", **(headers or {})}, read or method == "GET"
        timeout = patience_s or self._http.timeout
        if read and timeout == TIMEOUT:  # only a tool waits for news, so no read here takes long
            timeout = httpx2.Timeout(READ_S, connect=TIMEOUT.connect)
        try:
            content = None if body is None else dumps(body)
            with saying_if_slow(self.url) if self._attended else nullcontext():
                response = self._http.request(method, path, content=content, headers=headers, timeout=timeout)
        except NOT_CONNECTED as error:
            raise trust.not_connected(self.url, error) from None
        except httpx2.TransportError as error:
            raise went_silent(self.url, error, read=read) from None
        return self._read(response)

    def _read(self, response: httpx2.Response) -> Json:
        try:
            answer: Json = loads(response.content)
            if response.is_success:
                return answer
            refusal = Refusal.from_json(answer)
        except (ValueError, KeyError, TypeError):
            raise Problem(f"{self.url} answered HTTP {response.status_code}. Is the room running there?") from None
        if response.status_code == 401:
            raise Denied(self.url)
        raise refusal
