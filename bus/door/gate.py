"""What both doors do: find out who is calling, and pass the request to whoever decides it."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from functools import cache
from typing import Self, cast

from nats.aio.msg import Msg
from prometheus_client import Counter, Histogram
from pydantic import TypeAdapter
from starlette.requests import HTTPConnection

from bus.access import tokens
from bus.access.addressing import choose_circle
from bus.access.changes import AccessChange
from bus.access.identity import Kind, Principal
from bus.contract.base import AnyCommand, Command, R, Request
from bus.contract.circles import AssignRole, LocateCircle, RolesHeld
from bus.contract.directory import CheckToken
from bus.contract.guardrails import NoteRefusal
from bus.contract.machines import Ping
from bus.contract.people import TakeOver
from bus.contract.posts import Post
from bus.contract.reservations import Reserve
from bus.contract.rooms import GITHUB_TOKEN_HEADER, CheckTicket, Join
from bus.contract.tasks import ClaimTask
from bus.door.cache import Caller, TokenCache, remember
from bus.door.joining import join
from bus.door.origins import require_own_origin
from bus.door.ping import ping
from bus.door.throttle import Throttle
from bus.refusals import Code, Refusal
from bus.repos.github import GitHub
from bus.transport import client, subjects
from bus.transport.connection import Connection

REQUESTS = Counter("agent_room_requests", "Requests that passed a door, by outcome", ["op", "code"])
SECONDS = Histogram("agent_room_request_seconds", "Time from a door to the answer", ["op"])

AUDITED = (Code.FORBIDDEN, Code.NOT_FOUND, Code.STOPPED)
DOOR_OF = {
    Kind.AGENT: "an agent's token, for /mcp",
    Kind.HUMAN: "a human's token, for the dashboard and the CLI",
    Kind.SENSOR: "a sensor's token, for fleet reports",
    Kind.CHECKER: "a checker's token, for deliveries",
}


class BadToken(Refusal):
    """The one refusal that HTTP shows as 401."""

    def __init__(self) -> None:
        super().__init__(Code.FORBIDDEN, "The token is missing, unknown or ended. Ask an admin for a new one.")


_CALLER = TypeAdapter(Caller)


def bearer(request: HTTPConnection) -> str:
    scheme, _, token = request.headers.get("authorization", "").strip().partition(" ")
    if scheme.lower() != "bearer" or not tokens.TOKEN.fullmatch(token := token.strip()):
        raise BadToken
    return token


class Door:
    def __init__(self, bus: Connection, kind: Kind, github: GitHub) -> None:
        self.bus = bus
        self._github = github
        self._kind = kind
        self._cache = TokenCache()
        self._worked: dict[str, bool] = {}  # whether each token did, last time; it outlives the cache
        self._throttle = Throttle()

    @classmethod
    @asynccontextmanager
    async def open(cls, bus: Connection, kind: Kind) -> AsyncIterator[Self]:
        async with GitHub.open() as github:
            self = cls(bus, kind, github)
            with bus.on_reconnect(self._cache.forget):
                async with bus.subscription(subjects.ACCESS_CHANGED, self._on_access_changed):
                    yield self

    async def admit(self, request: HTTPConnection, token: str | None = None) -> Caller:
        """A token that has worked here is never throttled, so a flood of bad ones shuts no running agent out."""
        if self._kind is not Kind.HUMAN:  # the dashboard is a page, under whatever name its humans use
            require_own_origin(request)
        fingerprint = tokens.fingerprint(token or bearer(request))
        if (caller := self._cache.get(fingerprint)) is None:
            if self._worked.get(fingerprint) is False:
                raise BadToken
            async with nullcontext() if fingerprint in self._worked else self.signing_in(request):
                caller = await self._look_up(fingerprint)
        if caller.principal.kind is not self._kind:
            raise Refusal(Code.FORBIDDEN, f"This is {DOOR_OF[caller.principal.kind]}. Use {DOOR_OF[self._kind]}.")
        return caller

    @asynccontextmanager
    async def signing_in(self, request: HTTPConnection) -> AsyncIterator[None]:
        """Around the check of a credential that is new to this door."""
        async with self._throttle.attempt(request.client.host if request.client else ""):
            try:
                yield
            except Refusal as refusal:
                await self._audit("sign_in", refusal, None)
                raise

    async def call(self, caller: Caller, request: Request[R], http: HTTPConnection | None = None) -> R:
        started, code, circle, request = time.perf_counter(), "ok", None, request.routed()
        try:
            if isinstance(request, Command):
                if taken := await self._taken_over(caller, request):
                    return cast(R, taken)
                caller = await self.knowing(caller, request.circle)
                circle, inferred = await self._circle_for(caller, request)
                if isinstance(request, Post) and circle in (await self.knowing(caller, circle)).tickets:
                    await client.ask(self.bus, CheckTicket(circle=circle))
                result = await client.send(self.bus, circle, request, caller.principal)
                return cast(R, {**result, "circle": inferred} if inferred and isinstance(request, Post) else result)
            if isinstance(request, Join):
                github_token = http.headers.get(GITHUB_TOKEN_HEADER) if http else None
                return cast(R, await join(self.bus, self._github, request, caller.principal, github_token))
            if isinstance(request, Ping):
                return cast(R, await ping(self.bus, request, caller.principal))
            return await client.ask(self.bus, request, caller.principal)
        except Refusal as refusal:
            code = refusal.code
            if code is Code.STOPPED and isinstance(request, Command):  # the door may have missed the news of a resume
                self._cache.drop(caller)
            if circle is None or code is Code.STOPPED:  # the circle's chain records the other refusals
                await self._audit(request.op, refusal, caller.principal)
            raise
        finally:
            requests, seconds = _metrics(request.op, code)
            requests.inc()
            seconds.observe(time.perf_counter() - started)

    async def knowing(self, caller: Caller, circle: str | None) -> Caller:
        """The caller, with this circle among its `circles` if it is a member. `circle` is a name or an id."""
        if caller.partial and circle and circle not in caller.circles:
            return await self._look_up(caller.fingerprint, circle)
        return caller

    async def _circle_for(self, caller: Caller, command: AnyCommand) -> tuple[str, str | None]:
        """The circle's id; and its name, if the caller has several and named none."""
        if command.circle is None and len(caller.circles) > 1:
            task = next(filter(None, command.refers_to().tasks), None)
            signs = LocateCircle(
                task=task,
                seq=command.cited_seq(),
                key=command.key,
                for_files=command.op == Reserve.op,
                for_work=command.op == ClaimTask.op,
            )
            place = await client.ask(self.bus, signs, caller.principal)
            return place["circle"], place["name"]
        try:
            return choose_circle(caller.circles, command.circle), None
        except Refusal:  # the cache may be behind
            caller = await self._look_up(caller.fingerprint, command.circle)
            return choose_circle(caller.circles, command.circle), None

    async def _taken_over(self, caller: Caller, command: AnyCommand) -> RolesHeld | None:
        """An admin who makes herself Lead Link may be taking a circle over. If not, the usual rules answer."""
        match command:
            case AssignRole(role="lead-link", circle=str(circle)) if command.identity == caller.principal.name:
                try:
                    return await client.ask(self.bus, TakeOver(circle=circle), caller.principal)
                except Refusal as refusal:
                    if refusal.code is not Code.NOT_FOUND:
                        raise
        return None

    async def _look_up(self, fingerprint: str, circle: str | None = None) -> Caller:
        asked_at = time.monotonic()
        found = await client.ask(self.bus, CheckToken(fingerprint=fingerprint, circle=circle))
        remember(self._worked, fingerprint, bool(found))
        if not found:
            raise BadToken
        caller = _CALLER.validate_python({**found, "fingerprint": fingerprint})
        self._cache.put(caller, asked_at)
        return caller

    async def _audit(self, action: str, refusal: Refusal, principal: Principal | None) -> None:
        if refusal.code in AUDITED:
            await client.tell(self.bus, NoteRefusal(action=action, code=refusal.code), principal)

    async def _on_access_changed(self, message: Msg) -> None:
        self._cache.forget(AccessChange.decode(message.data))


@cache
def _metrics(op: str, code: str) -> tuple[Counter, Histogram]:
    return REQUESTS.labels(op, code), SECONDS.labels(op)
