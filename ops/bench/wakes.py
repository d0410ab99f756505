"""From the start of a post to a real waker's line, beside a single post; and what an idle waker costs."""

import asyncio
import time
from asyncio.subprocess import DEVNULL, PIPE, Process

import psutil

from bus.contract.machines import Ping
from ops.bench.caller import LoadClient
from ops.bench.figure import Figure, percentile_ms
from ops.bench.peer import hcom
from ops.bench.posts import body
from ops.bench.stage import PYTHON, Stage

PATIENCE_S = 30


async def measure(stage: Stage) -> list[Figure]:
    """Each round times a post that wakes nobody and one that wakes a new waker, each after the same short rest."""
    (_, sender_token), (sleeper, sleeper_token), (absent, _) = stage.circle("wakes", 3).items()
    alone, woken, theirs, memory_bytes = [], [], [], 0
    async with (
        LoadClient.connect(stage.human.url, sender_token) as sender,
        LoadClient.connect(stage.human.url, sleeper_token) as tidier,
        hcom(2) as peer,
    ):
        for _ in range(3 if stage.quick else 40):
            async with asyncio.timeout(PATIENCE_S):
                waker = await _sleeping_waker(stage, sleeper)
                memory_bytes = max(memory_bytes, psutil.Process(waker.pid).memory_info().rss)
                alone.append(await _time_post(sender, absent))
                posted, seconds = await _time_wake(sender, sleeper, waker)
                woken.append(seconds)
                await tidier.call("room_dismiss", up_to=posted)
                theirs += [await peer.time_wake(body())] if peer else []
    post_ms, wake_ms = percentile_ms(alone, 50), percentile_ms(woken, 50)
    figures = [
        Figure("A single post, p50", post_ms, "ms"),
        Figure("Start of a post to the waker's line, p50", wake_ms, "ms"),
        Figure.at_most(2, "Wake against post", wake_ms / post_ms, "x"),
        Figure.at_most(45, "An idle waker's resident memory", memory_bytes / 1e6, "MB"),
    ]
    if theirs:
        figures.append(Figure("hcom's send to its listener's line, p50", peer_ms := percentile_ms(theirs, 50), "ms"))
        figures.append(Figure.at_most(0.75, "Wake against hcom's", wake_ms / peer_ms, "x"))
    return figures


async def _sleeping_waker(stage: Stage, identity: str) -> Process:
    command = (*PYTHON, "ops", "waker", "--identity", identity)
    waker = await asyncio.create_subprocess_exec(*command, env=stage.env, stdin=DEVNULL, stdout=DEVNULL, stderr=PIPE)
    while not stage.human.api(Ping, identity=identity)["ok"]:  # noqa: ASYNC110 - another process
        await asyncio.sleep(0.05)
    return waker


async def _time_post(sender: LoadClient, to: str) -> float:
    await asyncio.sleep(0.02)
    started = time.perf_counter()
    await sender.call("room_post", kind="note", body=body(), to=[to])
    return time.perf_counter() - started


async def _time_wake(sender: LoadClient, to: str, waker: Process) -> tuple[int, float]:
    assert waker.stderr
    await asyncio.sleep(0.02)
    started = time.perf_counter()
    posting = asyncio.create_task(sender.call("room_post", kind="note", body=body(), to=[to]))
    line = await waker.stderr.readline()
    seconds = time.perf_counter() - started
    seq = (await posting)["seq"]
    if f"seq {seq})" not in line.decode() or await waker.wait() != 2:
        raise RuntimeError("the waker did not wake for this post")
    return seq, seconds
