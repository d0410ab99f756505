"""Processes that die, freeze or are flooded.

Each fault proves that it struck, and lasts for the length of its block. The runner demands inside the block that
work goes on, so a fault that the room cannot ride out is over before it.
"""

import asyncio
import signal
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import anyio
import psutil

from bus import limits
from tests.faults.checker import DROPPED, OK, UNAVAILABLE
from tests.faults.patience import eventually
from tests.faults.workload import CIRCLES_WITH_TASKS

OUTAGE_S = (0.0, 2.0)  # for how long a server stays away
LOST_ANSWERS = 5
READS = 24  # NATS gives half of them to a frozen host
FLOODERS = limits.QUEUED_COMMANDS + 44
FLOODED_POSTS = 1_500


@asynccontextmanager
async def kill_host(room, work, dice):
    """It dies with a commit on its way, which PostgreSQL then carries out. Nobody is told of that one."""
    host = await caught_committing(dice.choice(room.hosts))
    assert host.kill()
    host.proxy.release_commits()
    yield
    await host.start()
    await commits(host)


@asynccontextmanager
async def freeze_host(room, work, dice):
    """Its last commit arrives only after the other host has moved the circle on."""
    host = await caught_committing(dice.choice(room.hosts))
    host.signal(signal.SIGSTOP)
    async with anyio.create_task_group() as readers:
        answers = []
        for number in range(READS):
            readers.start_soon(work.read, number, answers.append)
        yield
        await eventually(lambda: answers.count(OK) >= READS * 3 / 4 or len(answers) == READS)
        assert answers.count(OK) >= READS * 3 / 4, "reads wait for the frozen host"
        readers.cancel_scope.cancel()
    assert psutil.Process(host.process.pid).status() == psutil.STATUS_STOPPED
    fenced = host.proxy.fenced
    host.proxy.release_commits()
    host.signal(signal.SIGCONT)
    await eventually(lambda: host.proxy.fenced > fenced)
    await commits(host)


@asynccontextmanager
async def split_brain(room, work, dice):
    """A third host works on every circle beside its owner."""
    host = await heedless_host(room)
    await eventually(lambda: host.proxy.fenced >= 3 and host.proxy.commits)
    yield
    assert host.kill()


@asynccontextmanager
async def kill_edge(room, work, dice):
    """It dies with commands under way, which are then carried out."""
    edge, most_per_edge = dice.choice(room.edges), len(work.circles) + CIRCLES_WITH_TASKS
    circles = {circle.id for circle in work.circles}
    for host in room.hosts:
        host.proxy.hold_commits()
    await eventually(lambda: sum(each.circle in circles for each in work.under_way) > most_per_edge)
    under_way = work.under_way
    assert edge.kill()
    for host in room.hosts:
        host.proxy.release_commits()
    await eventually(lambda: any(DROPPED in each.answers and each.ended for each in under_way))
    yield
    await edge.start()


@asynccontextmanager
async def restart_nats(room, work, dice):
    before = [node.report("varz")["server_id"] for node in room.nodes]
    await on_each(room.nodes, "stop")
    await anyio.sleep(dice.uniform(*OUTAGE_S))
    await on_each(room.nodes, "start")
    assert not {node.report("varz")["server_id"] for node in room.nodes} & {*before}
    yield


@asynccontextmanager
async def wipe_nats(room, work, dice):
    await on_each(room.nodes, "kill")
    await on_each(room.nodes, "wipe")
    wiped_at = datetime.now(UTC)
    await anyio.sleep(dice.uniform(*OUTAGE_S))
    await on_each(room.nodes, "start")
    yield
    assert (await room.stream()).created > wiped_at


@asynccontextmanager
async def lose_leader(room, work, dice):
    """Of the commands' stream."""
    node = {node.server_name: node for node in room.nodes}[await room.leader()]
    await on_each([node], "kill")
    yield
    assert await room.leader() != node.server_name
    await on_each([node], "start")
    await eventually(room.replicated)


@asynccontextmanager
async def restart_postgres(room, work, dice):
    started = await room.fetch("SELECT pg_postmaster_start_time()")
    await on_each([room.postgres], dice.choice(["stop", "kill"]))
    await anyio.sleep(dice.uniform(*OUTAGE_S))
    await on_each([room.postgres], "start")
    assert await room.fetch("SELECT pg_postmaster_start_time()") != started
    yield


@asynccontextmanager
async def lose_answers(room, work, dice):
    """PostgreSQL commits, and the host's connection breaks before it hears so."""
    proxy = dice.choice(room.hosts).proxy
    proxy.answers_to_lose += LOST_ANSWERS
    await eventually(lambda: proxy.answers_lost == proxy.answers_to_lose)
    yield


@asynccontextmanager
async def flood_neighbour(room, work, dice):
    """A circle in the partition of another is stuck until its queue is full, then takes all that it can."""
    posts, over = [], False
    full = UNAVAILABLE if len(room.nodes) == 1 else "unconfirmed"

    def turned_away(post):
        return post.answers == [full] and post.ended - post.began < limits.COMMAND_DEADLINE_S

    async def flood(edge):
        async with work.client(work.crowded.asker, edge) as client:
            while not over:
                posts.append(await work.post(client, work.crowded, retry_on=set()))
                await anyio.sleep(0 if posts[-1].seq else 0.5)

    async with anyio.create_task_group() as flooders:
        async with room.sql() as sql, sql.transaction():
            await sql.execute("SELECT FROM circles WHERE id = $1 FOR UPDATE", work.crowded.id)
            for number in range(FLOODERS):
                flooders.start_soon(flood, number)
            await eventually(lambda: any(map(turned_away, posts)))
            yield
        await eventually(lambda: sum(bool(post.seq) for post in posts) >= FLOODED_POSTS)
        over = True


async def heedless_host(room):
    await (host := await room.host("tests.faults.heedless_host")).start()
    return host


async def commits(host):
    """Wait until the host has its share of the work."""
    before = host.proxy.commits
    await eventually(lambda: host.proxy.commits > before + 3)


async def caught_committing(host):
    host.proxy.hold_commits()
    await eventually(lambda: host.proxy.held)
    return host


async def on_each(servers, action):
    await asyncio.gather(*(asyncio.to_thread(getattr(server, action)) for server in servers))
