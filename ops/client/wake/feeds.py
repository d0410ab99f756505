"""An identity's inbox as a feed of notices: first all that is open, then whatever arrives. Nothing polls.

A feed answers pings by itself.
"""

import asyncio
from collections.abc import AsyncGenerator

from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus, WebSocketException

from bus.pointers import Notice
from bus.wire import loads
from ops.client.link import trust
from ops.common.config import is_loopback
from ops.common.problem import Denied, Unreachable

Feed = AsyncGenerator[Notice, None]


async def over_websocket(url: str, token: str) -> Feed:
    """The edge holds the subscription. Ends only by raising a `Problem`, or a `Refusal` while the room is not ready."""
    await asyncio.to_thread(trust.identify, url, token)
    try:
        async with connect(
            f"ws{url.removeprefix('http')}/inbox",
            additional_headers={"Authorization": f"Bearer {token}"},
            proxy=None if is_loopback(url) else True,
            ssl=trust.tls_context(url),
            compression=None,
            close_timeout=0.2,
        ) as socket:
            while True:
                notice: Notice = loads(await socket.recv())
                if "ping" in notice:
                    await socket.send(notice["ping"])
                else:
                    yield notice
    except InvalidStatus as refused:
        raise (Denied if refused.response.status_code in (401, 403) else Unreachable)(url) from None
    except (WebSocketException, OSError, EOFError) as error:
        raise trust.not_connected(url, error) from None
