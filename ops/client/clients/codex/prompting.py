"""Keeping one Codex's open dialogs in the room's queue, as a second client of its app server.

Every client hears of each thread's status. One that follows a thread also gets its requests, even those that were
already open. The first answer wins, and the server then tells all clients that the request is resolved.
"""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from websockets.exceptions import WebSocketException

from bus.prompts import Verdict
from bus.wire import Json
from ops.client.clients.codex.app_server import AppServer, AppServerConnection, connected
from ops.client.clients.codex.requests import PROMPTS
from ops.client.clients.codex.rollouts import CLIENT, first_conversation
from ops.client.clients.codex.sensing import waiting_mark
from ops.client.prompts.asking import ask, denial
from ops.common.home import Home
from ops.common.sessions import Session

RECONNECT_S = 1.0
REQUEST_S = 2.0  # a thread that waits this long with no request shows a dialog that only the terminal gets
UNREAD = None  # stands for the id of that dialog's request


async def keep_prompting(home: Home, session: Session, server: AppServer) -> None:
    """Until cancelled."""
    await first_conversation(session)  # the server takes its first client's name, which must be the terminal's
    while True:
        with suppress(OSError, WebSocketException):
            async with connected(server) as codex:
                await Dialogs(home, session, codex).relay()
        await asyncio.sleep(RECONNECT_S)


@dataclass(slots=True)
class Thread:
    """One that has asked something in its current turn. It is let go afterwards, so that the server can unload it."""

    id: str
    following: asyncio.Task[None] = field(init=False)
    waits: bool = False
    folder: str | None = None
    changes: dict[str, list[Json]] = field(default_factory=dict)  # a request names an edit only by its item's id
    asks: dict[int | str | None, asyncio.Task[None]] = field(default_factory=dict)

    def note(self, item: Json) -> None:
        if item["type"] == "fileChange":
            self.changes[item["id"]] = item["changes"]

    def withdraw(self, *requests: int | str | None) -> None:
        for request in requests:
            if asking := self.asks.pop(request, None):
                asking.cancel()


class Dialogs:
    def __init__(self, home: Home, session: Session, codex: AppServerConnection) -> None:
        self._home = home
        self._session = session
        self._codex = codex
        self._threads: dict[str, Thread] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def relay(self) -> None:
        self._start(self._catch_up())
        try:
            async for message in self._codex.messages():
                self._take(message)
        finally:
            for task in self._tasks:
                task.cancel()
            self._mark(waits=False)

    async def _catch_up(self) -> None:
        # Without the experimental fields, a request would lack the extra permissions that it asks for.
        client = {"name": "agent-room", "version": version("agent-room")}
        await self._codex.call("initialize", clientInfo=client, capabilities={"experimentalApi": True})
        await self._codex.send(method="initialized")
        for id_ in (await self._codex.call("thread/loaded/list")).get("data", []):
            if read := await self._codex.call("thread/read", threadId=id_):
                self._take_status(id_, read["thread"]["status"])

    def _take(self, message: Json) -> None:
        method, params = message["method"], message.get("params") or {}
        if method == "thread/status/changed":
            self._take_status(params["threadId"], params["status"])
        elif thread := self._threads.get(params.get("threadId", "")):
            if method == "item/started":
                thread.note(params["item"])
            elif method == "serverRequest/resolved":
                thread.withdraw(params["requestId"])
            elif method in PROMPTS and message["id"] not in thread.asks:
                thread.withdraw(UNREAD)
                thread.asks[message["id"]] = self._start(self._ask(thread, message))

    def _take_status(self, id_: str, status: Json) -> None:
        waits = bool(status.get("activeFlags"))
        if waits and id_ not in self._threads:
            self._threads[id_] = Thread(id_)
            self._threads[id_].following = self._start(self._follow(self._threads[id_]))
        if not (thread := self._threads.get(id_)):
            return
        thread.waits = waits
        if not waits:
            thread.withdraw(UNREAD)
        elif not thread.asks:
            thread.asks[UNREAD] = self._start(self._say_that_it_waits())
        if status["type"] != "active":
            thread.withdraw(*thread.asks)
            self._start(self._let_go(self._threads.pop(id_)))
        self._mark(waits=any(each.waits for each in self._threads.values()))

    async def _follow(self, thread: Thread) -> None:
        last_turn = {"limit": 1, "itemsView": "full"}
        found = await self._codex.call(
            "thread/resume", threadId=thread.id, excludeTurns=True, initialTurnsPage=last_turn
        )
        thread.folder = found.get("cwd")
        for turn in (found.get("initialTurnsPage") or {}).get("data", []):
            for item in turn["items"]:
                thread.note(item)

    async def _let_go(self, thread: Thread) -> None:
        await asyncio.wait([thread.following])
        if thread.id not in self._threads:
            await self._codex.call("thread/unsubscribe", threadId=thread.id)

    async def _ask(self, thread: Thread, request: Json) -> None:
        await asyncio.wait([thread.following])
        asked = request["params"]
        prompt = PROMPTS[request["method"]](asked, thread.folder, thread.changes.get(asked.get("itemId"), []))
        folder = Path(thread.folder) if thread.folder else None
        if ruling := await ask(self._home, self._session.identity, CLIENT, folder, prompt.shown):
            if ruling["verdict"] == Verdict.DENY and ruling["reason"]:
                await self._explain(asked, denial(ruling))
            await self._codex.send(id=request["id"], result=prompt.result(ruling))

    async def _explain(self, asked: Json, text: str) -> None:
        """A denial has no place for a reason. A message that is sent just before it reaches the model with it."""
        said = [{"type": "text", "text": text}]
        await self._codex.call("turn/steer", threadId=asked["threadId"], expectedTurnId=asked["turnId"], input=said)

    async def _say_that_it_waits(self) -> None:
        await asyncio.sleep(REQUEST_S)
        await ask(self._home, self._session.identity, CLIENT, self._session.workplace, None)

    def _mark(self, *, waits: bool) -> None:
        with suppress(OSError):  # the mark is already as it should be, or the disk is full
            if waits:
                waiting_mark(self._session).touch(exist_ok=False)
            else:
                waiting_mark(self._session).unlink()

    def _start(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task
