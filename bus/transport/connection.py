"""One connection to NATS that outlives outages, and tells its users when they may have missed something."""

import asyncio
import itertools
import logging
import random
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Self

import anyio
import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription

from bus import limits
from bus.transport.credentials import NO_CREDENTIALS, Credentials

log = logging.getLogger(__name__)

CONNECT_S = 10.0
ECHO_S = 2.0
NO_RESPONDERS = "503"
BUS_ERRORS = (nats.errors.Error, TimeoutError, OSError)

Receive = Callable[[Msg], object]


class TurnedAway(Exception):
    """The first connection failed in a way that trying again would not mend."""

    def __init__(self, reason: Exception) -> None:
        super().__init__(type(reason).__name__)
        self.reason = reason


class _NatsClient(Client):
    async def _flush_pending(self, force_flush: bool = False) -> object:
        """Writing to a connection that has just been reset raises `RuntimeError` in uvloop, which reads as a bug."""
        try:
            return await super()._flush_pending(force_flush)
        except RuntimeError as closed:
            raise ConnectionResetError from closed


@dataclass(slots=True)
class ReplySubject:
    mailboxes: dict[str, Receive]
    subject: str
    receive: Receive

    def __enter__(self) -> str:
        self.mailboxes[self.subject] = self.receive
        return self.subject

    def __exit__(self, *_: object) -> None:
        del self.mailboxes[self.subject]


class Connection:
    def __init__(self) -> None:
        self.nats: Client = _NatsClient()
        self.closed = asyncio.Event()  # by us, or for good by the server
        self._opened = False
        self._prefix = self.nats.new_inbox()
        self._numbers = itertools.count()
        self._mailboxes: dict[str, Receive] = {}
        self._watchers: set[Callable[[], object]] = set()

    @classmethod
    @asynccontextmanager
    async def open(cls, url: str, name: str, credentials: Credentials = NO_CREDENTIALS) -> AsyncIterator[Self]:
        """Connect to one server or a comma-separated list. Raises `TimeoutError` if none accepts in time."""
        self, servers = cls(), [server.strip() for server in url.split(",")]
        try:
            with anyio.fail_after(CONNECT_S):
                await self.nats.connect(
                    random.sample(servers, len(servers)),
                    dont_randomize=True,  # after that, so that a reconnect tries the other servers first
                    name=name,
                    max_reconnect_attempts=-1,
                    reconnect_time_wait=0.25,  # type: ignore[arg-type]
                    ping_interval=2,
                    max_outstanding_pings=3,
                    error_cb=self._on_error,
                    disconnected_cb=self._on_disconnect,
                    reconnected_cb=self._on_reconnect,
                    closed_cb=self._on_close,
                    **credentials.options(),
                )
                self._opened = True
                await self.nats.subscribe(f"{self._prefix}.*", cb=self._on_reply)
            yield self
        finally:
            with anyio.move_on_after(2, shield=True), suppress(*BUS_ERRORS):
                await self.nats.close()

    @property
    def connected(self) -> bool:
        return self.nats.is_connected

    @property
    def clustered(self) -> bool:
        return "cluster" in self.nats._server_info

    @contextmanager
    def on_reconnect(self, watcher: Callable[[], object]) -> Iterator[None]:
        self._watchers.add(watcher)
        try:
            yield
        finally:
            self._watchers.discard(watcher)

    def reply_subject(self, receive: Receive) -> "ReplySubject":
        """A private subject for the length of a `with` block. It costs no subscription of its own."""
        return ReplySubject(self._mailboxes, f"{self._prefix}.{next(self._numbers)}", receive)

    @asynccontextmanager
    async def subscription(
        self, subject: str, receive: Callable[[Msg], Awaitable[None]], queue: str = ""
    ) -> AsyncIterator[None]:
        """Subscribe for the length of the block. What this connection sends next reaches the server after it."""
        subscription = await self.nats.subscribe(
            subject, queue=queue, cb=receive, pending_msgs_limit=limits.QUEUED_MESSAGES
        )
        try:
            yield
        finally:
            with anyio.CancelScope(shield=True), suppress(*BUS_ERRORS):
                if queue and self.connected:
                    await self._drain(subscription)
                else:
                    await subscription.unsubscribe()

    async def publish(self, subject: str, payload: bytes = b"", reply: str = "") -> None:
        """Send a hint or a reply. Either may be lost, so one that cannot be sent is no error."""
        try:
            if subject:  # a message that wants no reply names none
                await self.nats.publish(subject, payload, reply)
        except BUS_ERRORS:
            pass

    async def deliver(self, payloads: Mapping[str, bytes]) -> set[str]:
        """Publish to each subject, and return those that are known to have had a subscriber."""
        return await self._roll_call(payloads) or set()

    async def unheard(self, payloads: Mapping[str, bytes]) -> set[str]:
        """The same, but return those that are known to have had none."""
        heard = await self._roll_call(payloads)
        return set() if heard is None else payloads.keys() - heard

    async def _roll_call(self, payloads: Mapping[str, bytes]) -> set[str] | None:
        """The server answers a message that nobody subscribes to with a 503, before it handles our next one."""
        heard = set(payloads)
        if not heard:
            return heard
        with ExitStack() as stack:
            for subject, payload in payloads.items():
                reply = stack.enter_context(self.reply_subject(partial(_strike_off, heard, subject)))
                await self.publish(subject, payload, reply)
            return heard if await self._echo() else None

    async def _echo(self) -> bool:
        """Whether the server has handled all that was sent so far. nats-py's `flush` overtakes what it buffers."""
        echo = asyncio.Event()
        with self.reply_subject(lambda _: echo.set()) as subject, anyio.move_on_after(ECHO_S):
            await self.publish(subject)
            await echo.wait()
        return echo.is_set()

    async def _drain(self, subscription: Subscription) -> None:
        """Leave a queue group, but take what is on its way here: no other member gets that."""
        await self.nats._send_unsubscribe(subscription._id)  # `drain` alone trusts `flush`, and so loses some
        with anyio.move_on_after(ECHO_S):
            if await self._echo():
                await subscription.drain()  # type: ignore[no-untyped-call]
                return
        await subscription.unsubscribe()

    async def _on_reply(self, message: Msg) -> None:
        if receive := self._mailboxes.get(message.subject):
            receive(message)

    async def _on_error(self, error: Exception) -> None:
        if not self._opened and _is_final(error):
            raise TurnedAway(error)  # out of `connect`, which would try for ever
        if self.connected:  # while it is away, every attempt to reconnect comes here
            log.warning("NATS reports %s", type(error).__name__)

    async def _on_disconnect(self) -> None:
        if not self.nats.is_closed:
            log.warning("Lost NATS; reconnecting")

    async def _on_close(self) -> None:
        self.closed.set()

    async def _on_reconnect(self) -> None:
        log.info("NATS is back")
        for watcher in list(self._watchers):
            watcher()


def nobody_listens(message: Msg) -> bool:
    return message.headers is not None and message.headers.get("Status") == NO_RESPONDERS


def _is_final(error: Exception) -> bool:
    no_tls = isinstance(error, ssl.SSLCertVerificationError | nats.errors.SecureConnWantedError)
    return no_tls or "authorization violation" in str(error).lower()


def _strike_off(heard: set[str], subject: str, message: Msg) -> None:
    if nobody_listens(message):
        heard.discard(subject)
