"""The waker's loop against a real room."""

import asyncio
import os
import random

import pytest
from prometheus_client import REGISTRY

from actors.directory.issuing import mint
from bus.access import tokens
from ops.client.wake import beside, waker
from ops.client.wake.announced import AlreadyTold
from ops.common.credentials import save_agent_token
from ops.common.home import Home, write_private
from ops.common.sessions import Session
from tests.waiting import eventually


@pytest.fixture
def home(tmp_path, room, team):
    write_private((here := Home.at(tmp_path)).url_file, room.url)
    save_agent_token(here, "worker", team.worker.token)
    return here


def requests_served():
    [metric] = [metric for metric in REGISTRY.collect() if metric.name == "agent_room_requests"]
    return sum(sample.value for sample in metric.samples if sample.name.endswith("_total"))


async def test_every_post_made_just_before_or_while_a_waker_starts_wakes_it(home, team):
    chance, announced = random.Random(6), AlreadyTold()

    async def after_a_moment(start):
        await asyncio.sleep(chance.uniform(0, 0.008))  # the race is what is tested
        return await start

    for _ in range(200):
        async with asyncio.timeout(30):
            line, posted = await asyncio.gather(
                after_a_moment(waker.next_wake(home, "worker", announced)),
                after_a_moment(team.lead.post(kind="note", body="Now.", to="worker")),
            )
        assert f"1 note (seq {posted['seq']})" in line


async def test_an_idle_waker_makes_no_request(home, team, monkeypatch):
    monkeypatch.setattr(waker, "LOOK_S", 0.005)
    looks = []
    sleeping = asyncio.create_task(waker.next_wake(home, "worker", AlreadyTold(), wanted=lambda: not looks.append(1)))

    async def answers():
        return (await team.lead.ping(identity="worker"))["ok"]

    await eventually(answers)
    before, enough = requests_served(), len(looks) + 100
    await eventually(lambda: len(looks) > enough)
    assert (requests_served(), sleeping.done()) == (before, False)
    home.off_file.touch()
    assert await sleeping is None


async def test_a_refused_waker_is_quiet_until_its_token_file_changes(home, team, monkeypatch):
    monkeypatch.setattr(waker, "LOOK_S", 0.005)
    save_agent_token(home, "worker", mint(tokens.Prefix.AGENT))
    reports, looks = [], []
    await team.asker.post(kind="note", body="Now.", to="worker")
    sleeping = asyncio.create_task(
        waker.next_wake(home, "worker", AlreadyTold(), wanted=lambda: not looks.append(1), report=reports.append)
    )
    await eventually(lambda: reports and len(looks) > 100)
    assert (len(reports), sleeping.done()) == (1, False)
    save_agent_token(home, "worker", team.worker.token)
    assert "1 note" in await asyncio.wait_for(sleeping, 30)


class Busy:
    """A client in the middle of a turn."""

    def __init__(self):
        self.awaited, self.at_rest, self.lines = asyncio.Event(), asyncio.Event(), asyncio.Queue()

    async def until_ready(self):
        pass

    async def sit_out_turn(self):
        ran = not self.at_rest.is_set()
        self.awaited.set()
        await self.at_rest.wait()
        return ran

    async def say(self, line):
        self.lines.put_nowait(line)
        return True


async def test_what_arrives_during_a_turn_is_announced_in_one_line_and_once(home, team):
    waking = asyncio.create_task(beside.keep_waking(home, Session.enter(home, "worker", os.getpid()), client := Busy()))
    async with asyncio.timeout(30):
        await team.lead.post(kind="note", body="One.", to="worker")
        await client.awaited.wait()
        await team.lead.post(kind="note", body="Two.", to="worker")
        client.at_rest.set()
        assert "2 notes" in await client.lines.get()
        await team.lead.post(kind="note", body="Three.", to="worker")
        assert "1 note" in await client.lines.get()
    waking.cancel()
    await asyncio.wait([waking])
