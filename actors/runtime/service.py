"""Answering plain requests: one queue group per service, each with its own bound, so none waits behind another."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

import anyio
from nats.aio.msg import Msg

from actors.store.database import Away, Contended, DiskFull
from bus import limits
from bus.access.identity import Principal
from bus.contract.base import AnyRequest, Envelope, encode_reply
from bus.contract.results import AnyResult
from bus.refusals import Code, Refusal, disk_full, internal, unavailable
from bus.system.files import is_disk_full
from bus.system.logs import log_bug
from bus.transport import subjects
from bus.transport.connection import Connection

log = logging.getLogger(__name__)

Answer = Callable[[AnyRequest, Principal | None], Awaitable[AnyResult]]


class QueueSeat:
    """This host's place in a service's queue group. Taking or leaving it twice changes nothing."""

    def __init__(self, bus: Connection, name: str, receive: Callable[[Msg], Awaitable[None]]) -> None:
        self._subscribe = partial(bus.subscription, subjects.service(name), receive, queue=name)
        self._taken: AsyncExitStack | None = None

    async def take(self) -> None:
        if self._taken is None:
            await (taken := AsyncExitStack()).enter_async_context(self._subscribe())
            self._taken = taken

    async def leave(self) -> None:
        if taken := self._taken:
            self._taken = None
            await taken.aclose()


@asynccontextmanager
async def serve(bus: Connection, name: str, answer: Answer) -> AsyncIterator[QueueSeat]:
    """Answer for the length of the block, and finish what was begun."""
    running = 0

    async def respond(message: Msg) -> None:
        nonlocal running
        await bus.publish(message.reply, encode_reply(await _outcome(name, answer, message.data)))
        running -= 1

    async def receive(message: Msg) -> None:
        nonlocal running
        if running >= limits.CONCURRENT_REQUESTS:
            await bus.publish(message.reply, encode_reply(unavailable("The server is too busy.")))
        else:
            running += 1
            tasks.start_soon(respond, message)

    async with anyio.create_task_group() as tasks:
        await (seat := QueueSeat(bus, name, receive)).take()
        try:
            yield seat
        finally:
            await seat.leave()
        tasks.cancel_scope.deadline = anyio.current_time() + 2


async def _outcome(service: str, answer: Answer, data: bytes) -> AnyResult | Refusal:
    request = None
    try:
        envelope = Envelope.decode(data)
        if getattr(request := envelope.request(), "service", None) != service:
            raise Refusal(Code.INVALID, "That request belongs to another service.")
        return await answer(request, envelope.principal)
    except Refusal as refusal:
        return refusal
    except Contended:
        return unavailable("The database is busy.")
    except Away as away:
        may_be_done = not (request and request.reads) and envelope.principal is not None
        if isinstance(away, DiskFull):
            return disk_full(may_be_done=may_be_done)
        if may_be_done:
            return Refusal(Code.UNCONFIRMED, "The database went away. Look whether it was done, then try again.")
        return unavailable("The database is away.")
    except Exception as bug:  # noqa: BLE001 - this is the service's supervisor
        if is_disk_full(bug):  # that of the signing folder
            return disk_full(may_be_done=not (request and request.reads))
        log_bug(log, f"answering for the {service} service", bug)
        return internal()


def signed_in(principal: Principal | None) -> Principal:
    if principal is None:
        raise Refusal(Code.FORBIDDEN, "This request needs a token.")
    return principal
