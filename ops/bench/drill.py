"""Throwing each kill switch while agents write, on a throwaway tenant, and looking for what got through."""

import asyncio
import time
from dataclasses import dataclass, field
from statistics import median

from bus.contract.circles import AssignRole, CreateCircle, SetCircle
from bus.contract.directory import CreateIdentity
from bus.contract.guardrails import Level, Resume, Stop
from bus.contract.posts import Read
from bus.refusals import Code, Refusal
from ops.bench.caller import LoadClient
from ops.bench.figure import Figure
from ops.bench.posts import body
from ops.bench.stage import Stage
from ops.bench.throwaway import throwaway_tenant
from ops.client.link.http import Server

AGENTS = 8
CONNECTIONS = 2  # per agent
ROUNDS = 5
POSTS_BEFORE = 4  # per connection and round. All rounds together stay within the usual quotas, times ten
POSTS_AFTER = 2
TARGET = 5


@dataclass(frozen=True, slots=True)
class Drilled:
    level: Level
    stop_ms: float
    post_ms: float
    refused: int
    got_through: int


@dataclass(slots=True)
class _Round:
    covered: set[str]
    posts_s: list[float] = field(default_factory=list)
    stop_s: float | None = None
    refused: int = 0
    got_through: int = 0
    loaded: asyncio.Event = field(default_factory=asyncio.Event)


async def drill(owner: Server, *, server_level: bool, rounds: int = ROUNDS) -> list[Drilled]:
    with throwaway_tenant(owner, "drill", admin="driller") as tenant, Server.at(owner.url, tenant["token"]) as admin:
        tokens = {name: admin.api(CreateIdentity, name=name)["token"] for name in map("agent-{}".format, range(AGENTS))}
        levels = [level for level in Level if server_level or level is not Level.SERVER]
        return [await _drill(level, owner, admin, tokens, rounds) for level in levels]


async def measure(stage: Stage) -> list[Figure]:
    figures = []
    for each in await drill(stage.human, server_level=True, rounds=1 if stage.quick else ROUNDS):
        figures += [
            Figure(f"Stop under load: {each.level}", each.stop_ms, "ms"),
            Figure("A post's p50 under that load", each.post_ms, "ms"),
            Figure.at_most(TARGET, f"Stop against post: {each.level}", each.stop_ms / each.post_ms, "x"),
            Figure.at_most(0, "Commits and reads after the stop", each.got_through, ""),
        ]
    return figures


async def _drill(level: Level, owner: Server, admin: Server, tokens: dict[str, str], rounds: int) -> Drilled:
    admin.api(CreateCircle, name=level)
    admin.api(SetCircle, circle=level, quota_factor=10)
    for name in tokens:
        admin.api(AssignRole, circle=level, identity=name)
    first = next(iter(tokens))
    target = {Level.TOKEN: first, Level.IDENTITY: first, Level.CIRCLE: level}.get(level)
    played = [_Round({first} if target == first else set(tokens)) for _ in range(rounds)]
    for each in played:
        await _play(each, level, target, owner if level is Level.SERVER else admin, admin, tokens)
    stop_s, post_s = median(each.stop_s or 0 for each in played), median(s for each in played for s in each.posts_s)
    refused, got_through = sum(each.refused for each in played), sum(each.got_through for each in played)
    return Drilled(level, stop_s * 1000, post_s * 1000, refused, got_through)


async def _play(
    round_: _Round, level: Level, target: str | None, thrower: Server, admin: Server, tokens: dict[str, str]
) -> None:
    def stop() -> int:
        started = time.perf_counter()
        ours = thrower.api(Stop, level=level, name=target, reason="A drill")["changed"]
        round_.stop_s = time.perf_counter() - started
        return int(admin.api(Read, circle=level, limit=1)["head"]) if ours else 0

    writers = [_write(round_, admin.url, level, *agent) for agent in tokens.items() for _ in range(CONNECTIONS)]
    load = asyncio.gather(*writers)
    load.add_done_callback(lambda _: round_.loaded.set())
    await round_.loaded.wait()
    if load.done():
        load.result()
    head = await asyncio.to_thread(stop)
    try:
        await load
        later = admin.api(Read, circle=level, after=head, kind="note", limit=200)["entries"]
        round_.got_through += sum(entry["author"] in round_.covered for entry in later)
    finally:
        if head:  # never resume a stop that somebody else made
            thrower.api(Resume, level=level, name=target)


async def _write(round_: _Round, url: str, circle: str, name: str, token: str) -> None:
    async with LoadClient.connect(url, token) as caller:

        async def passes(tool: str, **arguments: object) -> bool:
            try:
                return bool(await caller.call(tool, circle=circle, **arguments))
            except Refusal as refusal:
                if refusal.code is not Code.STOPPED or not round_.loaded.is_set():
                    raise
                round_.refused += 1
                return False

        while round_.stop_s is None:
            sent = time.perf_counter()
            if await passes("room_post", kind="note", body=body(), to=["human"]):
                round_.posts_s.append(time.perf_counter() - sent)
            if len(round_.posts_s) >= AGENTS * CONNECTIONS * POSTS_BEFORE:
                round_.loaded.set()
        for _ in range(POSTS_AFTER if name in round_.covered else 0):
            posted = await passes("room_post", kind="note", body=body(), to=["human"])
            read = await passes("room_read", limit=1)
            round_.got_through += posted + read
