"""A room whose circle has 1,000,000 entries, beside one whose circle has 10,000."""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

import httpx2

from actors.circle.actor import CircleActor
from actors.rules.model.receipts import Key, Order
from actors.runtime.clock import system_clock
from actors.store.database import Database
from bus.contract.evidence import GetVerification
from bus.contract.machines import Touch
from bus.contract.tasks import ApproveTask, CreateTask, ReviewTask
from bus.transport.connection import Connection
from ops.bench import offline
from ops.bench.caller import LoadClient
from ops.bench.figure import Figure
from ops.bench.posts import post
from ops.bench.seed import RARE_WORD, seed
from ops.bench.stage import Stage, throwaway_room
from ops.bench.timing import Step, medians_ms
from ops.client.link.http import client_options
from ops.common.credentials import human_token

SIZES = (10_000, 1_000_000)
WITHIN = dict.fromkeys(("Post", "Inbox", "Read", "Status", "Actor start"), 1.3) | {"Checkpoint": 2, "Proof": 2}
SPEC = {"type": "question", "title": "Which port?", "requirement": "Find it.", "criteria": ["Named"]}


async def measure(stage: Stage) -> list[Figure]:
    sizes, rounds = ((200, 2_000), 10) if stage.quick else (SIZES, 300)
    async with AsyncExitStack() as stack:
        rooms = [stack.enter_context(throwaway_room(quick=stage.quick)) for _ in sizes]
        short, long = [await stack.enter_async_context(_filled(*each)) for each in zip(rooms, sizes, strict=True)]
        figures = []
        for name, most in WITHIN.items():
            news = partial(_both, short["Post"], long["Post"]) if name in ("Checkpoint", "Proof") else None
            few, many = await medians_ms([short[name], long[name]], rounds, before=news)
            figures.append(Figure(f"{name} at {sizes[1]:,} entries, p50", many, "ms"))
            figures.append(Figure.at_most(most, f"{name} against {sizes[0]:,} entries", many / few, "x"))
        read, rare, common = await medians_ms([long["Read"], long["Rare"], long["Common"]], rounds // 5)
        return [
            *figures,
            Figure(f"Search for a rare word in {sizes[1]:,} entries, p50", rare, "ms"),
            Figure.at_most(5, "Search against a page read", rare / read, "x"),
            Figure("Search for a word in 1 of 400 entries, p50", common, "ms"),
            *await asyncio.to_thread(offline.measure, *rooms),
        ]


@asynccontextmanager
async def _filled(room: Stage, entries: int) -> AsyncIterator[dict[str, Step]]:
    """A circle with one finished task and then this many entries, all signed; and what can be timed on it."""
    (_, token), (other, other_token) = room.circle("log", 2).items()
    circle, url = room.circle_id("log"), room.human.url
    task = room.human.api(CreateTask, **SPEC, suggested=[other])
    room.human.api(ApproveTask, task=task["task"], spec_hash=task["spec_hash"])
    async with LoadClient.connect(url, other_token) as worker:
        await worker.call("room_claim_task", task=task["task"])
        await worker.call("room_complete_task", task=task["task"], evidence=["8741"])
    room.human.api(ReviewTask, task=task["task"], verdict="accept")
    await seed(room.database_url, circle, entries)
    while room.human.api(GetVerification)["size"] < entries:  # noqa: ASYNC110 - another process
        await asyncio.sleep(1)
    async with (
        Database.open(room.database_url, 1) as db,
        Connection.open(room.nats_url, "bench") as bus,
        httpx2.AsyncClient(**client_options(url, human_token(room.home))) as http,
        AsyncExitStack() as stack,
    ):
        callers: dict[str, LoadClient] = {}

        async def caller(token: str) -> LoadClient:
            """Connected at first use, since filling the other room outlasts an idle connection."""
            callers[token] = callers.get(token) or await stack.enter_async_context(LoadClient.connect(url, token))
            return callers[token]

        async def call(tool: str, **arguments: object) -> None:
            await (await caller(other_token)).call(tool, **arguments)

        async def send() -> None:
            await post(await caller(token), other)

        async def api(op: str, **arguments: object) -> None:
            (await http.post(f"/api/{op}", json=arguments)).raise_for_status()

        async def start_actor() -> None:
            order = Order(id_ := str(uuid.uuid4()), None, Touch(), Key.of("bench", id_, Touch()), time.time() + 10)
            assert "result" in (await CircleActor(circle, db, bus, system_clock).handle([order]))[id_]

        yield {
            "Post": send,
            "Inbox": partial(call, "room_inbox"),
            "Read": partial(call, "room_read"),
            "Status": partial(call, "room_status"),
            "Actor start": start_actor,
            "Checkpoint": partial(api, "get_checkpoint"),
            "Proof": partial(api, "get_proof", task=task["task"]),
            "Rare": partial(call, "room_read", query=RARE_WORD),
            "Common": partial(call, "room_read", query="word7"),
        }


async def _both(*steps: Step) -> None:
    for step in steps:
        await step()
