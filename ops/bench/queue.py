"""What reading the queue and the pages costs as the queue gets longer, and as a human is in more circles."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from typing import Self

from httpx2 import AsyncClient

from bus import limits
from bus.contract.directory import CreateTenant
from bus.wire import Json
from ops.bench.caller import LoadClient, api_client
from ops.bench.figure import Figure
from ops.bench.stage import Stage, throwaway_room
from ops.bench.timing import Step, medians_ms
from ops.common.problem import Problem

SEEDERS = 4
FEW = 10  # circles
AGENT = "wren"
SPEC = {"type": "work", "requirement": "Round the total once.", "criteria": ["Tests pass"], "suggested": [AGENT]}
OTHER_PAGES = ("/c/c0", "/c/c0/log", "/c/c0/tasks", "/c/c0/members", "/people", "/switches", "/search", "/account")


@dataclass(frozen=True, slots=True)
class Reviewer:
    """A tenant's admin, who leads all its circles, and her one agent."""

    http: AsyncClient
    url: str
    agent_token: str

    @classmethod
    @asynccontextmanager
    async def of(cls, room: Stage, tenant: str) -> AsyncIterator[Self]:
        token = room.human.api(CreateTenant, name=tenant, admin="mara")["token"]
        async with api_client(room.human.url, token) as http:
            agent = (await http.post("/api/create_identity", json={"name": AGENT})).raise_for_status().json()
            yield cls(http, room.human.url, agent["token"])

    async def api(self, op: str, **arguments: object) -> Json:
        result: Json = (await self.http.post(f"/api/{op}", json=arguments)).raise_for_status().json()
        return result

    async def open(self, path: str) -> None:
        (await self.http.get(path)).raise_for_status()

    async def page_through(self, length: int) -> None:
        """As `agent-room waiting` does."""
        page = await self.api("waiting")
        seen = len(page["waiting"])
        while page["next"]:
            page = await self.api("waiting", cursor=page["next"])
            seen += len(page["waiting"])
        if seen != length:
            raise Problem(f"The queue should have {length} items, and its pages had {seen}.")

    async def fill(self, *, circles: int, busy: int, asks: int, tasks: int) -> None:
        """The asks and the proposed tasks are dealt out in turn to the first `busy` circles."""
        names = [f"c{number}" for number in range(circles)]
        await _together(partial(self.api, "create_circle", name=name) for name in names)
        await _together(partial(self.api, "assign_role", circle=name, identity=AGENT) for name in names[:busy])
        async with LoadClient.connect(self.url, self.agent_token) as agent:
            for number, circle in enumerate(islice(cycle(names[:busy]), asks)):
                await agent.call("room_post", circle=circle, kind="ask", to=["human"], body=f"Which of {number}?")
        dealt = enumerate(islice(cycle(names[:busy]), tasks))

        async def propose() -> None:
            async with LoadClient.connect(self.url, self.agent_token) as agent:
                for number, circle in dealt:
                    await agent.call("room_create_task", circle=circle, title=f"Task {number}", **SPEC)

        await asyncio.gather(*(propose() for _ in range(SEEDERS)))


Filled = Callable[..., Awaitable[Reviewer]]


async def measure(stage: Stage) -> list[Figure]:
    """In a room of its own, or its thousands of circles would weigh on the measures that follow."""
    with throwaway_room(quick=stage.quick) as room:
        return await measure_in(room)


async def measure_in(room: Stage) -> list[Figure]:
    scale, rounds = (10, 2) if room.quick else (1, 20)
    async with AsyncExitStack() as stack:

        async def filled(tenant: str, **sizes: int) -> Reviewer:
            reviewer = await stack.enter_async_context(Reviewer.of(room, tenant))
            await reviewer.fill(**sizes)
            return reviewer

        return [
            *await _long_queue(filled, 500 // scale, rounds),
            *await _spread_queue(filled, scale, rounds),
            *await _many_circles(filled, 4_000 // scale**2, OTHER_PAGES[::scale], 2 * rounds),
        ]


async def _long_queue(filled: Filled, short: int, rounds: int) -> list[Figure]:
    lengths, steps = (short, 5 * short), []
    for length in lengths:
        circles = length // short
        reviewer = await filled(f"queue-{length}", circles=circles, busy=circles, asks=0, tasks=length)
        steps.append(partial(reviewer.page_through, length))
    short_ms, long_ms = await medians_ms(steps, rounds)
    return [
        Figure(f"Paging through a queue of {short:,}, p50", short_ms, "ms"),
        Figure.at_most(7, f"Paging through a queue of {lengths[1]:,}, against {short:,}", long_ms / short_ms, "x"),
    ]


async def _spread_queue(filled: Filled, scale: int, rounds: int) -> list[Figure]:
    """Both pages show the same number of rows, of the same kinds."""
    circles, waiting, shown = 300 // scale, 806 // scale, limits.QUEUE_ROWS // scale
    close = await filled("close", circles=1, busy=1, asks=circles, tasks=shown - circles)
    spread = await filled("spread", circles=circles, busy=circles, asks=circles, tasks=waiting - circles)
    close_ms, spread_ms = await medians_ms([partial(each.open, "/") for each in (close, spread)], rounds)
    return [
        Figure(f"The queue's page with {shown} waiting in one circle, p50", close_ms, "ms"),
        Figure.at_most(
            2, f"The same with {waiting} waiting in {circles} circles, against that", spread_ms / close_ms, "x"
        ),
    ]


async def _many_circles(filled: Filled, circles: int, paths: tuple[str, ...], rounds: int) -> list[Figure]:
    both = [await filled(f"in-{count}", circles=count, busy=1, asks=2, tasks=2) for count in (FEW, circles)]

    async def times_ms(step: Callable[[Reviewer], Awaitable[object]]) -> list[float]:
        return await medians_ms([partial(step, each) for each in both], rounds)

    few_ms, many_ms = await times_ms(partial(Reviewer.open, path="/"))
    listed = await times_ms(partial(Reviewer.page_through, length=4))
    others = {path: await times_ms(partial(Reviewer.open, path=path)) for path in paths}
    worst, path = max((many / few, path) for path, (few, many) in others.items())
    against = f"with {circles:,} circles, against {FEW}"
    return [
        Figure(f"The queue's page with {FEW} circles, p50", few_ms, "ms"),
        Figure.at_most(2, f"The queue's page {against}", many_ms / few_ms, "x"),
        Figure.at_most(2, f"The request of `waiting` {against}", listed[1] / listed[0], "x"),
        Figure.at_most(2, f"The worst other page ({path}) {against}", worst, "x"),
    ]


async def _together(steps: Iterable[Step]) -> None:
    left = iter(steps)

    async def work() -> None:
        for step in left:
            await step()

    await asyncio.gather(*(work() for _ in range(SEEDERS)))
