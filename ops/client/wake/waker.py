"""`agent-room waker`: sleep until an identity's inbox has something, then print the wake line and exit 2."""

import asyncio
import os
import sys
from collections.abc import Callable
from contextlib import aclosing, suppress
from functools import partial
from typing import NoReturn

from bus.access.identity import fold_name
from bus.refusals import Refusal
from ops.client.link.trust import require_encrypted
from ops.client.wake.announced import AlreadyTold
from ops.client.wake.feeds import Feed, over_websocket
from ops.client.wake.wake_line import wake_line
from ops.common.arguments import Parser
from ops.common.config import server_url
from ops.common.credentials import agent_token
from ops.common.home import Home
from ops.common.patience import backoff_s
from ops.common.problem import Denied, Problem, Stranger, Unreachable, Untrusted

WAKE = 2
STRANGER_S = 15
LOOK_S = 0.4  # how often it looks at this machine: the OFF file, the token file, its session


def main(arguments: list[str]) -> int:
    parser = Parser(prog="agent-room waker", description="Wait for a pointer, print the wake line and exit 2.")
    parser.add_argument("--identity", required=True, metavar="NAME", help="the agent whose token is in tokens/NAME")
    parser.add_argument("--bus", metavar="URL", help="subscribe on NATS itself instead of through the edge")
    options = parser.parse_args(arguments)
    home, report = Home.find(), partial(print, flush=True)
    require_encrypted(server_url(home))
    asyncio.run(next_wake(home, fold_name(options.identity), AlreadyTold(), options.bus, report=report, then=wake_now))
    report(f"Waking is switched off on this machine. To switch it on, remove {home.off_file}")
    return 0


def wake_now(line: str) -> NoReturn:
    """Nothing else exits with 2. The exit is what wakes a session, so it skips all cleanup."""
    print(line, file=sys.stderr, flush=True)
    os._exit(WAKE)


async def next_wake(
    home: Home,
    identity: str,
    announced: AlreadyTold,
    bus_url: str | None = None,
    *,
    wanted: Callable[[], bool] = lambda: True,
    report: Callable[[str], None] = lambda _: None,
    then: Callable[[str], str] = str,
) -> str | None:
    """The line for the next new pointers; None once waking is switched off, or no longer wanted."""
    listening = asyncio.create_task(_listen(home, identity, announced, bus_url, report, then))
    try:
        while wanted() and not home.off_file.exists():
            await asyncio.wait([listening], timeout=LOOK_S)
            if listening.done():
                return listening.result()
        return None
    finally:
        listening.cancel()
        await asyncio.wait([listening])


async def _listen(
    home: Home,
    identity: str,
    announced: AlreadyTold,
    bus_url: str | None,
    report: Callable[[str], None],
    then: Callable[[str], str],
) -> str:
    failures = 0
    while True:
        token = agent_token(home, identity)
        try:
            async with aclosing(_feed(server_url(home), token, bus_url)) as feed:
                async for notice in feed:
                    failures = 0
                    if news := announced.news(notice):
                        return then(wake_line(identity, news["pointers"], news["dropped"]))
        except (Stranger, Untrusted) as problem:  # the room may come back to this address, or `join` may find it
            report(str(problem))
            with suppress(TimeoutError):
                await asyncio.wait_for(_way_changes(home, identity, token), STRANGER_S)
        except Denied as problem:
            report(f"{problem} Waiting for the token file to change.")
            await _way_changes(home, identity, token)
        except (Unreachable, Refusal) as problem:
            if not failures:
                report(f"{problem} Trying again.")
            await asyncio.sleep(backoff_s(failures, 0.25, 4))
            failures += 1


async def _way_changes(home: Home, identity: str, refused: str) -> None:
    """Until there is another token, or `join` has saved the room's address again."""
    joined = _saved_at(home)
    while _saved_at(home) == joined:
        with suppress(Problem):  # someone is in the middle of replacing it
            if agent_token(home, identity) != refused:
                return
        await asyncio.sleep(LOOK_S)


def _saved_at(home: Home) -> int | None:
    return home.url_file.stat().st_mtime_ns if home.url_file.exists() else None


def _feed(url: str, token: str, bus_url: str | None) -> Feed:
    if bus_url is None:
        return over_websocket(url, token)
    from ops.client.wake.bus_feed import over_bus  # the default transport does without its imports

    return over_bus(url, token, bus_url)
