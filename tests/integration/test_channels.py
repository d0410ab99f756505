"""Being told while away: what is sent when, through which channel, and what a channel that fails does."""

import json
import subprocess
from datetime import datetime

import asyncpg
import pytest
from websockets.asyncio.client import connect

from actors.jobs.notifier.news import mark
from actors.store.migrate import migrate, migrate_to
from bus import limits
from tests.channels import Subscription, receiving
from tests.deploy.rig import free_port, listens, tool
from tests.dialogs import Laptop, shown
from tests.room import browser_of, fresh_database, refused
from tests.waiting import eventually

LINK = "https://room.example"


@pytest.fixture
async def hook(team):
    async with receiving() as receiver:
        await team.lead.set_webhook(url=receiver.url, link=LINK)
        yield receiver


async def after(room, seconds, who="lead"):
    """Time passes, and the notifier looks. Returns the ids of the channels to which a call began."""
    calls = "SELECT left(id::text, 8), called_at FROM channels"
    before = dict(await room.sql.fetch(calls))
    await room.host.notifier.call_roll()
    room.clock.advance(seconds=seconds)
    await room.host.notifier.look(await room.sql.fetchval("SELECT id::text FROM identities WHERE name = $1", who))
    return [id_ for id_, at in await room.sql.fetch(calls) if at != before.get(id_)]


async def settled(human, format_="json"):
    async def answered():
        [found] = [each for each in (await human.list_channels())["channels"] if each["format"] == format_]
        return found["outcome"] not in (None, "not answered yet") and found

    return await eventually(answered)


async def subscribed(room, human, service):
    browser, subscription = await browser_of(room, human), Subscription()
    await browser.set_push(url=service.url, link=LINK, **subscription.keys)
    return browser, subscription


async def test_what_blocks_is_sent_in_seconds_and_the_rest_is_gathered_and_nothing_twice(room, team, hook):
    task, decided = await team.proposed(title="Zugzwang"), await team.proposed()
    assert not await after(room, 30)
    await team.lead.approve_task(task=decided["task"], spec_hash=decided["spec_hash"], ok=True)
    await after(room, 31)
    first, card = await hook.json(1), f"item-approval-shop-{task['task']}"
    assert (first["waiting"], first["counts"], first["link"]) == (1, {"approval": 1}, LINK)
    assert first["text"] == (
        f"Agent Room: 1 waiting for you. {LINK}\n`asker` needs an approval in `shop`: {LINK}/?open={card}#{card}"
    )
    await settled(team.lead)

    await team.asker.post(kind="ask", body="Zugzwang?")
    await after(room, 3)
    second = await hook.json(2)
    assert ([item["who"] for item in second["items"]], second["oldest_since"]) == (["asker"], first["oldest_since"])
    assert (await settled(team.lead))["outcome"] == "delivered"
    await team.lead.set_circle(circle="shop", name="store")
    await room.restart_host()
    assert not await after(room, 3)
    assert "Zugzwang" not in str(hook.calls)
    assert "hush" not in str([await team.lead.account(), await team.lead.list_channels(), await team.lead.list_audit()])


async def test_nothing_is_sent_while_she_looks_and_every_page_that_she_left_afterwards(room, team, hook, monkeypatch):
    monkeypatch.setattr(limits, "LOOKING_S", 200)
    await room.host.notifier.call_roll()
    [watched] = room.host.notifier._watched.values()
    async with connect(f"ws{room.url[4:]}/live", additional_headers=team.lead.headers, proxy=None) as page:
        await page.send("looking")
        await eventually(lambda: watched.looking_until_s > room.clock.steady())
    answered = await team.asker.post(kind="ask", body="One?")
    for number in range(3):
        await team.other.post(kind="ask", body=f"And {number}?")
    monkeypatch.setattr(limits, "PAGE_ITEMS", 2)
    assert not await after(room, 90)
    await team.lead.post(kind="answer", reply_to=answered["seq"], body="Yes")
    room.clock.advance(seconds=110)
    assert [item["who"] for item in (await hook.json(1))["items"]] == ["other"] * 3


async def test_a_push_is_encrypted_and_signed_and_ends_with_its_session_or_its_subscription(room, team):
    laptop, key = await Laptop.of(room, team.lead), (await team.lead.list_channels())["push_key"]
    await room.restart_host()
    async with receiving() as service, receiving() as gone, receiving() as signed_out:
        _, subscription = await subscribed(room, team.lead, service)
        await subscribed(room, team.lead, gone)
        await room.http.delete("/session", headers=(await subscribed(room, team.lead, signed_out))[0].headers)
        gone.status = 410
        async with laptop.dialog(team.worker, shown("Zugzwang")) as dialog:
            await after(room, 3)
            call, card = await service.call(1), f"item-prompt-{dialog.id}"
        assert subscription.read(call, service, key) == {
            "title": "Agent Room: 1 waiting for you",
            "body": "worker waits at a prompt on laptop",
            "path": f"/?open={card}#{card}",
            "waiting": 1,
        }
        assert call.headers["urgency"] == "high"

        async def one_is_left():
            return await room.sql.fetchval("SELECT count(*) = 1 FROM channels")

        await eventually(one_is_left)
    assert (len(gone.calls), signed_out.calls) == (1, [])


async def test_a_desk_that_signs_in_again_and_again_keeps_its_push_and_signs_no_phone_out(room, team, monkeypatch):
    monkeypatch.setattr(limits, "BROWSERS", 2)
    async with receiving() as phones, receiving() as desks:
        await subscribed(room, team.lead, phones)
        cookie = (await subscribed(room, team.lead, desks))[0].headers["Cookie"]
    for _ in range(3):
        link = {"Authorization": f"Bearer {(await team.lead.make_link())['code']}", "Cookie": cookie}
        cookie = (await room.http.post("/session", headers=link)).headers["set-cookie"].partition(";")[0]
    assert len((await team.lead.list_channels())["channels"]) == 2


async def test_a_browser_is_told_once_that_its_push_is_about_to_end(room, team):
    key = (await team.lead.list_channels())["push_key"]
    async with receiving() as service:
        _, subscription = await subscribed(room, team.lead, service)
        assert not await after(room, limits.BROWSER_S - 25 * 3600)
        await after(room, 2 * 3600)
        push = subscription.read(await service.call(1), service, key)
        assert (push["title"], push["path"], push["waiting"]) == ("Agent Room: sign in again", "/signin", None)
        await settled(team.lead, "push")
        assert not await after(room, 3600)


async def test_a_failing_channel_backs_off_is_shown_and_delays_no_other(room, team, monkeypatch):
    monkeypatch.setattr(limits, "CALL_S", 60)
    monkeypatch.setattr(limits, "FIRST_RETRY_S", 50)
    async with receiving(hangs=True) as hook, receiving() as service:
        await team.lead.set_webhook(url=hook.url, link=LINK)
        await subscribed(room, team.lead, service)
        for number, agent in enumerate((team.asker, team.other), 1):
            await agent.post(kind="ask", body="May I?")
            await after(room, 3)
            await service.call(number)
            await settled(team.lead, "push")
        assert len(hook.calls) == 1  # which still hangs

        hook.status, waits_s = 500, []
        hook.answers.set()
        for asked in ("0", "500", "0"):
            state, hook.headers = await settled(team.lead), {"Retry-After": asked}
            waits_s.append((datetime.fromisoformat(state["retry_at"]) - room.clock()).total_seconds())
            assert not await after(room, waits_s[-1] / 4)
            assert await after(room, waits_s[-1]) == [state["id"]]
        assert 0 < waits_s[0] <= 50 < waits_s[1] <= 100 < 400 < waits_s[2] <= 500
        assert (await settled(team.lead))["failures"] == 4
        page = (await room.http.get("/account", headers=team.lead.headers)).text
        assert ("HTTP 500" in page, "4 failures in a row" in page, "hush" in page) == (True, True, False)

        hook.status = 200
        await after(room, 400)
        assert ((await settled(team.lead))["failures"], (await hook.json(5))["new"], len(service.calls)) == (0, 2, 2)


async def test_only_the_owners_channels_may_have_a_private_address_and_a_tenant_goes_with_them(room):
    other = await room.tenant("next-door")
    async with receiving() as hook:
        with refused("forbidden", "private address"):
            await other.set_webhook(url=hook.url, link=LINK)
        with refused("forbidden", "private address"):
            await subscribed(room, other, hook)
        # As for names whose addresses have become private ones since.
        await room.sql.execute(
            "INSERT INTO channels (identity, browser, url, link, keys, format)"
            " SELECT identity, CASE WHEN parent IS NOT NULL THEN t.id END, $1, $1, $2,"
            "   CASE WHEN parent IS NULL THEN 'json' ELSE 'push' END"
            " FROM tokens t JOIN identities i ON i.id = identity WHERE NOT owner",
            *(hook.url, json.dumps(Subscription().keys)),
        )
        webhook, push = (await other.list_channels())["channels"]
        for channel in (webhook, push):
            assert "private address" in (await other.send_test(channel=channel["id"]))["outcome"]
        with refused("not_found"):
            await room.lead.send_test(channel=push["id"])
    assert hook.calls == []
    await room.sql.execute("SELECT remove_tenant(id) FROM tenants WHERE name = 'next-door'")
    assert not await room.sql.fetch("SELECT FROM channels")


async def test_a_webhook_of_an_earlier_version_keeps_its_format_and_what_it_was_told(servers):
    async with fresh_database(servers) as url:
        sql = await asyncpg.connect(url)
        await migrate_to(sql, 18)
        await sql.execute(
            "WITH t AS (INSERT INTO tenants (name) VALUES ('t') RETURNING id),"
            " i AS (INSERT INTO identities (tenant, name, kind) SELECT id, 'mara', 'human' FROM t RETURNING id)"
            " INSERT INTO webhooks SELECT id, 'https://ntfy.example/x', 'link', ARRAY['shop 4 ask 2026'] FROM i"
        )
        await migrate(url)
        kept = await sql.fetchrow("SELECT url, format, told FROM channels")
        await sql.close()
    assert tuple(kept) == ("https://ntfy.example/x", "json", [mark({"seq": 4, "what": "ask", "since": "2026"})])


@pytest.fixture
def ntfy(tmp_path):
    (config := tmp_path / "server.yml").write_text(f"listen-http: 127.0.0.1:{(port := free_port())}")
    with subprocess.Popen([tool("ntfy"), "serve", "--config", config], stderr=subprocess.DEVNULL) as server:
        yield port
        server.kill()


async def test_a_test_and_a_message_arrive_through_the_real_ntfy(room, team, ntfy):
    await eventually(lambda: listens(ntfy))
    await team.lead.set_webhook(url=(topic := f"http://127.0.0.1:{ntfy}/room"), link=LINK, format="ntfy")
    assert await team.lead.send_test() == {"delivered": True, "outcome": "delivered"}
    seq = (await team.asker.post(kind="ask", body="Zugzwang?"))["seq"]
    await after(room, 3)
    await settled(team.lead, "ntfy")
    test, ask = map(json.loads, (await room.http.get(f"{topic}/json?poll=1")).text.splitlines())
    assert (test["title"], test["message"]) == ("Agent Room: this is a test", "This channel works.")
    assert (ask["title"], ask["message"], ask["priority"]) == ("Agent Room: 1 waiting for you", "asker asks in shop", 4)
    assert ask["click"] == f"{LINK}/?open=item-ask-shop-{seq}#item-ask-shop-{seq}"
