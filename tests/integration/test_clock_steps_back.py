"""When the clock steps back, what has ended stays ended, and no wait is longer than its window."""

import asyncio
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from actors.rules.model.allowances import Quotas
from bus.access import tokens
from bus.contract.browsers import RedeemLink
from bus.contract.machines import RedeemInvite
from bus.transport import client
from tests.integration.test_rooms import TICKET, join
from tests.room import refused
from tests.waiting import eventually


async def note(agent, **arguments):
    return await agent.post(**{"kind": "note", "body": f"At {time.monotonic()}"} | arguments)


async def date_the_switches(room, hours):
    """The database's clock cannot be set, so this moves what it has written."""
    await room.sql.execute("UPDATE switches SET resumed_at = resumed_at + make_interval(hours => $1)", hours)


@pytest.mark.parametrize(("level", "name"), [("server", None), ("identity", "worker"), ("circle", "shop")])
async def test_a_switch_that_was_resumed_stops_no_later_write(room, team, level, name):
    await note(team.worker)
    await team.lead.stop(level=level, name=name, reason="Now")
    await team.lead.resume(level=level, name=name)
    await date_the_switches(room, +1)
    await note(team.worker)
    await room.restart_host()
    await note(team.worker)


async def test_what_was_sent_before_a_stop_does_not_commit_after_a_resume_that_is_dated_earlier(room, team):
    await room.sql.execute(
        "CREATE FUNCTION step_back() RETURNS trigger LANGUAGE plpgsql AS"
        " $$ BEGIN NEW.resumed_at := NEW.resumed_at - interval '1 hour'; RETURN NEW; END $$;"
        " CREATE TRIGGER step_back BEFORE UPDATE ON switches FOR EACH ROW EXECUTE FUNCTION step_back()"
    )
    async with room.sql.transaction():
        await room.sql.execute("SELECT FROM circles FOR NO KEY UPDATE")  # the actor now waits, and commands queue
        queued = asyncio.gather(*(note(team.worker) for _ in range(4)), return_exceptions=True)
        await eventually(lambda: room.queued_commands(4))
        await team.lead.stop(level="server", reason="Now")
        await team.lead.resume(level="server")
    assert {getattr(outcome, "code", "done") for outcome in await queued} == {"stopped"}
    await note(team.worker)


async def test_a_door_that_missed_the_resume_refuses_only_once(room, team):
    await note(team.worker)
    await room.sql.execute(
        "INSERT INTO switches (level, reason, stopped_by, resumed_at, resumed_epoch)"
        " SELECT 'server', 'Now', id, now(), pull_brakes() FROM identities WHERE owner"
    )
    with refused("stopped", "It was not done"):
        await note(team.worker)
    await note(team.worker)


async def test_a_command_from_before_the_step_gets_no_extra_hour(team, monkeypatch):
    monkeypatch.setattr(client, "time", SimpleNamespace(time=lambda: time.time() + 3600, monotonic=time.monotonic))
    with refused("unavailable", "waited too long"):
        await note(team.worker)


async def run_out_and_step_back(room, ticks_between, **lifetime):
    await room.host.timers.tick()
    room.clock.advance(**lifetime)
    if ticks_between:
        await room.host.timers.tick()
    room.clock.step(**{unit: -amount for unit, amount in lifetime.items()})
    await room.host.timers.tick()


ticks = pytest.mark.parametrize("ticks_between", [True, False], ids=["a while before", "just before"])


@ticks
async def test_a_token_whose_grace_ran_out_stays_ended(room, team, ticks_between):
    await team.lead.rotate_token(identity="worker", grace_s=600)
    await note(team.worker)
    await run_out_and_step_back(room, ticks_between, minutes=11)
    for call in (note(team.worker), team.worker.read()):
        with refused("forbidden", "ended"):
            await call


async def redeem_link(room, link):
    return await client.ask(room.bus, RedeemLink(fingerprint=tokens.fingerprint(link["code"])))


@ticks
async def test_a_browser_session_that_ran_out_stays_ended(room, ticks_between):
    session = tokens.cookie_of((await redeem_link(room, await room.lead.make_link()))["session"])
    assert (await room.host.directory.holder_of(session)).name == "lead"
    await run_out_and_step_back(room, ticks_between, days=15)
    assert await room.host.directory.holder_of(session) is None


@ticks
async def test_an_invite_and_a_link_that_ran_out_stay_ended_and_new_ones_work(room, ticks_between):
    link = await room.lead.make_link()
    invite = (await room.lead.invite_machine(machine="laptop", identities=["finch"]))["invite"]
    await run_out_and_step_back(room, ticks_between, hours=1)
    with refused("forbidden", "out of date"):
        await redeem_link(room, link)
    with refused("forbidden", "out of date"):
        await client.ask(room.bus, RedeemInvite(fingerprint=tokens.fingerprint(invite)))
    link = await room.lead.make_link()
    await room.host.timers.tick()
    assert await redeem_link(room, link)


@pytest.mark.parametrize("quotas", [Quotas(posts_per_minute=2, room_burst=2, room_posts_per_minute=2)])
@pytest.mark.parametrize(("circle", "window_s"), [("shop", 60), (TICKET, 30)])
@pytest.mark.parametrize("restart", [False, True])
async def test_a_quota_asks_for_no_more_than_its_window_and_keeps_its_word(room, team, circle, window_s, restart):
    await room.lead.set_tenant(found_rooms="tenant")
    await join(team.worker)
    await note(team.worker, circle=circle), await note(team.worker, circle=circle)
    room.clock.step(hours=-1)
    if restart:
        await room.restart_host()
    with refused("rate_limited") as caught:
        await note(team.worker, circle=circle)
    wait_s = caught.value.details["retry_after_s"]
    assert wait_s <= window_s
    room.clock.advance(seconds=wait_s)
    await note(team.worker, circle=circle)


@pytest.mark.parametrize("quotas", [replace(Quotas.out_of_reach(), turn_cap=4)])
@pytest.mark.parametrize("down", [False, True], ids=["while running", "while down"])
async def test_a_loop_is_held_for_an_hour_at_most(room, team, down):
    for _ in range(2):
        await note(team.asker, to="worker"), await note(team.worker, to="asker")
    with refused("loop"):
        await note(team.asker, to="worker")
    if down:
        async with room.host_down():
            room.clock.step(hours=-5)
    else:
        room.clock.step(hours=-5)
    await room.host.timers.tick()
    room.clock.advance(minutes=61)
    await note(team.asker, to="worker")


@pytest.mark.parametrize("quotas", [replace(Quotas.out_of_reach(), turn_cap=4)])
async def test_a_loop_across_circles_is_still_seen(room, team):
    await team.lead.create_circle(name="yard")
    for name in ("asker", "worker"):
        await team.lead.assign_role(circle="yard", identity=name)
    await note(team.lead, circle="shop")
    await eventually(lambda: room.sql.fetchval("SELECT count(*) FROM meters JOIN tenants ON id = scope"))
    room.clock.step(hours=-1)
    await room.host.timers.tick()
    for _ in range(2):
        await note(team.asker, circle="shop", to="worker"), await note(team.worker, circle="yard", to="asker")

    async def flagged():
        return (await team.lead.waiting())["total"]

    await eventually(flagged, 10)


@pytest.mark.parametrize("quotas", [Quotas(backstop_posts_per_hour=2)])
async def test_the_backstop_holds_for_its_hour_and_no_longer(room, team):
    await note(team.worker), await note(team.worker)
    await room.sql.execute("UPDATE post_counts SET minute = minute + interval '5 hours'")  # as after a step back
    await room.host.timers.tick()
    with refused("rate_limited"):
        await note(team.worker)
    await room.sql.execute("UPDATE post_counts SET minute = minute - interval '62 minutes'")  # as an hour later
    await note(team.worker)
