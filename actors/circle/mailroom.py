"""From the stream to the circles' actors. Each has one bounded mailbox, starts on demand and retires when idle."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass, field

import anyio
import anyio.lowlevel
from anyio.abc import TaskGroup
from nats.aio.msg import Msg

from actors.circle.actor import CircleActor
from actors.rules.model.receipts import Key, Order
from actors.runtime.metrics import ACTORS
from actors.store.database import DiskFull
from bus import limits
from bus.access.identity import SYSTEM, UUID
from bus.contract.base import Command, Envelope, encode_reply
from bus.refusals import Code, Refusal, disk_full
from bus.system.logs import log_bug
from bus.transport.connection import Connection
from bus.wire import dumps

log = logging.getLogger(__name__)

IDLE_S = 60.0


@dataclass(frozen=True, slots=True)
class Letter:
    order: Order
    reply: str
    ack: str
    key: str | None  # as its sender gave it


@dataclass(slots=True)
class Mailbox:
    actor: CircleActor
    waiting: list[Letter] = field(default_factory=list)
    held: set[str] = field(default_factory=set)  # the ids of orders that wait or are being decided
    arrived: asyncio.Event = field(default_factory=asyncio.Event)


class Mailroom:
    def __init__(self, bus: Connection, tasks: TaskGroup, new_actor: Callable[[str], CircleActor]) -> None:
        self._bus = bus
        self._tasks = tasks
        self._new_actor = new_actor
        self._mailboxes: dict[str, Mailbox] = {}

    async def drained(self) -> None:
        while any(mailbox.held for mailbox in self._mailboxes.values()):  # noqa: ASYNC110 - only at shutdown
            await anyio.sleep(0.01)

    async def accept(self, message: Msg) -> None:
        """Never waits for an actor. A message that is dropped here unacknowledged comes again."""
        circle = message.subject.rpartition(".")[2]
        if (letter := await self._open(circle, message)) is None:
            await self._bus.publish(message.reply)
            return
        if (mailbox := self._mailboxes.get(circle)) is None:
            mailbox = self._mailboxes[circle] = Mailbox(self._new_actor(circle))
            self._tasks.start_soon(self._serve, circle, mailbox)
        if letter.order.id not in mailbox.held and len(mailbox.held) < limits.QUEUED_COMMANDS:
            mailbox.held.add(letter.order.id)
            mailbox.waiting.append(letter)
            mailbox.arrived.set()

    async def _open(self, circle: str, message: Msg) -> Letter | None:
        try:
            envelope = Envelope.decode(message.data)
            if not (UUID.fullmatch(circle) and UUID.fullmatch(envelope.id)):
                raise ValueError("no id")
        except ValueError:
            log.warning("Dropped a message that is no command")
            return None
        try:
            if not isinstance(command := envelope.request(), Command):
                raise Refusal(Code.INVALID, "That request is not a command. Send it to its service.")
        except Refusal as refusal:
            await self._bus.publish(envelope.reply, encode_reply(refusal))
            return None
        key = Key.of(envelope.principal.id if envelope.principal else SYSTEM, envelope.key, command)
        order = Order(envelope.id, envelope.principal, command, key, envelope.deadline)
        return Letter(order, envelope.reply, message.reply, envelope.key)

    async def _serve(self, circle: str, mailbox: Mailbox) -> None:
        with ACTORS.track_inprogress():
            while letters := await _collect(mailbox):
                try:
                    await self._answer(mailbox.actor, letters)
                except Exception as bug:  # noqa: BLE001 - this is the actor's supervisor
                    log_bug(log, "running a circle's actor", bug)
                    mailbox.actor = self._new_actor(circle)
                mailbox.held.difference_update(letter.order.id for letter in letters)
        del self._mailboxes[circle]

    async def _answer(self, actor: CircleActor, letters: list[Letter]) -> None:
        try:
            replies = await actor.handle([letter.order for letter in letters])
        except DiskFull:  # no receipt makes this final, so it is `unconfirmed`: another copy may yet succeed
            replies = {
                each.order.id: {"refusal": disk_full(may_be_done=True, key=each.key).to_json()} for each in letters
            }
        for letter in letters:
            # One connection keeps order: if the acknowledgement arrives, so did the pointers and the reply before it.
            if reply := replies.get(letter.order.id):
                await self._bus.publish(letter.reply, dumps(reply))
            await self._bus.publish(letter.ack)
        await anyio.lowlevel.checkpoint()  # or these would stay buffered while the next batch is decided


async def _collect(mailbox: Mailbox) -> list[Letter]:
    """The next batch, or nothing once the circle has been idle."""
    with anyio.move_on_after(IDLE_S):
        await mailbox.arrived.wait()
    letters, mailbox.waiting = mailbox.waiting[: limits.BATCH_COMMANDS], mailbox.waiting[limits.BATCH_COMMANDS :]
    if not mailbox.waiting:
        mailbox.arrived.clear()
    return letters
