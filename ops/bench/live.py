"""From the start of a post to the dashboard's open pages, one of which has stopped answering."""

import asyncio
import time
from contextlib import AsyncExitStack

from websockets.asyncio.client import ClientConnection, connect

from bus.wire import loads
from ops.bench.caller import LoadClient, api_client
from ops.bench.figure import Figure, percentile_ms
from ops.bench.posts import body
from ops.bench.stage import Stage
from ops.common.credentials import human_token

PAGES = 50
REST_S = 0.03


async def measure(stage: Stage) -> list[Figure]:
    (_, token), (other, _) = stage.circle("live", 2).items()
    url, rounds = stage.human.url, 5 if stage.quick else 60
    alone, told, fetched = [], [], []
    async with (
        LoadClient.connect(url, token) as sender,
        api_client(url, human_token(stage.home)) as http,
        AsyncExitStack() as stack,
    ):
        for _ in range(rounds):
            await asyncio.sleep(REST_S)
            started = time.perf_counter()
            await sender.call("room_post", kind="note", body=body(), to=[other])
            alone.append(time.perf_counter() - started)
        bearer = {"Authorization": http.headers["Authorization"]}
        opening = (connect(f"ws{url[4:]}/live", additional_headers=bearer, proxy=None) for _ in range(PAGES + 1))
        _stuck, *pages = [await stack.enter_async_context(each) for each in opening]
        await asyncio.gather(*map(_hear, pages))
        for _ in range(rounds):
            await asyncio.sleep(REST_S)
            started = time.perf_counter()
            posting = sender.call("room_post", kind="note", body=body(), to=[other])
            _, heard = await asyncio.gather(posting, asyncio.gather(*(_hear(page, of_an_entry=True) for page in pages)))
            told += [moment - started for moment in heard]
            (await http.get("/c/live/log")).raise_for_status()
            fetched.append(time.perf_counter() - started)
    post_ms, told_ms = percentile_ms(alone, 50), percentile_ms(told, 50)
    return [
        Figure("A single post, no page open, p50", post_ms, "ms"),
        Figure(f"Start of a post to each of {PAGES} websockets, p50", told_ms, "ms"),
        Figure.at_most(3, "Websocket against post", told_ms / post_ms, "x"),
        Figure("Until one page has fetched the new log, p50", percentile_ms(fetched, 50), "ms"),
    ]


async def _hear(page: ClientConnection, *, of_an_entry: bool = False) -> float:
    while True:
        news, moment = loads(await page.recv()), time.perf_counter()
        await page.send("next")
        if news["heads"] or not of_an_entry:
            return moment
