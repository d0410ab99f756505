"""Real processes under real faults. `make test-faults` sets FAULT_SEEDS; without it, this is the short form."""

import os
from collections import Counter

import pytest

from tests.faults.runs import SEEDS, run
from tests.faults.schedules import ANYWHERE, FAULTS, Schedule, seeds_in

SHORT = Schedule(0, 1, ("lose_answers", "kill_host", "wipe_nats"))
CHOSEN = tuple(filter(None, os.environ.get("FAULT_NAMES", "").split(",")))  # in place of those that the seeds draw


@pytest.mark.parametrize("schedule", [*map(Schedule.of, SEEDS)] or [SHORT], ids=lambda schedule: schedule.seed)
async def test_seed(schedule, tmp_path, namespaces, record_property):
    figures = await run(schedule._replace(faults=CHOSEN or schedule.faults), tmp_path, namespaces)
    if SEEDS:
        record_property("faults", figures)


def test_a_seed_replays_its_schedule_and_a_hundred_draw_every_fault_often():
    schedules = [*map(Schedule.of, seeds_in("1-99,100"))]
    assert schedules == [*map(Schedule.of, range(1, 101))]
    drawn = Counter((name, schedule.nodes) for schedule in schedules for name in schedule.faults)
    assert min(drawn[name, 1] + drawn[name, 3] for name in FAULTS) >= 8
    assert min(drawn[name, 3] for name in ANYWHERE) >= 2
