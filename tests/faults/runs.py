"""From a schedule of faults to a judged run."""

import json
import os
import random
import time
from collections import Counter
from contextlib import asynccontextmanager, suppress

import anyio

from tests.faults.deployment import deployed
from tests.faults.faults import commits
from tests.faults.patience import eventually
from tests.faults.schedules import FAULTS, seeds_in
from tests.faults.workload import working
from tests.waiting import PATIENCE_S

SEEDS = seeds_in(os.environ.get("FAULT_SEEDS", ""))  # none in the short form
CALM_S = 0.5  # the longest between two faults


async def run(schedule, folder, namespaces):
    """Fails unless every promise held. Returns the run's figures."""
    print(f"{schedule}. Its logs and its record are in {folder}")  # like all that a run prints, shown if it fails
    async with (
        deployed(folder, namespaces, nodes=schedule.nodes) as room,
        working(room, schedule.seed) as work,
        _recorded_on_failure(room, work, folder),
    ):
        with work.hurried():
            for host in room.hosts:
                await commits(host)
        strikes = [
            await _strike(name, room, work, random.Random(f"{schedule.seed} {name}")) for name in schedule.faults
        ]
        await eventually(lambda: any("allow" in prompt.heard for prompt in work.asker.prompts))
        await work.stop()
        await work.settles()
        return {"counts": dict(await _judge(room, work)), "strikes": strikes}


@asynccontextmanager
async def _recorded_on_failure(room, work, folder):
    """A run that gets stuck may do so because a promise broke earlier, so the checker is heard then too."""
    try:
        yield
    except BaseException:
        lines = [f"{_time_of(each.began)} {each}" for each in work.commands] + [*map(str, work.asker.prompts)]
        (folder / "commands.txt").write_text("\n".join(lines))
        print(f"{_time_of(time.monotonic())} failed, with {len(work.under_way)} commands under way")
        with anyio.move_on_after(PATIENCE_S, shield=True), suppress(OSError):
            entries = (await room.stored()).entries
            (folder / "entries.txt").write_text("\n".join(f"{row['entry']} {row['words']}" for row in entries))
            print(*(await work.violations())[:10], sep="\n")
        raise


async def _judge(room, work):
    stored = await room.stored()
    assert not (violations := await work.violations()), violations[:20]
    assert all(service.running for service in (*room.hosts, *room.edges, room.dashboard))
    assert not (bugs := room.tracebacks()), bugs
    counts = Counter(command.outcome for command in work.commands)
    counts["sent again"] = sum(len(command.answers) > 1 for command in work.commands)
    counts["pointers heard"] = sum(map(len, work.heard.values()))
    counts["prompts"] = len(stored.rulings)
    counts["prompts allowed"] = sum(row["verdict"] == "allow" for row in stored.rulings)
    return counts + await _pool_figures(room, work)


async def _pool_figures(room, work):
    """Fails if the run had no offer, since it would then say nothing about the dispatcher."""
    pools = {pool.id for pool in work.pools}
    kinds = Counter(json.loads(row["entry"])["kind"] for row in (await room.stored()).entries if row["circle"] in pools)
    confirmed = Counter(each.kind for each in work.commands if each.circle in pools and each.outcome == "confirmed")
    assert kinds["task.offered"]
    return Counter(
        {
            "plans": confirmed["task.proposed"],
            "plans cancelled": confirmed["task.cancelled"],
            "pool claims": confirmed["task.claimed"],
            "offers": kinds["task.offered"],
        }
    )


async def _strike(name, room, work, dice):
    with work.hurried():
        await anyio.sleep(dice.uniform(0, CALM_S))
    print(f"{_time_of(began := time.monotonic())} {name}")
    elections = _elections(room)
    async with FAULTS[name](room, work, dice):
        await work.goes_on()
        print(f"{_time_of(time.monotonic())} work goes on")
    print(f"{_time_of(time.monotonic())} the fault is over")
    with work.hurried():
        await work.goes_on()
        if SEEDS:
            await work.allows_a_prompt()
    ended = time.monotonic()
    await work.settles()  # now, since a later fault could make up for a pointer that this one lost
    met = (each for each in work.commands if each.began < ended and each.circle != work.crowded.id)
    slowest = max((each for each in met if each.ended > began), key=lambda each: each.ended - each.began)
    print(f"  slowest: {slowest.ended - slowest.began:.1f} s from {_time_of(slowest.began)}, {slowest.answers[:9]}")
    print(f"  {_elections(room) - elections} leaders were elected")
    return {"fault": name, "nodes": len(room.nodes), "slowest_s": slowest.ended - slowest.began}


def _elections(room):
    return sum(node.elections_won() for node in room.nodes)


def _time_of(steady_s):
    return time.strftime("%X", time.localtime(time.time() - time.monotonic() + steady_s))
