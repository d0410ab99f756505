"""An agent in several circles rarely has to name one, and never lands in the wrong one."""

import pytest

from tests.room import refused

pytestmark = pytest.mark.anyio


@pytest.fixture
async def on_ticket(team):
    await team.lead.set_tenant(found_rooms="tenant")
    for agent in (team.asker, team.worker):
        await agent.join(repo="acme/shop", branch="eng-7")
    return team


async def test_a_call_goes_to_the_present_ticket_and_a_reservation_to_its_repo(on_ticket):
    worker = on_ticket.worker
    assert (await worker.post(kind="note", body="Hi"))["circle"] == (await worker.read())["circle"] == "shop-eng-7"
    await worker.reserve(paths="src/**")
    assert (await worker.status())["reservations"][0]["circle"] == "repo-shop"
    for branch in ("main", "eng-8"):
        await worker.join(repo="acme/shop", branch=branch)
        with refused("invalid", "Say which circle"):
            await worker.post(kind="note", body="Where?")
    await worker.join(repo="acme/shop", branch="eng-7", leave=True)
    assert (await worker.members())["circle"] == "shop-eng-8"


async def test_a_reply_goes_to_the_post_that_points_at_the_agent_and_so_does_its_retry(on_ticket):
    asker, worker = on_ticket.asker, on_ticket.worker
    seq = (await asker.post(circle="shop", kind="ask", body="Port?", to="worker"))["seq"]
    assert list((await worker.inbox())["circles"].values()) == ["shop"]
    assert (await worker.get_message(seq=seq))["body"] == "Port?"
    first = await worker.post(kind="answer", reply_to=seq, body="8080", key="once")
    assert (await asker.post(kind="note", body="The same seq, elsewhere", to="worker"))["seq"] == seq
    assert await worker.post(kind="answer", reply_to=seq, body="8080", key="once") == first
    assert first["circle"] == "shop"
    await asker.post(kind="note", body="And that of the answer")
    with refused("invalid", "Say which circle"):
        await asker.get_message(seq=first["seq"])


async def test_the_status_says_rights_and_quotas_once_and_marks_the_ticket(on_ticket):
    circles = (await on_ticket.worker.status())["circles"]
    assert [(each["name"], *sorted(each.keys() & {"rights", "quota_left", "present"})) for each in circles] == [
        ("shop", "quota_left", "rights"),
        ("repo-shop", "quota_left"),
        ("shop-eng-7", "present"),
    ]


async def test_an_ack_needs_no_body_and_a_second_claim_is_told_of_the_first(team):
    ask = (await team.asker.post(kind="ask", body="Who fixes the cart?", to=["worker", "other"]))["seq"]
    first = await team.worker.post(kind="claim", body="I am fixing the cart's rounding", reply_to=ask)
    assert "claimed" not in first
    for same in ({"body": "Mine", "reply_to": ask}, {"body": "Fixing the cart's rounding now"}):
        assert (await team.other.post(kind="claim", **same))["claimed"] == [{"seq": first["seq"], "author": "worker"}]
    assert "claimed" not in await team.other.post(kind="claim", body="Upgrading PostgreSQL")
    ack = await team.asker.post(kind="ack", reply_to=first["seq"])
    assert (await team.lead.read_chain(after=ack["seq"] - 1))["entries"][0]["says"] == "acknowledged"


@pytest.mark.parametrize("folder", ["/srv/git/shop.git", "/acme/shop", "../acme/shop", "~/acme/shop", "file:///a/b"])
async def test_a_folder_has_no_rooms(on_ticket, folder):
    with refused("invalid", "A folder has no rooms"):
        await on_ticket.worker.join(repo=folder)
