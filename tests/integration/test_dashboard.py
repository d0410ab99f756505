"""The dashboard below the browser: sessions, origins and the websocket."""

import json

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from dashboard import live
from dashboard.pages import PAGES
from tests.room import browser_of, refused


def live_page(room, who, query=""):
    return connect(f"ws{room.url[4:]}/live{query}", additional_headers=who.headers, proxy=None)


async def test_every_page_shows_for_those_who_may_see_it_and_allows_no_inline_script(room, team):
    task = await team.submitted()
    guest, stranger = await room.human("guest", role="guest"), await room.tenant("next-door")
    await team.worker.put_artifact(name="plan.md", content="One")
    common = [path for path in PAGES if "{touch}" not in path]  # that page needs a passkey, and is tested with one
    for path in (path.replace(":path", "").format(circle="shop", task=task, name="plan.md") for path in common):
        pages = [await room.http.get(path, headers=who.headers) for who in (team.lead, guest, stranger)]
        expected = [200, 403 if path == "/audit" else 200, 404 if "shop" in path else 200]
        assert [page.status_code for page in pages] == expected, path
        assert "script-src 'self';" in pages[0].headers["content-security-policy"]
        assert "worker" not in pages[2].text
        assert (await room.http.get(path)).status_code == 401


async def test_a_link_works_once_and_for_five_minutes(room):
    browser, late = await browser_of(room, room.lead), (await room.lead.make_link())["code"]
    assert {"httponly", "samesite=lax"} <= set(browser.set_cookie.lower().split("; "))
    room.clock.advance(minutes=6)
    for code in (browser.token, late):
        assert (await room.http.post("/session", headers={"Authorization": f"Bearer {code}"})).status_code == 403


@pytest.mark.parametrize("origin", [{"Origin": "http://elsewhere.example"}, {}], ids=["foreign", "none"])
async def test_writes_and_the_websocket_need_the_pages_own_origin(room, origin):
    browser = await browser_of(room, room.lead)
    browser.headers = {"Cookie": browser.headers["Cookie"]} | origin
    with refused("forbidden"):
        await browser.create_circle(name="theirs")
    with pytest.raises(InvalidStatus, match="403"):
        await live_page(room, browser)


async def test_the_cookie_that_other_ports_of_the_host_get_shows_pages_and_decides_nothing(room, team):
    browser, task = await browser_of(room, team.lead), await team.proposed()
    browser.headers = browser.cookie
    assert (await room.http.get("/", headers=browser.cookie)).status_code == 200
    async with live_page(room, browser):
        with refused("forbidden", "only shows pages"):
            await browser.approve_task(task=task["task"], spec_hash=task["spec_hash"])
    as_token = {"Authorization": f"Bearer {browser.cookie['Cookie'].partition('=')[2]}"}
    assert (await room.http.post("/api/status", headers=as_token)).status_code == 401


async def test_a_browser_can_approve_but_never_gets_round_the_terminal_ok(room, team):
    browser, task = await browser_of(room, team.lead), await team.proposed()
    which = {"task": task["task"], "spec_hash": task["spec_hash"]}
    await browser.approve_task(**which)
    for call in (
        browser.ok_task(**which),
        browser.set_circle(terminal_ok=False),
        browser.make_link(),
        browser.rotate_token(identity="lead"),
        browser.create_identity(name="twin", kind="human"),
        browser.create_tenant(name="twin", admin="twin"),
    ):
        with refused("forbidden", "browser cannot"):
            await call


async def test_a_session_ends_by_signing_out_or_with_the_token_that_made_it(room):
    one, other = await browser_of(room, room.lead), await browser_of(room, room.lead)
    await room.http.delete("/session", headers=one.headers)
    with refused("forbidden"):
        await one.status()
    [token] = [each for each in (await other.list_identities())["identities"][0]["tokens"] if not each["browser"]]
    async with live_page(room, other) as page:
        await page.recv()
        await room.lead.revoke_token(identity="lead", token_id=token["id"])
        await page.send("next")
        with pytest.raises(ConnectionClosed):  # noqa: PT012
            async for _ in page:
                await page.send("next")


async def test_a_slow_page_is_dropped_and_delays_nobody_and_strangers_hear_nothing(room, team, monkeypatch):
    stranger = await room.tenant("next-door")
    async with live_page(room, team.lead) as quick, live_page(room, stranger) as foreign:
        await quick.recv()
        await foreign.recv()
        monkeypatch.setattr(live, "ANSWER_S", 0.2)
        async with live_page(room, team.lead) as slow:
            await slow.recv()
            monkeypatch.undo()
            for number in range(5):
                seq = (await team.asker.post(kind="note", body=f"{number}"))["seq"]
                heads = {}
                while heads != {team.circle: seq}:
                    await quick.send("next")
                    heads = json.loads(await quick.recv())["heads"]
            await slow.wait_closed()
        await stranger.create_identity(name="theirs")
        await foreign.send("next")
        assert json.loads(await foreign.recv())["heads"] == {}
    async with live_page(room, team.lead) as again:
        assert json.loads(await again.recv())["changes"] == ["other"]


async def test_the_log_says_which_entry_does_not_verify(room, team):
    seq, room.tampered = (await team.asker.post(kind="note", body="As it was"))["seq"], True
    await room.sql.execute("""UPDATE contents SET words = '{"body":"Forged"}' WHERE seq = $1""", seq)
    assert f"Seq {seq} does not verify" in (await room.http.get("/c/shop/log", headers=team.lead.headers)).text
