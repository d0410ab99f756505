"""Kill switches, and the end of tokens."""

import asyncio
import json

import pytest
from websockets.asyncio.client import connect

from actors.directory.issuing import mint
from bus import limits
from bus.access import tokens
from bus.refusals import Refusal
from bus.transport import subjects
from tests.room import Agent, refused
from tests.waiting import eventually

TARGETS = {"token": "worker", "identity": "worker", "circle": "shop", "tenant": None, "server": None}


async def bodies(team):
    return [entry["body"] for entry in (await team.lead.read(kind="note", limit=200))["entries"]]


async def audited(human, **wanted):
    async def found():
        return [row for row in (await human.list_audit())["audit"] if wanted.items() <= row.items()]

    return await eventually(found)


@pytest.mark.parametrize("level", TARGETS)
async def test_a_stop_holds_its_agents_and_no_human_until_it_is_resumed(room, team, level):
    neighbour = await room.tenant("next-door")
    await neighbour.create_circle(name="shop")
    stranger = await room.agent("stranger", by=neighbour)
    await team.lead.stop(level=level, name=TARGETS[level], reason="Look first")
    for call in (team.worker.post(kind="note", body="Hello"), team.worker.read(), team.worker.inbox()):
        with refused("stopped", level):
            await call
    await team.lead.post(kind="note", body="Humans go on")
    for agent, covered in ((team.other, level not in ("token", "identity")), (stranger, level == "server")):
        assert (await room.http.get("/standing", headers=agent.headers)).json()["stopped"] is covered
    assert [switch["reason"] for switch in (await team.lead.list_switches())["switches"]] == ["Look first"]
    await audited(team.lead, identity="worker", action="post", code="stopped")
    await team.lead.resume(level=level, name=TARGETS[level])
    await team.worker.post(kind="note", body="Back")
    assert await bodies(team) == ["Humans go on", "Back"]


async def test_queued_commands_never_commit_even_after_a_quick_resume(room, team):
    async with room.sql.transaction():
        await room.sql.execute("SELECT FROM circles FOR NO KEY UPDATE")  # the actor now waits, and commands queue
        queued = asyncio.gather(*(team.worker.post(kind="note", body=f"{n}") for n in range(8)), return_exceptions=True)
        await eventually(lambda: room.queued_commands(8))
        await team.lead.stop(level="identity", name="worker", reason="Now")
        await team.lead.resume(level="identity", name="worker")
    assert {refusal.code for refusal in await queued} == {"stopped"}
    assert await bodies(team) == []


async def test_a_stop_ends_an_open_wait_and_outlasts_a_restart(room, team):
    waiting = asyncio.create_task(team.worker.inbox(wait_s=50))

    async def listening():
        return any(member["listening"] for member in (await team.lead.members())["members"])

    await eventually(listening)
    await team.lead.stop(level="identity", name="worker", reason="Now")
    with refused("stopped"):
        await waiting
    await room.restart_host()
    with refused("stopped"):
        await team.worker.post(kind="note", body="Hello")


async def test_a_stopped_waker_gets_no_pointer_and_catches_up_at_resume(room, team):
    async with connect(f"ws{room.url[4:]}/inbox", additional_headers=team.worker.headers, proxy=None) as waker:
        await waker.recv()
        await team.lead.stop(level="circle", name="shop", reason="Now")
        seq = (await team.lead.post(kind="note", body="For later", to="worker"))["seq"]
        assert json.loads(await waker.recv())["pointers"] == []
        await team.lead.resume(level="circle", name="shop")
        assert [pointer["seq"] for pointer in json.loads(await waker.recv())["pointers"]] == [seq]


async def test_the_switch_answers_while_writers_and_an_export_keep_the_room_busy(room, team):
    written = []

    async def write():
        with refused("stopped"):
            while True:
                written.append(await team.worker.post(kind="note", body=f"{len(written)} {'x' * 3_000}"))

    async def export():
        while not writers.done():
            await team.lead.export_page()

    writers = asyncio.gather(*(write() for _ in range(50)))
    exporting = asyncio.create_task(export())
    await eventually(lambda: len(written) > 200)
    await team.lead.stop(level="tenant", reason="Now")
    head = (await team.lead.read(limit=1))["head"]
    await asyncio.gather(writers, exporting)
    assert (await team.lead.read(limit=1))["head"] == head


async def test_a_stop_can_release_claims(team):
    task = await team.claimed()
    assert (await team.lead.stop(level="identity", name="worker", reason="Gone", release_claims=True))["released"] == 1
    assert (await team.lead.get_task(task=task))["state"] == "approved"


async def test_a_stop_waits_for_a_slow_circle_once_for_both_its_message_and_its_claims(room, team):
    await team.claimed()
    sent = set()

    async def note(message):
        sent.add(json.loads(message.data)["op"])

    async with room.bus.subscription(subjects.command(team.circle), note), room.sql.transaction():
        await room.sql.execute("SELECT FROM circles FOR NO KEY UPDATE")
        stop = team.lead.stop(level="identity", name="worker", reason="Gone", message="Wait", release_claims=True)
        stopping = asyncio.create_task(stop)
        await eventually(lambda: sent >= {"tell_stopped", "release_claims"})
    stopped = await stopping
    assert (stopped["message_kept_for"], stopped["released"]) == (1, 1)


async def test_only_those_in_charge_can_stop(room, team):
    guest, moderator = await room.human("guest", role="contributor"), await room.human("moderator")
    for human, level in ((guest, "identity"), (guest, "circle"), (moderator, "tenant"), (moderator, "server")):
        with refused("forbidden"):
            await human.stop(level=level, name=TARGETS[level], reason="Because")
    with refused("not_found"):
        await (await room.tenant("next-door")).stop(level="identity", name="worker", reason="Because")
    with refused("invalid", "agents only"):
        await team.lead.stop(level="identity", name="guest", reason="Because")
    await moderator.stop(level="identity", name="worker", reason="Because")


async def test_an_old_token_works_for_its_grace_period_only(room, team):
    new = Agent(room.http, "worker", (await team.lead.rotate_token(identity="worker", grace_s=600))["token"])
    assert (await team.worker.status())["name"] == (await new.status())["name"]
    room.clock.advance(seconds=601)
    with refused("forbidden", "ended"):
        await team.worker.post(kind="note", body="Late")
    await new.post(kind="note", body="In time")


@pytest.mark.parametrize(("op", "arguments"), [("revoke_token", {}), ("rotate_token", {"grace_s": 0})])
async def test_a_token_can_end_at_once(team, op, arguments):
    await team.worker.status()
    await team.lead.call(op, {"identity": "worker", **arguments})
    for call in (team.worker.post(kind="note", body="Late"), team.worker.read()):
        with refused("forbidden", "ended"):
            await call
    await audited(team.lead, identity="lead", action=op, target="worker")


async def test_bad_tokens_are_throttled_before_the_database_and_shut_nobody_out(room, team):
    await team.worker.status()
    look_ups = set()

    async def note(message):
        look_ups.add(message.data)

    strangers = [Agent(room.http, "nobody", mint(tokens.Prefix.AGENT)) for _ in range(200)]
    async with room.bus.subscription(subjects.service("directory"), note):
        await room.bus.nats.flush()
        refusals = await asyncio.gather(*(each.status() for each in strangers), return_exceptions=True)
    assert {(type(each), each.code) for each in refusals} == {(Refusal, "forbidden"), (Refusal, "rate_limited")}
    assert 0 < len(look_ups) < limits.BAD_TOKENS_PER_ADDRESS + limits.CONCURRENT_SIGN_INS
    await team.worker.post(kind="note", body="Still here")
    await audited(team.lead, action="sign_in", code="forbidden")
