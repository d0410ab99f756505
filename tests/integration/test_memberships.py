"""Who is seated in a found room, and who stays there."""

import json

import pytest
from websockets.asyncio.client import connect

from tests.integration.test_rooms import BRANCH, REPO, TICKET, circles, join

SECRET = "amqp://app:hunter22@mq"


@pytest.fixture
async def pair(room):
    await room.lead.set_tenant(found_rooms="tenant")
    agents = [await room.agent(name, circle=None) for name in ("ada", "bob")]
    for agent in agents:
        await join(agent)
    return agents


async def members(room, circle=TICKET):
    return {each["name"]: each["roles"] for each in (await room.lead.members(circle=circle))["members"]}


async def leave(agent):
    return await agent.join(repo=REPO, branch=BRANCH, leave=True)


async def a_minute_passes(room):
    room.clock.advance(minutes=1)
    await room.host.timers.tick()


async def test_a_revoked_admin_is_seated_neither_again_nor_in_a_new_room(room, pair):
    ada, _ = pair
    await room.human("nina", circle=None, admin=True)
    await join(ada)
    assert (await members(room))["nina"] == ["lead-link"]
    await room.lead.revoke_token(identity="nina")
    await room.lead.unassign_role(circle=TICKET, identity="nina")
    await join(ada), await join(ada, branch="eng-7")
    for circle in (TICKET, "shop-eng-7"):
        asked = await ada.post(circle=circle, kind="ask", body="May I?", to="human")
        assert [each["name"] for each in asked["recipients"]] == ["lead"]


async def test_an_admin_whose_role_was_taken_gets_it_back_only_from_a_human(room, pair):
    ada, _ = pair
    nina = await room.human("nina", circle=None, admin=True)
    await join(ada)
    await room.lead.unassign_role(circle=TICKET, identity="nina")
    await room.restart_host()
    await join(ada), await join(nina)
    assert await circles(nina) == {"repo-shop": ["lead-link"], TICKET: ["guest"]}
    await room.lead.assign_role(circle=TICKET, identity="nina", role="lead-link")
    await join(ada)
    assert "lead-link" in (await members(room))["nina"]


async def test_a_handoff_outlasts_a_change_of_branch(room, pair):
    ada, bob = pair
    await ada.post(circle=TICKET, kind="handoff", body="Yours now", to="bob")
    assert (await leave(bob))["stayed"] == [TICKET]
    await a_minute_passes(room)
    await join(bob)
    [pointer] = (await bob.inbox())["pointers"]
    await bob.dismiss(ids=[pointer["id"]])
    await a_minute_passes(room)
    assert TICKET in await circles(bob)


async def test_an_asker_who_left_is_woken_by_the_answer_and_goes_once_it_is_read(room, pair):
    ada, bob = pair
    ask = (await bob.post(circle=TICKET, kind="ask", body="Which cart?", to="ada"))["seq"]
    await leave(bob)
    await a_minute_passes(room)
    async with connect(f"ws{room.url[4:]}/inbox", additional_headers=bob.headers, proxy=None) as waker:
        await waker.recv()
        answered = await ada.post(circle=TICKET, kind="answer", body="The new one", reply_to=ask)
        assert answered["recipients"] == [{"name": "bob", "listening": True}]
        [pointer] = json.loads(await waker.recv())["pointers"]
    await a_minute_passes(room)
    assert (await bob.get_message(circle=TICKET, seq=pointer["seq"]))["body"] == "The new one"
    await bob.dismiss(ids=[pointer["id"]])
    await a_minute_passes(room)
    assert list(await circles(bob)) == ["repo-shop"]


@pytest.mark.parametrize(
    ("post", "staying"),
    [
        ({"kind": "handoff", "body": "Yours now", "to": "bob"}, {"bob"}),
        ({"kind": "ask", "body": "May I?", "to": "human"}, {"ada"}),
        ({"kind": "ask", "body": SECRET, "to": "bob"}, {"ada"}),
    ],
    ids=["a pointer", "an ask", "an ask in quarantine"],
)
async def test_only_members_with_nothing_open_lapse_and_the_others_cost_no_commit(room, pair, post, staying):
    await pair[0].post(circle=TICKET, **post)
    room.clock.advance(hours=25)
    await room.host.timers.tick()
    assert set(await members(room)) == {"lead", *staying}
    commits = await room.sql.fetchval("SELECT sum(commits) FROM circles")
    await a_minute_passes(room)
    assert await room.sql.fetchval("SELECT sum(commits) FROM circles") == commits


async def test_changing_who_may_join_ends_a_membership_whatever_is_open(room, pair):
    ada, bob = pair
    await ada.post(circle=TICKET, kind="ask", body="Which cart?", to="bob")
    await leave(bob)
    await room.lead.set_tenant(found_rooms="off")
    await leave(ada)
    await room.host.timers.tick()
    assert set(await members(room)) == {"lead"}


async def test_after_a_jump_of_the_clock_memberships_last_another_day(room, pair):
    ada, _ = pair
    room.clock.step(days=8)
    await a_minute_passes(room)
    assert set(await members(room)) == {"lead", "ada", "bob"}
    room.clock.advance(hours=2)
    await join(ada)
    room.clock.advance(hours=23)
    await room.host.timers.tick()
    assert set(await members(room)) == {"lead", "ada"}
