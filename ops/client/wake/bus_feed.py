"""The same feed, straight from NATS. There it only subscribes to its inbox subject, and replies to pings."""

import asyncio
from contextlib import suppress

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg

from bus import limits
from bus.pointers import Notice
from bus.refusals import Code, Refusal
from bus.wire import Json, loads
from ops.client.link.http import Server
from ops.client.wake.feeds import Feed
from ops.common.problem import Denied, Problem, Unreachable, Untrusted


async def over_bus(url: str, token: str, bus_url: str) -> Feed:
    """The inbox itself is read from the edge, which is what checks the token."""
    subject = (await _read_inbox(url, token))["subject"]
    news: asyncio.Queue[Msg | Exception] = asyncio.Queue(limits.QUEUED_NOTICES)

    async def lost(error: Exception | None = None) -> None:
        if not news.full():  # a full queue already counts as a gap
            news.put_nowait(error or ConnectionError())

    bus = Client()
    try:
        await bus.connect(
            bus_url, allow_reconnect=False, ping_interval=10, error_cb=lost, closed_cb=lost, max_reconnect_attempts=1
        )
        await bus.subscribe(subject, cb=news.put, pending_msgs_limit=limits.QUEUED_NOTICES)
        for _ in range(2):  # the client sends its first ping ahead of what it has buffered
            await bus.flush()
        notice = Notice(pointers=[], reread=True)
        while True:
            yield _as_notice(await _read_inbox(url, token)) if notice.get("reread") else notice
            if news.full():
                raise ConnectionError
            if isinstance(message := await news.get(), Exception):
                raise message
            if "ping" in (notice := loads(message.data)):
                await bus.publish(message.reply)
    except (nats.errors.Error, OSError) as error:
        if "violation" in str(error).lower():
            raise Problem(f"NATS refuses this user. It needs a password, and may subscribe to {subject}.") from None
        raise Unreachable("its message bus") from None
    finally:
        with suppress(nats.errors.Error, OSError):
            await bus.close()


def _as_notice(inbox: Json) -> Notice:
    return Notice(pointers=inbox["pointers"], dropped=inbox["dropped"])


async def _read_inbox(url: str, token: str) -> Json:
    def read() -> Json:
        with Server.at(url, token) as server:
            return server.request("GET", "/inbox")

    try:
        return await asyncio.to_thread(read)
    except (Denied, Untrusted):
        raise
    except (Refusal, Problem) as error:
        raise (Denied if isinstance(error, Refusal) and error.code is Code.FORBIDDEN else Unreachable)(url) from None
