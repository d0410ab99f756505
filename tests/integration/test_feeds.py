"""A waker's two transports behave alike."""

import asyncio
from contextlib import aclosing

import pytest

from actors.directory.issuing import mint
from bus.access import tokens
from ops.client.wake.bus_feed import over_bus
from ops.client.wake.feeds import over_websocket
from ops.common.problem import Denied


@pytest.fixture(params=["websocket", "bus"])
def feed_of(request, room):
    if request.param == "bus":
        return lambda token: aclosing(over_bus(room.url, token, room.nats_url))
    return lambda token: aclosing(over_websocket(room.url, token))


async def next_seqs(feed):
    async with asyncio.timeout(30):
        async for notice in feed:
            if notice["pointers"]:
                return [pointer["seq"] for pointer in notice["pointers"]]
    return None


async def test_a_feed_gives_what_is_open_and_then_only_its_own_new_pointers(team, feed_of):
    earlier = await team.asker.post(kind="note", body="before", to="worker")
    async with feed_of(team.worker.token) as feed:
        assert await next_seqs(feed) == [earlier["seq"]]
        await team.asker.post(kind="note", body="not yours", to="other")
        await team.other.post(kind="ack", body="thanks", reply_to=earlier["seq"], to="worker")
        later = await team.asker.post(kind="note", body="after", to="worker")
        assert later["recipients"] == [{"name": "worker", "listening": True}]
        assert await next_seqs(feed) == [later["seq"]]


async def test_a_feed_refuses_an_unknown_token_and_a_humans(team, feed_of):
    for token in (mint(tokens.Prefix.AGENT), team.lead.token):
        async with feed_of(token) as feed:
            with pytest.raises(Denied):
                await anext(feed)
