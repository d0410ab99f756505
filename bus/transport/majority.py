"""Leaving a NATS node that is cut off from the rest of its cluster.

Such a node keeps its clients and answers their pings, but takes no command and passes on no pointer from elsewhere.
Renewing leases takes a majority of the nodes, and each host sends a pulse when it has done so. A client that hears no
pulse therefore tries the next node. As after any reconnect, its subscribers then read afresh.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from nats.aio.msg import Msg

from bus.transport import subjects
from bus.transport.connection import Connection

log = logging.getLogger(__name__)

NO_PULSE_S = 15.0  # longer than an election takes


async def send_pulse(bus: Connection) -> None:
    if bus.clustered:
        await bus.publish(subjects.PULSE)


@asynccontextmanager
async def staying_with_majority(bus: Connection) -> AsyncIterator[None]:
    pulse = asyncio.Event()

    async def receive(_: Msg) -> None:
        pulse.set()

    if not bus.clustered:
        yield
        return
    with bus.on_reconnect(pulse.set):
        async with bus.subscription(subjects.PULSE, receive):
            watching = asyncio.create_task(_watch(bus, pulse))
            try:
                yield
            finally:
                watching.cancel()


async def _watch(bus: Connection, pulse: asyncio.Event) -> None:
    while True:
        pulse.clear()
        try:
            async with asyncio.timeout(NO_PULSE_S):
                await pulse.wait()
        except TimeoutError:
            if bus.connected:
                log.warning("No actor host has been heard through this NATS node for %d s; trying the next", NO_PULSE_S)
                await bus.nats.force_reconnect()
