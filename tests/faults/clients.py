"""Clients that write and listen as real ones do, and keep a record of what they were told."""

import asyncio
import itertools
import time
from contextlib import AsyncExitStack, aclosing, suppress
from dataclasses import dataclass, field

import anyio
import httpx2

from bus.refusals import Refusal
from ops.bench.caller import LoadClient
from ops.client.wake.feeds import over_websocket
from ops.common.problem import Unreachable
from ops.server.private.access import HOST
from tests.faults.checker import DROPPED, IN_DOUBT, OK, UNAVAILABLE
from tests.room import Human

RETRY_S = 0.1
QUICK_RETRIES = 20  # each later one waits longer, so that a long outage costs little
BROKEN = (OSError, EOFError, httpx2.TransportError)


@dataclass
class Agent:
    name: str
    id: str
    token: str
    heard: set[str] = field(default_factory=set)
    edge: object = None  # where its waker last heard anything


class Client:
    """Sends a command again, with the same key, for as long as it is in doubt."""

    def __init__(self, record):
        self._record = record

    async def send(self, command, op, *, retry_on=IN_DOUBT | {UNAVAILABLE}, **arguments):
        """The result, or None. A refusal that follows a doubt does not end the doubt."""
        self._record.append(command)
        command.began, result = time.monotonic(), None
        while True:
            command.answers.append(DROPPED)
            try:
                result = await self.call(op, arguments | {"key": command.mark, "circle": command.circle})
                command.answers[-1], command.seq = OK, result.get("seq")
            except Refusal as refusal:
                command.answers[-1] = str(refusal.code)
            except BROKEN:
                pass
            if command.answers[-1] not in retry_on | ({UNAVAILABLE} if retry_on & {*command.answers} else set()):
                command.ended = time.monotonic()
                return result
            await wait_to_retry(len(command.answers))


class HumanClient(Client):
    def __init__(self, record, human: Human):
        super().__init__(record)
        self.call = human.call


class AgentClient(Client, AsyncExitStack):
    """It keeps to the first of its edges that is up."""

    def __init__(self, record, agent, edges):
        Client.__init__(self, record)
        AsyncExitStack.__init__(self)
        self._agent, self._edges, self.caller = agent, edges, None
        self._url = None

    async def call(self, op, arguments):
        try:
            url = next(edge.url for edge in self._edges if edge.url)
            if self.caller is None or url != self._url:
                await self._hang_up()
                self._url = url
                self.caller = await self.enter_async_context(LoadClient.connect(url, self._agent.token))
            return await self.caller.call(f"room_{op}", **arguments)
        except RuntimeError as closed:  # uvloop's word for writing to a connection that has ended
            await self._hang_up()
            raise ConnectionResetError from closed
        except (OSError, asyncio.IncompleteReadError):
            await self._hang_up()
            raise

    async def _hang_up(self):
        self.caller = None
        await self.aclose()


async def listen(agent, edges, address):
    """The agent's waker. It dials the edges' ports at this address."""
    failures = 0
    for edge in itertools.cycle(edges):
        if edge.url:
            with suppress(Unreachable, Refusal):
                async with aclosing(over_websocket(edge.url.replace(HOST, address), agent.token)) as feed:
                    async for notice in feed:
                        agent.edge, failures = edge, 0
                        agent.heard.update(pointer["id"] for pointer in notice["pointers"])
        await wait_to_retry(failures := failures + 1)


async def wait_to_retry(failures):
    await anyio.sleep(RETRY_S * max(1, failures - QUICK_RETRIES))
