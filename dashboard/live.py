"""The websocket that tells open pages to look again. It carries circle ids, seqs and the queue's length, nothing else.

A page says what it shows, and hears only of that. It gets its next message only once it has answered the last. What
happens meanwhile is folded into that next one, so a slow browser has no queue and delays nobody.
A page also says when its human is looking at it, which spares her phone.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Self

import anyio
from anyio.abc import TaskGroup
from nats.aio.msg import Msg
from prometheus_client import Gauge
from starlette.websockets import WebSocket, WebSocketDisconnect

from bus import limits
from bus.access.changes import AccessChange
from bus.access.identity import UUID
from bus.contract.inbox import Waiting
from bus.door.cache import Caller
from bus.door.gate import Door
from bus.door.http import refusal_response
from bus.refusals import Code, Refusal, unavailable
from bus.transport import subjects
from bus.transport.subjects import Changed
from bus.waiting import may_change_queue
from bus.wire import Json, dumps, loads
from dashboard.pace import Pace
from dashboard.sessions import Sessions

OPEN = Gauge("agent_room_live_pages", "Dashboard pages with an open websocket")

ANSWER_S = 30.0
QUEUE_REST_S = 0.1
QUEUE_LOOK_S = 10.0  # work stalls with time alone, which no event announces
LOOK_AGAIN = 1013  # RFC 6455's "try again later"
ENTRIES = "entries"  # of every kind
QUEUE = "queue"  # among a message's changes
LOOKING = "looking"  # what a page says while it is visible and in use. Any other word answers the last message
LOOKING_REST_S = 1.0


@dataclass(eq=False, slots=True)
class Page:
    caller: Caller
    circle: str | None  # the one that it shows
    watched: tuple[str, ...]  # `entries` or the starts of some kinds of entry, `fleet` and `channels`
    heads: dict[str, int] = field(default_factory=dict)
    changes: set[str] = field(default_factory=set)
    waiting: int | None = None
    news: asyncio.Event = field(default_factory=asyncio.Event)
    answered: asyncio.Event = field(default_factory=asyncio.Event)

    def note(self, change: str) -> None:
        self.changes.add(change)
        self.news.set()

    def note_entries(self, circle: str, entries: list[Json]) -> None:
        if self.circle in (None, circle):
            for entry in entries:
                if ENTRIES in self.watched or entry["kind"].startswith(self.watched):
                    self.heads[circle] = entry["seq"]
                    self.news.set()

    def take_news(self) -> tuple[dict[str, int], set[str]]:
        news = self.heads, self.changes
        self.heads, self.changes = {}, set()
        self.news.clear()
        self.answered.clear()
        return news


@dataclass(slots=True)
class OpenPages:
    """One human's open pages. Her queue is read once for all of them."""

    pages: list[Page] = field(default_factory=list)
    stirred: asyncio.Event = field(default_factory=asyncio.Event)  # her queue may have changed
    waiting: int | None = None
    looked_s: float = float("-inf")  # when the notifier was last told that she is looking


class Live:
    def __init__(self, door: Door, sessions: Sessions, queue_pace: Pace, tasks: TaskGroup) -> None:
        self._door = door
        self._sessions = sessions
        self._queue_pace = queue_pace
        self._tasks = tasks
        self._desks: dict[str, OpenPages] = {}  # by human

    @classmethod
    @asynccontextmanager
    async def open(cls, door: Door, sessions: Sessions, queue_pace: Pace) -> AsyncIterator[Self]:
        async with anyio.create_task_group() as tasks, AsyncExitStack() as stack:
            self, bus = cls(door, sessions, queue_pace, tasks), door.bus
            stack.callback(tasks.cancel_scope.cancel)
            stack.enter_context(bus.on_reconnect(self._tell_all))
            await stack.enter_async_context(bus.subscription(subjects.ALL_EVENTS, self._on_event))
            await stack.enter_async_context(bus.subscription(subjects.ALL_CHANGES, self._on_change))
            await stack.enter_async_context(bus.subscription(subjects.ACCESS_CHANGED, self._on_access_changed))
            yield self

    async def serve(self, socket: WebSocket) -> None:
        try:
            watched = tuple(socket.query_params.get("watch", f"{ENTRIES} {Changed.FLEET}").split()[:10])
            caller, circle = await self._sessions.admit(socket), socket.query_params.get("circle")
            if circle is not None and not UUID.fullmatch(circle):
                raise Refusal(Code.INVALID, "`circle` must be a circle's whole id.")
            desk = self._desk_with_room(caller.principal.id)
        except Refusal as refusal:
            await socket.send_denial_response(refusal_response(refusal))
            return
        page = Page(caller, circle, watched, waiting=desk.waiting)
        desk.pages.append(page)
        desk.stirred.set()
        try:
            with OPEN.track_inprogress(), suppress(WebSocketDisconnect):
                await socket.accept()
                await self._relay(socket, page, desk)
        finally:
            desk.pages.remove(page)
            if not desk.pages:
                del self._desks[caller.principal.id]
                desk.stirred.set()

    def _desk_with_room(self, human: str) -> OpenPages:
        desk = self._desks.get(human) or OpenPages()
        in_all = sum(len(each.pages) for each in self._desks.values())
        if in_all >= limits.LIVE_PAGES or len(desk.pages) >= limits.LIVE_PAGES_PER_HUMAN:
            raise unavailable("Too many pages are open. Close some.")
        if not desk.pages:
            self._desks[human] = desk
            self._tasks.start_soon(self._watch_queue, desk)
        return desk

    async def _relay(self, socket: WebSocket, page: Page, desk: OpenPages) -> None:
        page.note(Changed.OTHER)  # it may have missed something before it was listening
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._forward, socket, page)
            while (received := await socket.receive())["type"] != "websocket.disconnect":
                if received.get("text") == LOOKING:
                    await self._say_looking(page, desk)
                else:
                    page.answered.set()
            tasks.cancel_scope.cancel()

    async def _say_looking(self, page: Page, desk: OpenPages) -> None:
        """The notifier holds her messages back for a few seconds. So a page or a dashboard that dies holds none."""
        if time.monotonic() >= desk.looked_s + LOOKING_REST_S:
            desk.looked_s, human = time.monotonic(), page.caller.principal
            await self._door.bus.publish(subjects.looking(human.tenant, human.id))

    async def _forward(self, socket: WebSocket, page: Page) -> None:
        with suppress(WebSocketDisconnect):
            with suppress(Refusal, TimeoutError):
                while await page.news.wait():
                    heads, changes = page.take_news()
                    if Changed.OTHER in changes:  # its circles may be others now, or its session over
                        page.caller = await self._door.knowing(await self._sessions.admit(socket), page.circle)
                    if (heads := await self._of_own_circles(page, heads)) or changes:
                        message = dumps({"heads": heads, "changes": changes, "waiting": page.waiting}).decode()
                        async with asyncio.timeout(ANSWER_S):
                            await socket.send_text(message)
                            await page.answered.wait()
            await socket.close(LOOK_AGAIN)

    async def _of_own_circles(self, page: Page, heads: dict[str, int]) -> dict[str, int]:
        own = {}
        for circle, seq in heads.items():
            page.caller = await self._door.knowing(page.caller, circle)
            if circle in page.caller.circles:
                own[circle] = seq
        return own

    async def _watch_queue(self, desk: OpenPages) -> None:
        known = None
        while desk.pages:
            with anyio.move_on_after(QUEUE_LOOK_S):
                await desk.stirred.wait()
            try:
                async with self._queue_pace.turn():
                    desk.stirred.clear()
                    if not desk.pages:
                        return
                    queue = await self._door.call(desk.pages[-1].caller, Waiting(limit=limits.PAGE_ITEMS, triage=True))
            except Refusal as refusal:
                if refusal.code is Code.UNAVAILABLE:
                    desk.stirred.set()
            else:
                if (latest := (queue["groups"], queue["waiting"])) != known:
                    known, desk.waiting = latest, queue["total"]
                    for page in desk.pages:
                        page.waiting = desk.waiting
                        page.note(QUEUE)
            await asyncio.sleep(QUEUE_REST_S)

    async def _on_event(self, message: Msg) -> None:
        (*_, tenant, circle), entries = message.subject.split("."), None
        for human, desk in self._desks.items():
            if pages := [page for page in desk.pages if page.caller.may_be_in(circle, tenant)]:
                entries = entries or loads(message.data)
                if any(may_change_queue(entry, human) for entry in entries):
                    desk.stirred.set()
                for page in pages:
                    page.note_entries(circle, entries)

    async def _on_change(self, message: Msg) -> None:
        tenant, change = message.subject.rpartition(".")[2], message.data.decode()
        for desk in self._desks.values():
            if desk.pages and desk.pages[0].caller.principal.tenant == tenant:
                _tell(desk, change)

    async def _on_access_changed(self, message: Msg) -> None:
        change = AccessChange.decode(message.data)
        for desk in self._desks.values():
            for page in desk.pages:
                if change.concerns(page.caller.principal):
                    page.note(Changed.OTHER)
                    desk.stirred.set()
                elif change.circle in page.caller.circles and page.circle in (None, change.circle):
                    page.note(Changed.OTHER)

    def _tell_all(self) -> None:
        for desk in self._desks.values():
            _tell(desk, Changed.OTHER)


def _tell(desk: OpenPages, change: str) -> None:
    if change in (Changed.QUEUE, Changed.OTHER):
        desk.stirred.set()
    for page in desk.pages:
        if change == Changed.OTHER or (change != Changed.QUEUE and change in page.watched):
            page.note(change)
