"""Sending a request over the bus, and being exact about what became of it."""

import asyncio
import secrets
import time
import uuid
from contextlib import suppress
from typing import cast

import nats.errors
from nats.aio.msg import Msg

from bus import limits
from bus.access.identity import Principal
from bus.contract.base import AnyRequest, Command, Envelope, Query, R, Request, result_of
from bus.contract.directory import CheckToken
from bus.refusals import Code, Refusal, unavailable
from bus.transport import subjects
from bus.transport.connection import BUS_ERRORS, Connection, nobody_listens
from bus.wire import Json, dumps, loads

CIRCLE_FULL = 10077  # JetStream's error for a subject at `max_msgs_per_subject`
RETRY_S = 0.25


async def ask(bus: Connection, request: Request[R], principal: Principal | None = None) -> R:
    """A plain request to whichever host answers for the request's service."""
    if not bus.connected:
        raise unavailable("The server has lost its message bus.")
    payload = dumps(Envelope(request.op, request.arguments(), principal))
    try:
        reply = await _request(bus, request, payload)
    except nats.errors.NoRespondersError:
        raise unavailable("No actor host is running.") from None
    except BUS_ERRORS:
        if request.reads or principal is None:
            raise unavailable("The server did not answer in time.") from None
        raise Refusal(Code.UNCONFIRMED, "No answer came in time. Look whether it was done, then try again.") from None
    return cast(R, result_of(loads(reply.data)))


async def _request(bus: Connection, request: AnyRequest, payload: bytes) -> Msg:
    """NATS deals requests to a frozen host for minutes. So a plain read is sent again, and the first answer counts."""
    harmless = request.service == Query.service or isinstance(request, CheckToken)
    replies: asyncio.Queue[Msg] = asyncio.Queue()
    with bus.reply_subject(replies.put_nowait) as reply_to:
        async with asyncio.timeout(limits.REQUEST_TIMEOUT_S):
            while True:
                await bus.nats.publish(subjects.service(request.service), payload, reply_to)
                with suppress(TimeoutError):
                    async with asyncio.timeout(limits.REPUBLISH_S if harmless else None):
                        if nobody_listens(reply := await replies.get()):
                            raise nats.errors.NoRespondersError
                        return reply


async def tell(bus: Connection, request: AnyRequest, principal: Principal | None = None) -> None:
    """The same, when no answer is wanted."""
    await bus.publish(subjects.service(request.service), dumps(Envelope(request.op, request.arguments(), principal)))


async def send(
    bus: Connection, circle: str, command: Command[R], principal: Principal | None, patience_s: float | None = None
) -> R:
    """Publish a command until its actor replies or its deadline passes. Receipts make the copies harmless."""
    key = command.key or secrets.token_hex(12)
    patience_s = patience_s or limits.COMMAND_DEADLINE_S
    deadline, give_up_s = time.time() + patience_s, time.monotonic() + patience_s
    flight = _Flight()
    with bus.reply_subject(flight.hear) as reply:
        payload = dumps(Envelope(command.op, command.arguments(), principal, str(uuid.uuid4()), key, deadline, reply))
        while flight.reply is None and (left_s := give_up_s - time.monotonic()) > 0:
            flight.bounced = False
            if connected := bus.connected:
                flight.copies += 1
                await bus.publish(subjects.command(circle), payload, reply)
            await flight.wait(min(left_s, limits.REPUBLISH_S if connected else RETRY_S))
            if flight.bounced and flight.reply is None:
                if flight.circle_full and not flight.copies:
                    raise _circle_full(bus, key)
                await asyncio.sleep(RETRY_S)
    if flight.reply is not None:
        return cast(R, result_of(flight.reply))
    if not flight.copies:
        raise unavailable("The server's message bus is away.")
    raise Refusal(Code.UNCONFIRMED, "No answer came in time; it may have been done. Repeat it with this key.", key=key)


def _circle_full(bus: Connection, key: str) -> Refusal:
    if bus.clustered:  # each replica finds the circle full for itself, so another may have taken a copy
        message = "This circle has too many commands queued; it may still be done. Repeat it with this key."
        return Refusal(Code.UNCONFIRMED, message, key=key)
    return unavailable("This circle has too many commands queued.")


class _Flight:
    """What is known so far about one command's copies. The stream and the actor answer on the same subject."""

    def __init__(self) -> None:
        self.copies = 0  # those that the stream took, or may have taken
        self.bounced = False
        self.circle_full = False
        self.reply: Json | None = None
        self._news: asyncio.Future[None] | None = None

    async def wait(self, timeout_s: float) -> None:
        """Until a reply or a bounce. Every command waits here, and a bare future is the cheapest way to wait."""
        if self.reply is None and not self.bounced:
            loop = asyncio.get_running_loop()
            self._news, timer = loop.create_future(), loop.call_later(timeout_s, self._stop_waiting)
            try:
                await self._news
            finally:
                timer.cancel()

    def hear(self, message: Msg) -> None:
        if nobody_listens(message):
            self._bounce()
        elif "result" in (answer := loads(message.data)) or "refusal" in answer:
            self.reply = self.reply or answer
            self._stop_waiting()
        elif "error" in answer and answer["error"].get("err_code") == CIRCLE_FULL:
            self.circle_full = True
            self._bounce()

    def _bounce(self) -> None:
        self.copies -= 1
        self.bounced = True
        self._stop_waiting()

    def _stop_waiting(self) -> None:
        if self._news and not self._news.done():
            self._news.set_result(None)
