"""The connection to NATS, in the moment between a reset and the library's learning of it."""

import asyncio

from tests.waiting import eventually


async def test_a_hint_that_is_sent_on_a_connection_just_reset_is_no_error(room):
    reconnected = asyncio.Event()
    with room.bus.on_reconnect(reconnected.set):
        room.bus.nats._transport._io_writer.transport.abort()
        while room.bus.connected:
            await room.bus.publish("room.broadcast.pulse")
            await asyncio.sleep(0)
        await eventually(reconnected.is_set)
