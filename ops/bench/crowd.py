"""A room with thousands of idle wakers and circles, beside one with none."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from functools import partial

from websockets.asyncio.client import connect

from actors.store.database import Database
from actors.store.statements import COUNT_TRANSACTIONS
from bus.contract.evidence import GetCheckpoint
from ops.bench.caller import LoadClient
from ops.bench.figure import Figure
from ops.bench.posts import post
from ops.bench.stage import Stage, throwaway_room
from ops.bench.timing import medians_ms

CIRCLES, WAKERS_EACH = 1_000, 10
SEEDERS = 4
SETTLE_S, WATCH_S = 12, 20  # PostgreSQL counts an idle connection's transactions up to 10 s late


async def measure(stage: Stage) -> list[Figure]:
    circles = 20 if stage.quick else CIRCLES
    with throwaway_room(quick=stage.quick) as empty, throwaway_room(quick=stage.quick) as full:
        with ThreadPoolExecutor(SEEDERS) as threads:
            seated = threads.map(partial(full.circle, agents=WAKERS_EACH), (f"c{number}" for number in range(circles)))
            tokens = [token for circle in seated for token in circle.values()]
        for number in range(circles):  # or the verifier's first pass would be counted against the wakers
            full.human.api(GetCheckpoint, circle=f"c{number}")
        talks = {room.human.url: room.circle("talk", 2) for room in (empty, full)}
        await _post_times_ms(talks, 20)
        async with AsyncExitStack() as stack:
            before = full.memory_bytes()
            for token in tokens:
                url, headers = f"ws{full.human.url[4:]}/inbox", {"Authorization": f"Bearer {token}"}
                await (await stack.enter_async_context(connect(url, additional_headers=headers, proxy=None))).recv()
            each_kb = (full.memory_bytes() - before) / len(tokens) / 1e3
            alone, crowded = await _post_times_ms(talks, 20 if stage.quick else 500)
            quiet, busy = await asyncio.gather(_idle_transactions(empty), _idle_transactions(full))
    return [
        Figure("A post with no waker, p50", alone, "ms"),
        Figure(f"A post with {len(tokens):,} idle wakers and {circles:,} circles, p50", crowded, "ms"),
        Figure.at_most(1.3, "Crowded against empty", crowded / alone, "x"),
        Figure.at_most(45, "The server's memory for each waker", each_kb, "KB"),
        Figure(f"Transactions in {WATCH_S} idle seconds, with no waker", quiet, "in all"),
        Figure(f"Transactions in {WATCH_S} idle seconds, with the wakers", busy, "in all"),
        Figure.at_most(0.05, "Transactions for each idle waker", (busy - quiet) / len(tokens), "each"),
    ]


async def _post_times_ms(talks: dict[str, dict[str, str]], rounds: int) -> list[float]:
    """On new connections, since a room closes one that is idle for as long as the wakers take to connect."""
    async with AsyncExitStack() as stack:
        posts = []
        for url, tokens in talks.items():
            (_, token), (to, _) = tokens.items()
            posts.append(partial(post, await stack.enter_async_context(LoadClient.connect(url, token)), to))
        return await medians_ms(posts, rounds)


async def _idle_transactions(room: Stage) -> int:
    async with Database.open(room.database_url, 1) as db:
        await asyncio.sleep(SETTLE_S)
        before = await db.value(COUNT_TRANSACTIONS)
        await asyncio.sleep(WATCH_S)
        return int(await db.value(COUNT_TRANSACTIONS) - before)
