"""Durable posts a second over MCP, beside a bare SDK echo tool and the peer."""

import itertools
from contextlib import AsyncExitStack
from functools import partial
from statistics import median

from actors.store.database import Database
from actors.store.statements import DATABASE_BYTES
from bus.contract.posts import Read
from ops.bench.caller import LoadClient
from ops.bench.figure import Figure, percentile_ms
from ops.bench.peer import Hcom, hcom
from ops.bench.stage import Stage, serving
from ops.bench.timing import Step, load
from ops.common.problem import Problem

CLIENTS = 32
SENTENCE = "The cart's total is off by one cent when a voucher and a tax rate meet; rounding happens twice. "
_numbers = itertools.count()


def body() -> str:
    return f"{SENTENCE * 2}({next(_numbers)})"


async def post(caller: LoadClient, *to: str) -> None:
    await caller.call("room_post", kind="note", body=body(), to=to)


async def measure(stage: Stage) -> list[Figure]:
    """Every client posts to its neighbour. Rounds of each side take turns, and the first only warms up."""
    rounds, seconds = (1, 0.5) if stage.quick else (5, 3.0)
    tokens = stage.circle("posts", CLIENTS)
    head, stored = _head(stage), await _stored_bytes(stage)
    async with AsyncExitStack() as stack:
        echo_url, _ = stack.enter_context(serving("ops.bench.echo", env=stage.env))
        sides = [await _clients(stack, url, tokens) for url in (echo_url, stage.human.url)]
        if peer := await stack.enter_async_context(hcom(CLIENTS)):
            sides.append([partial(_send, peer, *pair) for pair in itertools.pairwise([*peer.names, peer.names[0]])])
        runs = [[await load(senders, seconds) for senders in sides] for _ in range(1 + rounds)]
    if (posted := _head(stage) - head) != sum(len(run[1][1]) for run in runs):
        raise Problem("The log does not hold exactly the posts that were confirmed. This is a bug; please report it.")
    rates = [median(rate for rate, _ in side) for side in zip(*runs[1:], strict=True)]
    times = [[each for _, taken in side for each in taken] for side in zip(*runs[1:], strict=True)]
    figures = [
        Figure(f"Bare SDK echo tool, {CLIENTS} clients", rates[0], "calls/s"),
        Figure(f"Durable posts over MCP, {CLIENTS} clients", rates[1], "posts/s"),
        Figure("Their p50", percentile_ms(times[1], 50), "ms"),
        Figure("Their p99", p99 := percentile_ms(times[1], 99), "ms"),
        Figure.at_least(0.35, "Posts against echo", rates[1] / rates[0], "x"),
        Figure("The database's growth for each post", (await _stored_bytes(stage) - stored) / posted / 1e3, "KB"),
    ]
    if not peer:
        return figures
    return [
        *figures,
        Figure(f"hcom, {CLIENTS} senders, a process for each send", rates[2], "sends/s"),
        Figure("Its p99", percentile_ms(times[2], 99), "ms"),
        Figure.at_least(3, "Posts against hcom", rates[1] / rates[2], "x"),
        Figure.at_most(0.2, "p99 against hcom's", p99 / percentile_ms(times[2], 99), "x"),
    ]


async def _clients(stack: AsyncExitStack, url: str, tokens: dict[str, str]) -> list[Step]:
    callers = [await stack.enter_async_context(LoadClient.connect(url, token)) for token in tokens.values()]
    first, *others = tokens
    return [partial(post, caller, to) for caller, to in zip(callers, [*others, first], strict=True)]


async def _send(peer: Hcom, sender: str, to: str) -> bool:
    return await peer.send(sender, to, body())


async def _stored_bytes(stage: Stage) -> int:
    async with Database.open(stage.database_url, 1) as db:
        return int(await db.value(DATABASE_BYTES))


def _head(stage: Stage) -> int:
    return int(stage.human.api(Read, circle="posts", limit=1)["head"])
