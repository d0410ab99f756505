"""Running the measures, one after the other, on one throwaway room."""

from collections.abc import Awaitable, Callable

import anyio

from bus.refusals import nearest
from ops.bench import (
    channels,
    checks,
    circles,
    crowd,
    digest,
    drill,
    hooks,
    live,
    long_log,
    pages,
    posts,
    prompts,
    queue,
    scan,
    soak,
    start,
    wakes,
)
from ops.bench.figure import Figure
from ops.bench.stage import Stage, throwaway_room
from ops.common.problem import Problem
from ops.server.open_files import raise_limit

MEASURES: dict[str, Callable[[Stage], Awaitable[list[Figure]]]] = {
    "posts": posts.measure,
    "wakes": wakes.measure,
    "hooks": hooks.measure,
    "start": start.measure,
    "prompts": prompts.measure,
    "channels": channels.measure,
    "checks": checks.measure,
    "live": live.measure,
    "pages": pages.measure,
    "drill": drill.measure,
    "scan": scan.measure,
    "circle": circles.one_circle,
    "flood": circles.flood,
    "failover": circles.failover,
    "crowd": crowd.measure,
    "queue": queue.measure,
    "long": long_log.measure,
    "digest": digest.measure,
    "soak": soak.measure,
}
SLOW = ("crowd", "queue", "long", "digest", "soak")  # minutes each, so only when they are named


def run_bench(only: list[str], quick: bool, on_progress: Callable[[str], None]) -> list[Figure]:
    for name in set(only) - set(MEASURES):
        raise Problem(f"There is no measure {name}. {nearest(name, MEASURES)}")
    figures = []
    raise_limit()
    on_progress("Starting a throwaway room")
    with throwaway_room(quick=quick) as stage:
        for name in dict.fromkeys(only or [name for name in MEASURES if name not in SLOW]):
            on_progress(f"Measuring {name}")
            figures += anyio.run(MEASURES[name], stage, backend_options={"use_uvloop": True})
    return figures
