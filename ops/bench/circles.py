"""Circles straight on the bus: one with many senders, a flooded neighbour, and a host that dies."""

import asyncio
import itertools
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from statistics import median

from pydantic import TypeAdapter

from bus import limits
from bus.access import tokens
from bus.access.identity import Principal
from bus.contract.directory import CheckToken
from bus.contract.posts import Post, PostKind
from bus.refusals import Code, Refusal
from bus.transport import client, subjects, topology
from bus.transport.connection import Connection
from ops.bench.caller import LoadClient
from ops.bench.figure import Figure, percentile_ms
from ops.bench.posts import body, post
from ops.bench.stage import Stage, serving
from ops.bench.timing import Step, load

SENDERS = 128
FLOOD = 2 * limits.QUEUED_COMMANDS
REFUSED_REST_S = 0.05


async def one_circle(stage: Stage) -> list[Figure]:
    rounds, seconds = (1, 0.5) if stage.quick else (5, 3.0)
    async with Connection.open(stage.nats_url, "bench") as bus:
        senders = [await _sender(bus, token) for token in stage.circle("busy", SENDERS).values()]
        runs = [[(await load(each, seconds))[0] for each in (senders[:1], senders)] for _ in range(1 + rounds)]
    one, many = map(median, zip(*runs[1:], strict=True))
    return [
        Figure("One circle on the bus, one sender", one, "posts/s"),
        Figure(f"One circle on the bus, {SENDERS} senders", many, "posts/s"),
    ]


async def flood(stage: Stage) -> list[Figure]:
    rounds, seconds = (1, 1.0) if stage.quick else (4, 4.0)
    by_partition: dict[int, list[str]] = defaultdict(list)
    for partition, token in _circles(stage, "flood"):
        by_partition[partition].append(token)
        if len(by_partition) > 1 and len(by_partition[partition]) > 1:
            break
    neighbour, near, *_ = by_partition.pop(partition)
    far = by_partition.popitem()[1][0]
    async with (
        Connection.open(stage.nats_url, "bench") as bus,
        LoadClient.connect(stage.human.url, neighbour) as caller,
    ):
        times: dict[str, list[float]] = {near: [], far: []}
        for token in [near, far] * rounds:
            flooding = load([await _sender(bus, token)] * FLOOD, seconds)
            times[token] += (await asyncio.gather(flooding, load([partial(post, caller)], seconds)))[1][1]
    beside, apart = (percentile_ms(each, 50) for each in times.values())
    return [
        Figure("A post while a circle of its partition is flooded, p50", beside, "ms"),
        Figure("The same, with the flood in another partition", apart, "ms"),
        Figure.at_most(2, "Flooded neighbour against flooded stranger", beside / apart, "x"),
    ]


async def failover(stage: Stage) -> list[Figure]:
    """A second host takes its share of the partitions, and is killed."""
    by_partition: dict[int, str] = {}
    for partition, token in _circles(stage, "failover"):
        if len(by_partition := by_partition | {partition: token}) == limits.PARTITIONS:
            break
    env = stage.env | {"AGENT_ROOM_NATS_URL": stage.nats_url, "AGENT_ROOM_DATABASE_URL": stage.database_url}
    outages = []
    async with Connection.open(stage.nats_url, "bench") as bus:
        senders = [await _sender(bus, token) for token in by_partition.values()]
        for number in range(1 if stage.quick else 5):
            with serving("ops", "serve", "actors", "--port", "0", env=env) as (_, host):
                await asyncio.sleep(topology.LEASE_TTL_S + number / 5)  # also to meet each phase of the renewals
                host.kill()
                killed = time.perf_counter()
                await asyncio.gather(*(send() for send in senders))
                outages.append(time.perf_counter() - killed)
    return [
        Figure("From killing a host until all its circles answer, at worst", max(outages), "s"),
        Figure.at_most(2, "Failover against a lease's lifetime", max(outages) / topology.LEASE_TTL_S, "x"),
    ]


def _circles(stage: Stage, prefix: str) -> Iterator[tuple[int, str]]:
    """New circles, each with its partition and its one agent's token."""
    for name in (f"{prefix}-{number}" for number in itertools.count()):
        [token] = stage.circle(name, 1).values()
        yield subjects.partition_of(stage.circle_id(name)), token


async def _sender(bus: Connection, token: str) -> Step:
    caller = await client.ask(bus, CheckToken(fingerprint=tokens.fingerprint(token)))
    principal, [circle] = TypeAdapter(Principal).validate_python(caller["principal"]), caller["circles"]

    async def send() -> bool:
        try:
            return bool(await client.send(bus, circle, Post(kind=PostKind.NOTE, body=body()), principal))
        except Refusal as refusal:
            if refusal.code is not Code.UNAVAILABLE or "too many commands" not in refusal.message:
                raise
        await asyncio.sleep(REFUSED_REST_S)
        return False

    return send
