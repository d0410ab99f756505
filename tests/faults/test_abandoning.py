"""Clients that go away without a goodbye must leave nothing behind in the edge."""

import asyncio
import socket
import struct
from typing import NamedTuple
from urllib.parse import urlsplit

import psutil

from bus.wire import dumps
from tests.faults.deployment import deployed
from tests.faults.runs import SEEDS
from tests.faults.workload import enrol, signed_in
from tests.room import META, PROTOCOL
from tests.waiting import eventually

ABANDONED = 5_000  # of each kind
WAVE = 125 if SEEDS else 50  # of each kind at once
WARMING_WAVES = 10  # until the heap has the size that a wave needs, with the garbage of those before
AGENTS = 5
SLACK_BYTES = 4 * 2**20  # a leak of every waker would be 29 KB each
RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class Held(NamedTuple):
    descriptors: int
    subscriptions: int


def a_wait(agent):
    params = {"name": "room_inbox", "arguments": {"wait_s": 50}, "_meta": META}
    body = dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    return (
        f"POST /mcp HTTP/1.1\r\nHost: edge\r\nAuthorization: Bearer {agent.token}\r\nContent-Length: {len(body)}\r\n"
        "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
        f"MCP-Protocol-Version: {PROTOCOL}\r\nMcp-Method: tools/call\r\nMcp-Name: room_inbox\r\n\r\n"
    ).encode() + body


def a_websocket(agent):
    return (
        f"GET /inbox HTTP/1.1\r\nHost: edge\r\nAuthorization: Bearer {agent.token}\r\nUpgrade: websocket\r\n"
        "Connection: Upgrade\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n"
    ).encode()


async def test_abandoned_waits_and_websockets_leave_nothing_behind(tmp_path, record_property):
    async with deployed(tmp_path, hosts=1, edges=1) as room, signed_in(room) as lead:
        circle = (await lead.create_circle(name="shop"))["id"]
        agents = [await enrol(lead, f"agent-{number}", circle) for number in range(AGENTS)]
        edge, address = psutil.Process(room.edges[0].process.pid), urlsplit(room.edges[0].url)

        def held():
            [connection] = [each for each in room.nodes[0].report("connz")["connections"] if "edge" in each["name"]]
            return Held(edge.num_fds(), connection["subscriptions"])

        async def abandon_a_wave(idle):
            """As soon as all are subscribed, so some still read their inbox. Half are closed, and half reset."""
            writers = []
            for number in range(WAVE):
                for request in (a_wait, a_websocket):
                    _, writer = await asyncio.open_connection(address.hostname, address.port)
                    writer.write(request(agents[number % AGENTS]))
                    writers.append(writer)
                    if number % 2:
                        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE)
            try:
                await eventually(lambda: held().subscriptions >= idle.subscriptions + len(writers))
            finally:  # or their warnings would fail whichever test runs next
                for writer in writers:
                    writer.transport.abort()
            await eventually(lambda: held() == idle)

        idle, cold = held(), edge.memory_info().rss
        for _ in range(WARMING_WAVES if SEEDS else 1):
            await abandon_a_wave(idle)
        if SEEDS:
            warm = edge.memory_info().rss
            for _ in range(ABANDONED // WAVE):
                await abandon_a_wave(idle)
            after = edge.memory_info().rss
            memory = f"{cold / 1e6:.1f} MB cold, {warm / 1e6:.1f} MB warm, {after / 1e6:.1f} MB after"
            record_property("abandoned", f"{ABANDONED:,} of each; {idle}; {memory}")
            assert after - warm < SLACK_BYTES
        assert room.tracebacks() == []
