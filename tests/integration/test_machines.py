"""Invites and pings."""

import asyncio
from contextlib import aclosing

import pytest

from bus import limits
from ops.client.wake.bus_feed import over_bus
from ops.client.wake.feeds import over_websocket
from tests.room import Agent, refused
from tests.waiting import eventually


async def join(room, invite):
    return await room.http.post("/join", headers={"Authorization": f"Bearer {invite}"})


async def test_an_invite_gives_its_tokens_once_however_many_try(room, team):
    invited = await team.lead.invite_machine(machine="laptop", identities="worker, fresh")
    assert invited["made"] == ["fresh"]
    answers = await asyncio.gather(*(join(room, invited["invite"]) for _ in range(5)))
    assert sorted(answer.status_code for answer in answers) == [200, 403, 403, 403, 403]
    [issued] = [answer.json()["tokens"] for answer in answers if answer.is_success]
    assert [(await Agent(room.http, name, token).status())["name"] for name, token in issued.items()] == list(issued)
    [machine] = (await team.lead.list_machines())["machines"]
    assert (machine["name"], machine["identities"]) == ("laptop", ["fresh", "worker"])


async def test_an_invite_runs_out_and_is_no_token(room, team):
    invite = (await team.lead.invite_machine(machine="laptop", identities="worker"))["invite"]
    assert (await room.http.get("/inbox", headers={"Authorization": f"Bearer {invite}"})).status_code == 401
    assert (await join(room, team.worker.token)).status_code == 403
    room.clock.advance(seconds=limits.INVITE_S)
    assert (await join(room, invite)).status_code == 403


async def test_an_invite_cannot_lift_a_ceiling_or_carry_a_human(room, team):
    await room.agent("reader", ceiling="read")
    invite = (await team.lead.invite_machine(machine="laptop", identities="reader"))["invite"]
    reader = Agent(room.http, "reader", (await join(room, invite)).json()["tokens"]["reader"])
    assert (await reader.status())["circles"][0]["rights"] == ["read"]
    with refused("invalid"):
        await team.lead.invite_machine(machine="laptop", identities="lead")
    with refused("forbidden"):
        await (await room.human("plain")).invite_machine(machine="laptop", identities="worker")


def verdicts(answer):
    return {check["check"]: check["ok"] for check in answer["checks"]}


@pytest.mark.parametrize("transport", ["websocket", "bus"])
async def test_a_waker_answers_a_ping_and_is_not_woken(room, team, transport):
    assert verdicts(await team.lead.ping(identity="worker")) == {"token": True, "circle": True, "waker": False}
    token, head, pointers = team.worker.token, (await team.lead.read())["head"], []

    async def listen():
        feed = over_bus(room.url, token, room.nats_url) if transport == "bus" else over_websocket(room.url, token)
        async with aclosing(feed):
            async for notice in feed:
                pointers.append(notice["pointers"])

    listening = asyncio.create_task(listen())
    await eventually(lambda: pointers)
    assert (await team.lead.ping(identity="worker"))["ok"]
    assert (await room.http.post("/ping", headers=team.worker.headers)).json()["ok"]
    listening.cancel()
    await asyncio.wait([listening])
    assert not any(pointers)
    assert (await team.lead.read())["head"] == head


async def test_each_leg_of_a_ping_has_its_own_verdict(room, team):
    await team.lead.invite_machine(machine="laptop", identities="unjoined")
    await team.lead.assign_role(identity="unjoined")
    await room.agent("homeless", circle=None)
    assert verdicts(await team.lead.ping(identity="unjoined")) == {"token": False, "circle": True, "waker": False}
    assert verdicts(await team.lead.ping(identity="homeless")) == {"token": True, "circle": False, "waker": False}
    for stranger in (await room.tenant("rival"), await room.human("elsewhere", circle=None)):
        with refused("not_found"):
            await stranger.ping(identity="worker")
