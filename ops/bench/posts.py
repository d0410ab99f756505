"""Durable posts a second over MCP, beside a bare SDK echo tool and the peer."""

import itertools
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AsyncExitStack, closing
from functools import partial
from statistics import median

from actors.store.database import Database
from actors.store.statements import DATABASE_BYTES
from bus.contract.posts import Read
from ops.bench.caller import LoadClient, ScriptClient
from ops.bench.figure import Figure, percentile_ms
from ops.bench.peer import Hcom, hcom
from ops.bench.stage import Stage, serving
from ops.bench.timing import Run, Step, load, load_from_threads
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
        sides: dict[str, Callable[[float], Awaitable[Run]]] = {
            "echo": partial(load, await _clients(stack, echo_url, tokens)),
            "room": partial(load, await _clients(stack, stage.human.url, tokens)),
            "threads": partial(load_from_threads, _scripts(stack, stage.human.url, tokens)),
        }
        if peer := await stack.enter_async_context(hcom(CLIENTS)):
            sides["peer"] = partial(load, [partial(_send, peer, *pair) for pair in _neighbours(peer.names)])
        runs = [{name: await run(seconds) for name, run in sides.items()} for _ in range(1 + rounds)]
    if (posted := _head(stage) - head) != sum(len(run[side][1]) for run in runs for side in ("room", "threads")):
        raise Problem("The log does not hold exactly the posts that were confirmed. This is a bug; please report it.")
    growth_kb = (await _stored_bytes(stage) - stored) / posted / 1e3
    return [*_compared(runs[1:]), Figure.at_most(1.5, "The database's growth for each post", growth_kb, "KB")]


def _compared(runs: list[dict[str, Run]]) -> list[Figure]:
    rate = {side: median(run[side][0] for run in runs) for side in runs[0]}
    times = {side: [each for run in runs for each in run[side][1]] for side in runs[0]}
    figures = [
        Figure(f"Bare SDK echo tool, {CLIENTS} clients", rate["echo"], "calls/s"),
        Figure(f"Durable posts over MCP, {CLIENTS} clients", rate["room"], "posts/s"),
        Figure("Their p50", percentile_ms(times["room"], 50), "ms"),
        Figure("Their p99", p99 := percentile_ms(times["room"], 99), "ms"),
        Figure.at_least(0.45, "Posts against echo", rate["room"] / rate["echo"], "x"),
        Figure(f"Posts from {CLIENTS} threads of http.client", rate["threads"], "posts/s"),
    ]
    if "peer" not in rate:
        return figures
    return [
        *figures,
        Figure(f"hcom, {CLIENTS} senders, a process for each send", rate["peer"], "sends/s"),
        Figure("Its p99", peer_p99 := percentile_ms(times["peer"], 99), "ms"),
        Figure.at_least(6, "Posts against hcom", rate["room"] / rate["peer"], "x"),
        Figure.at_least(4, "Posts from threads against hcom", rate["threads"] / rate["peer"], "x"),
        Figure.at_most(0.2, "p99 against hcom's", p99 / peer_p99, "x"),
    ]


async def _clients(stack: AsyncExitStack, url: str, tokens: dict[str, str]) -> list[Step]:
    return [
        partial(post, await stack.enter_async_context(LoadClient.connect(url, tokens[sender])), to)
        for sender, to in _neighbours(list(tokens))
    ]


def _scripts(stack: AsyncExitStack, url: str, tokens: dict[str, str]) -> list[Callable[[], None]]:
    def post_from(script: ScriptClient, to: str) -> None:
        script.call("room_post", kind="note", body=body(), to=[to])

    return [
        partial(post_from, stack.enter_context(closing(ScriptClient(url, tokens[sender]))), to)
        for sender, to in _neighbours(list(tokens))
    ]


def _neighbours(names: list[str]) -> Iterable[tuple[str, str]]:
    return itertools.pairwise([*names, names[0]])


async def _send(peer: Hcom, sender: str, to: str) -> bool:
    return await peer.send(sender, to, body())


async def _stored_bytes(stage: Stage) -> int:
    async with Database.open(stage.database_url, 1) as db:
        return int(await db.value(DATABASE_BYTES))


def _head(stage: Stage) -> int:
    return int(stage.human.api(Read, circle="posts", limit=1)["head"])
