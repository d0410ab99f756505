"""The memory of the room's own processes: idle, and over ten minutes of work."""

import asyncio
from contextlib import AsyncExitStack
from functools import partial

from ops.bench.caller import LoadClient
from ops.bench.figure import Figure
from ops.bench.posts import post
from ops.bench.stage import Stage, throwaway_room
from ops.bench.timing import load

CIRCLES, AGENTS_EACH = 4, 4
WARM_UP_S, SOAK_S, REST_S = 60, 600, 0.1


async def measure(stage: Stage) -> list[Figure]:
    warm_up_s, soak_s = (1, 2) if stage.quick else (WARM_UP_S, SOAK_S)
    with throwaway_room(quick=stage.quick) as room:
        idle = room.memory_bytes(files=True)
        async with AsyncExitStack() as stack:
            agents = [
                partial(
                    _work, await stack.enter_async_context(LoadClient.connect(room.human.url, token)), f"s{number}-0"
                )
                for number in range(CIRCLES)
                for token in room.circle(f"s{number}", AGENTS_EACH).values()
            ]
            await load(agents, warm_up_s)
            warm = room.memory_bytes()
            _, rounds = await load(agents, soak_s)
            growth = room.memory_bytes() / warm - 1
    return [
        Figure.at_most(200, "Memory of our processes in `up`, idle", idle / 1e6, "MB"),
        Figure("Once warm, without mapped files", warm / 1e6, "MB"),
        Figure(f"Rounds of post, inbox, read and dismiss in {soak_s} s", len(rounds), "rounds"),
        Figure.at_most(5, "Memory growth over the soak", growth * 100, "%"),
    ]


async def _work(caller: LoadClient, to: str) -> None:
    await post(caller, to)
    await caller.call("room_inbox", limit=5)
    await caller.call("room_dismiss", up_to=(await caller.call("room_read"))["head"])
    await asyncio.sleep(REST_S)
