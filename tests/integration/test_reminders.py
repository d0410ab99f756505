"""Pointers whose notice was lost are announced in the end."""

import json
from contextlib import asynccontextmanager
from unittest.mock import AsyncMock

import pytest

from actors.circle import actor
from bus.transport import subjects
from tests.waiting import eventually


@pytest.fixture
def notices_are_lost(monkeypatch):
    """As when a host dies straight after each commit."""
    monkeypatch.setattr(actor, "announce_pointers", AsyncMock(return_value=set()))


@asynccontextmanager
async def listening(room, agent):
    seqs = []

    async def collect(message):
        seqs.extend(pointer["seq"] for pointer in json.loads(message.data)["pointers"])

    async with room.bus.subscription(f"room.inbox.*.{agent.id}", collect):
        await room.bus.deliver({subjects.ACCESS_CHANGED: b""})
        yield seqs


async def note(team):
    return (await team.lead.post(kind="note", body="Look", to="worker"))["seq"]


@pytest.mark.usefixtures("notices_are_lost")
@pytest.mark.parametrize("outage_s", [121, 30 * 86_400, -3_600])
async def test_a_pointer_is_announced_after_any_outage(room, team, outage_s):
    async with listening(room, team.worker) as heard:
        seq = await note(team)
        async with room.host_down():
            room.clock.advance(seconds=outage_s)
        await room.host.timers.tick()
        await eventually(lambda: seq in heard, 5)


@pytest.mark.usefixtures("notices_are_lost")
async def test_a_backlog_larger_than_a_page_is_announced_whole(room, team, monkeypatch):
    monkeypatch.setattr("bus.limits.REMINDED_POINTERS", 2)
    async with listening(room, team.worker) as heard:
        seqs = {await note(team) for _ in range(7)}
        room.clock.advance(minutes=5)
        for _ in range(4):
            await room.host.timers.tick()
        await eventually(lambda: set(heard) == seqs, 5)


@pytest.mark.usefixtures("notices_are_lost")
async def test_a_reminder_that_the_bus_did_not_take_is_sent_again(room, team, monkeypatch):
    async with listening(room, team.worker) as heard:
        seq = await note(team)
        with monkeypatch.context() as away:
            away.setattr(room.host.bus, "publish", AsyncMock())
            away.setattr("bus.transport.connection.ECHO_S", 0.01)
            room.clock.advance(minutes=5)
            await room.host.timers.tick()
        await room.host.timers.tick()
        await eventually(lambda: seq in heard, 5)


async def test_what_a_switch_withheld_is_announced_if_the_news_of_the_resume_is_lost(room, team, monkeypatch):
    monkeypatch.setattr("actors.services.kill_switch.ask_to_reread", AsyncMock())
    async with listening(room, team.worker) as heard:
        await team.lead.stop(level="identity", name="worker", reason="Now")
        seq = await note(team)
        room.clock.advance(minutes=5)
        await room.host.timers.tick()
        assert heard == []
        await team.lead.resume(level="identity", name="worker")
        await room.host.timers.tick()
        await eventually(lambda: seq in heard, 5)


async def test_nothing_is_sent_for_a_pointer_that_was_dismissed_or_has_had_its_reminders(room, team):
    async with listening(room, team.worker) as heard:
        dismissed, still_open = await note(team), await note(team)
        await team.worker.dismiss(up_to=dismissed)
        room.clock.advance(minutes=5)
        await room.host.timers.tick()
        await room.restart_host()
        await room.host.timers.tick()
        last = await note(team)
        await eventually(lambda: last in heard)
        assert heard == [dismissed, still_open, still_open, still_open, last]
