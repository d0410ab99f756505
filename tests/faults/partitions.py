"""Links that are cut. The proof of each is the kernel's count of the packets that it stopped."""

from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import anyio

from tests.faults.faults import commits
from tests.faults.network import Link
from tests.faults.patience import eventually

LONGER_S = 5  # the most that a cut outlasts the room's recovery, so that it heals before or after various timeouts


@asynccontextmanager
async def cut_host_from_postgres(room, work, dice, manner):
    host = dice.choice(room.hosts)
    async with _cut(room, [Link.opened_by(host, host.proxy.ports.values())], manner, dice):
        yield
        await eventually(work.reads_are_answered)
    await commits(host)


@asynccontextmanager
async def cut_host_from_nats(room, work, dice, manner):
    host = dice.choice(room.hosts)
    async with _cut(room, [Link.opened_by(host, [node.port for node in room.nodes])], manner, dice):
        yield
    await commits(host)


@asynccontextmanager
async def cut_nats_minority(room, work, dice, manner):
    """One node loses the other two. Its clients, of which one is an edge, can still reach it."""
    node = dice.choice([node for node in room.nodes if any("edge" in name for name in node.clients())])
    print(f"  {node.folder.parent.name} has {node.clients()}; it leads: {await room.leader() == node.server_name}")
    routes = [Link.accepted_on(node.route_port), Link.opened_by(node, [peer.route_port for peer in node.peers])]
    async with _cut(room, routes, manner, dice):
        yield
        await work.settles()
    await eventually(room.replicated)


@asynccontextmanager
async def cut_wakers(room, work, dice, manner):
    """From one edge. Half the time the link stays cut until they have noticed, and have caught up at the other."""
    edge = dice.choice([edge for edge in room.edges if any(agent.edge is edge for agent in work.listeners)])
    with work.polling():
        async with _cut(room, [Link.of_wakers(urlsplit(edge.url).port)], manner, dice):
            yield
            if dice.random() < 0.5:
                await work.settles()


@asynccontextmanager
async def _cut(room, links, manner, dice):
    with room.network.cut(links, manner, dice) as stopped:
        await eventually(stopped)
        yield
        await anyio.sleep(dice.uniform(0, LONGER_S))
        print(f"  {stopped()} packets were stopped")
