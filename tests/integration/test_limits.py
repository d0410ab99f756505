"""Quotas and loops on real servers: under concurrency, across a restart, and with the actor's checks off."""

import asyncio
from collections import Counter
from dataclasses import replace

import pytest

from actors.rules.guards import quotas as checks
from actors.rules.model.allowances import Quotas
from bus.transport import subjects
from bus.wire import dumps
from tests.room import refused
from tests.waiting import eventually


@pytest.fixture
def quotas():
    return Quotas()


async def outcomes(calls):
    done = await asyncio.gather(*calls, return_exceptions=True)
    return Counter("ok" if isinstance(each, dict) else each.code for each in done)


def notes(agent, count, start=0):
    return (agent.post(kind="note", body=f"Step {number}", to="human") for number in range(start, start + count))


async def test_a_limit_is_exact_for_32_callers_and_across_a_restart(room, team):
    assert await outcomes(notes(team.worker, 6)) == {"ok": 6}
    await room.restart_host()
    assert (await team.worker.status())["circles"][0]["quota_left"]["posts_this_minute"] == 4
    assert await outcomes(notes(team.worker, 32, 6)) == {"ok": 4, "rate_limited": 28}
    await room.restart_host()
    with refused("rate_limited") as caught:
        await team.worker.post(kind="note", body="One more")
    room.clock.advance(seconds=caught.value.details["retry_after_s"] + 2)
    assert await outcomes(notes(team.worker, 1, 40)) == {"ok": 1}


@pytest.mark.parametrize("quotas", [Quotas(backstop_posts_per_hour=12)])
async def test_the_backstop_holds_with_the_actors_checks_off_and_never_blocks_a_human(team, monkeypatch):
    monkeypatch.setattr(checks, "charge", lambda turn, command: None)
    done = await outcomes([*notes(team.worker, 32), *(team.lead.post(kind="note", body="Mine") for _ in range(8))])
    assert done == {"ok": 12 + 8, "rate_limited": 20}
    await team.lead.post(kind="note", body="Still mine")


async def test_two_agents_who_thank_each_other_stop_at_the_cap_across_a_restart(room, team):
    await team.lead.set_circle(turn_cap=6)
    seq = (await team.asker.post(kind="note", body="Done", to="worker"))["seq"]
    for number, agent in enumerate([team.worker, team.asker] * 2 + [team.worker]):
        thanks = await agent.post(kind="ack", body=f"Thanks {number}", reply_to=seq)
        seq = thanks["seq"]
        assert thanks["recipients"] == []
        if number == 2:
            await room.restart_host()
    with refused("loop", "human"):
        await team.asker.post(kind="ack", body="Thank you!", reply_to=seq)
    assert await team.asker.reasons() == await team.worker.reasons() == []
    assert [(item["what"], item["who"]) for item in (await team.lead.waiting())["waiting"]] == [
        ("loop", "asker, worker")
    ]
    await team.lead.post(kind="note", body="Carry on")
    assert (await team.lead.waiting())["waiting"] == []


@pytest.mark.parametrize("quotas", [replace(Quotas.out_of_reach(), turn_cap=4)])
async def test_a_loop_that_spans_circles_lands_in_the_humans_queue(team):
    await team.lead.create_circle(name="yard")
    for name in ("asker", "worker"):
        await team.lead.assign_role(circle="yard", identity=name)
    for number in range(2):
        await team.asker.post(circle="shop", kind="note", body=f"Ping {number}", to="worker")
        await team.worker.post(circle="yard", kind="note", body=f"Pong {number}", to="asker")

    async def flagged():
        return {item["circle"] for item in (await team.lead.waiting())["waiting"]} == {"shop", "yard"}

    await eventually(flagged)
    with refused("loop"):
        await team.asker.post(circle="shop", kind="note", body="Ping again", to="worker")


async def test_the_loop_watch_goes_on_after_an_entry_that_it_could_not_follow(room, team):
    tenant = await room.sql.fetchval("SELECT id::text FROM tenants")
    post = {"kind": "post.note", "circle": team.circle, "seq": 1, "at": room.clock(), "data": {"to": []}}
    human = await room.sql.fetchval("SELECT id::text FROM identities WHERE kind = 'human'")
    entries = [post | {"actor": actor} for actor in ("an id that the database rejects", human)]
    await room.bus.publish(subjects.events(tenant, team.circle), dumps(entries))
    await eventually(lambda: room.sql.fetchval("SELECT count(*) FROM meters WHERE scope = $1", tenant))


async def test_the_timers_sum_refusals_up(room, team):
    assert await outcomes(team.worker.claim_task(task="0" * 8) for _ in range(5)) == {"not_found": 5}
    room.clock.advance(seconds=61)
    await room.host.timers.tick()
    first, summary = (await team.lead.read(limit=2))["entries"]
    assert (first["kind"], first["op"], summary["codes"]) == ("action.refused", "claim_task", {"not_found": 4})
