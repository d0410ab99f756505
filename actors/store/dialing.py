"""Opening a connection to PostgreSQL, in a way that follows a failover.

The driver tries a URL's addresses in turn under one time limit, so it would never get past a primary that is silent.
And TCP by itself takes minutes or hours to notice that the other end of a connection has gone.
"""

import asyncio
import socket
from typing import Any
from urllib.parse import urlsplit

import asyncpg

SILENCE_S = 4  # a server that is only slow still acknowledges packets, so this ends no statement of a busy one
TCP_OPTIONS = {"TCP_KEEPIDLE": 2, "TCP_KEEPINTVL": 1, "TCP_KEEPCNT": 2, "TCP_USER_TIMEOUT": SILENCE_S * 1000}


async def dial(url: str, **options: Any) -> Any:
    """If the URL has several addresses, try all at once and keep the primary. Raises the first one's error."""
    if len(urls := _one_for_each_address(url)) == 1:
        return await asyncpg.connect(url, **options)
    options["target_session_attrs"] = "primary"
    attempts = [asyncio.create_task(asyncpg.connect(each, **options)) for each in urls]
    waiting, kept = set(attempts), None
    try:
        while waiting and not kept:
            done, waiting = await asyncio.wait(waiting, return_when=asyncio.FIRST_COMPLETED)
            kept = next((attempt for attempt in done if not attempt.exception()), None)
        return (kept or attempts[0]).result()
    finally:
        for attempt in set(attempts) - {kept}:
            attempt.cancel()
            attempt.add_done_callback(_discard)


def end_when_silent(connection: Any) -> None:
    """Have the kernel end the connection, idle or not, once the server stops acknowledging. macOS lacks two options."""
    wire = connection._transport.get_extra_info("socket")
    if wire.family != socket.AF_UNIX:
        wire.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in TCP_OPTIONS.items():
            if hasattr(socket, name):
                wire.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


def _one_for_each_address(url: str) -> list[str]:
    netloc = urlsplit(url).netloc
    login, at, addresses = netloc.rpartition("@")
    return [url.replace(netloc, login + at + address, 1) for address in addresses.split(",")]


def _discard(attempt: asyncio.Task[Any]) -> None:
    if not attempt.cancelled() and not attempt.exception():
        attempt.result().terminate()
