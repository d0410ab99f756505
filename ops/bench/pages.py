"""What the dashboard's pages cost the agents: the costliest texts, and many pages that are open at once."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from itertools import cycle, islice
from statistics import median

import anyio
from httpx2 import AsyncClient
from websockets.asyncio.client import connect

from bus import limits
from bus.contract.circles import AssignRole, CreateCircle
from bus.contract.fleet import AddMachine
from bus.wire import loads
from ops.bench.caller import LoadClient, api_client
from ops.bench.figure import Figure, percentile_ms
from ops.bench.posts import body
from ops.bench.stage import Stage
from ops.bench.timing import medians_ms
from ops.common.credentials import human_token

# Each is repeated until it fills a post or an artifact, after its first part.
COSTLY_POSTS = {
    "table": ("|a" * 500 + "\n" + "|-" * 500 + "\n", "a\n"),
    "code": ("", "`a` "),
    "links": ("", "http://a.b "),
    "diff": ("", "-a\n+b\n"),
}
COSTLY_ARTIFACTS = {
    "quote": (">" * 90 + " a\n", "b\n"),
    "table": ("|a" * 50 + "\n" + "|-" * 50 + "\n", "a\n"),
    "list": ("", "- a\n"),
    "marks": ("", "`a` **b** http://a.b\n\n"),
}
PLAIN = ("", "Plain words, one after the other. ")

OPEN_PAGES, OPEN_MAPS = 50, 5
SESSIONS_EACH = limits.MAPPED_SESSIONS // limits.MAPPED_MACHINES
# Path, what the page watches, and its rest after a fetch, as in the templates and `live.js`.
MAP = ("/c/open", "fleet queue post. task. paths.", 1.0)
KINDS_OF_PAGE = (
    ("/", "queue", 0.1),
    MAP,
    ("/c/open/log", "entries", 0.3),
    ("/c/open/tasks", "task. content. circle.set", 0.1),
    ("/c/open/approvals", "queue", 0.1),
)
POSTS_PER_S = 20
SETTLE_S = 6  # longer than the burst that the dashboard allows its pages


async def measure(stage: Stage) -> list[Figure]:
    async with api_client(stage.human.url, human_token(stage.home)) as http:
        (_, token), (other, _) = stage.circle("open", 2).items()
        with_open = partial(_open_pages, stage, http, token, other)
        figures = await with_open("page", list(islice(cycle(KINDS_OF_PAGE), OPEN_PAGES)))
        figures += await _costly_texts(stage, http)
        async with _meanwhile([_report_for_ever(http, _sensors(stage))]):
            return figures + await with_open("map", [MAP] * OPEN_MAPS)


def _sensors(stage: Stage) -> list[str]:
    machines = range(limits.MAPPED_MACHINES // (10 if stage.quick else 1))
    return [stage.human.api(AddMachine, machine=f"machine-{number}")["token"] for number in machines]


async def _report_for_ever(http: AsyncClient, sensors: list[str]) -> None:
    """Each machine reports as often as a real one, and together they have as many sessions as a map shows."""
    session = {"state": "working", "client": "claude-code", "since": "2026-01-02T03:04:05.000Z"}
    sessions = [session | {"id": f"{number:016x}"} for number in range(SESSIONS_EACH)]
    for sensor in cycle(sensors):
        headers = {"Authorization": f"Bearer {sensor}"}
        (await http.post("/fleet", json={"sessions": sessions}, headers=headers)).raise_for_status()
        await asyncio.sleep(limits.REPORT_S / len(sensors))


async def _costly_texts(stage: Stage, http: AsyncClient) -> list[Figure]:
    (name, token), (bystander, _) = stage.circle("texts", 2).items()
    rounds = 3 if stage.quick else 40
    async with LoadClient.connect(stage.human.url, token) as agent:
        logs = {kind: await _log(stage, agent, name, kind, text) for kind, text in _with_plain(COSTLY_POSTS)}
        files = {kind: await _artifact(agent, kind, text) for kind, text in _with_plain(COSTLY_ARTIFACTS)}

        async def call() -> None:
            await agent.call("room_post", circle="texts", kind="note", body=body(), to=[bystander])

        async def stop() -> None:
            for op, more in (("stop", {"reason": "A measure"}), ("resume", {})):
                (await http.post(f"/api/{op}", json={"level": "identity", "name": bystander} | more)).raise_for_status()

        figures = []
        for what, paths in (("post", logs), ("artifact", files)):
            times = dict(
                zip(paths, await medians_ms([_fetch(http, path) for path in paths.values()], rounds), strict=True)
            )
            worst = max(paths.keys() - {"plain"}, key=times.__getitem__)
            usual = await medians_ms([call, stop], rounds)
            async with _meanwhile([_for_ever(_fetch(http, paths[worst]))]):
                call_x, stop_x = (
                    ms / each for ms, each in zip(await medians_ms([call, stop], rounds), usual, strict=True)
                )
            figures += [
                Figure(f"The page of the costliest {what} ({worst}), p50", times[worst], "ms"),
                Figure.at_most(5, f"Costliest {what} against plain text", times[worst] / times["plain"], "x"),
                Figure.at_most(3, f"A tool call while that {what} is shown, against usual", call_x, "x"),
                Figure.at_most(3, f"A stop and resume while that {what} is shown, against usual", stop_x, "x"),
            ]
    return figures


def _with_plain(texts: dict[str, tuple[str, str]]) -> list[tuple[str, tuple[str, str]]]:
    return [("plain", PLAIN), *texts.items()]


def _filled(text: tuple[str, str], length: int) -> str:
    start, repeated = text
    return (start + repeated * length)[:length]


async def _log(stage: Stage, agent: LoadClient, name: str, kind: str, text: tuple[str, str]) -> str:
    """A circle whose log has a full page of such posts. Returns that page's path."""
    circle = f"texts-{kind}"
    stage.human.api(CreateCircle, name=circle)
    stage.human.api(AssignRole, circle=circle, identity=name)
    for number in range(50):
        filled = _filled(text, limits.BODY_CHARS - 2) + f"{number:02}"
        await agent.call("room_post", circle=circle, kind="note", body=filled)
    return f"/c/{circle}/log"


async def _artifact(agent: LoadClient, kind: str, text: tuple[str, str]) -> str:
    await agent.call(
        "room_put_artifact", circle="texts", name=f"{kind}.md", content=_filled(text, limits.ARTIFACT_BYTES)
    )
    return f"/c/texts/artifacts/{kind}.md"


async def _open_pages(
    stage: Stage, http: AsyncClient, token: str, other: str, what: str, pages: list[tuple[str, str, float]]
) -> list[Figure]:
    posts, circle = POSTS_PER_S * (1 if stage.quick else 10), stage.circle_id("open")
    alone: list[float] = []
    watched: list[float] = []
    async with LoadClient.connect(stage.human.url, token) as agent:

        async def post(count: int) -> list[float]:
            times = []
            for _ in range(count):
                started = time.perf_counter()
                await agent.call("room_post", kind="note", body=body(), to=[other])
                times.append(time.perf_counter() - started)
                await asyncio.sleep(1 / POSTS_PER_S - times[-1])
            return times

        ratios = []
        for _ in range(1 if stage.quick else 3):
            alone = await post(posts)
            async with _meanwhile([_page(http, circle, *kind) for kind in pages]):
                await post(POSTS_PER_S * (1 if stage.quick else SETTLE_S))
                watched = await post(posts)
            ratios.append(percentile_ms(watched, 95) / percentile_ms(alone, 95))
            await asyncio.sleep(0 if stage.quick else limits.PAGE_WAIT_S)  # for the fetches that wait their turn
    return [
        Figure(f"A post's p95 with no {what} open", percentile_ms(alone, 95), "ms"),
        Figure.at_most(3, f"A post's p95 with {len(pages)} {what}s open, against none", median(ratios), "x"),
    ]


async def _page(http: AsyncClient, circle: str, path: str, watch: str, rest_s: float) -> None:
    """It does what `live.js` does in a tab that is visible."""
    address = http.base_url.copy_with(scheme="ws", path="/live", params={"watch": watch, "circle": circle})
    async with connect(
        str(address), additional_headers={"Authorization": http.headers["Authorization"]}, proxy=None
    ) as socket:
        async for message in socket:
            news = loads(message)
            if news["heads"] or {"other", *watch.split()} & set(news["changes"]):
                await http.get(path, headers={"X-Refresh": "1"}, timeout=None)
                await asyncio.sleep(rest_s)
            await socket.send("next")


def _fetch(http: AsyncClient, path: str) -> Callable[[], Awaitable[None]]:
    async def fetch() -> None:
        (await http.get(path)).raise_for_status()

    return fetch


async def _for_ever(step: Callable[[], Awaitable[None]]) -> None:
    while True:
        await step()


@asynccontextmanager
async def _meanwhile(jobs: list[Awaitable[None]]) -> AsyncIterator[None]:
    async def run(job: Awaitable[None]) -> None:
        await job

    async with anyio.create_task_group() as tasks:
        for job in jobs:
            tasks.start_soon(run, job)
        yield
        tasks.cancel_scope.cancel()
