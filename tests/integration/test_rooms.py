import asyncio

import pytest

from actors.services.rooms import RoomSettings
from bus.refusals import Refusal
from tests.github_mock import mock_github
from tests.room import Agent, refused

REPO, BRANCH, TICKET = "127.0.0.1/acme/shop", "feature/eng-612-fix", "shop-eng-612"
READER, SERVER = "reader-token", "server-token"


@pytest.fixture
async def pair(room):
    await room.lead.set_tenant(found_rooms="tenant")
    return [await room.agent(name, circle=None) for name in ("ada", "bob")]


@pytest.fixture
async def github(room, pair):
    with mock_github() as mock:
        mock.add_repo("acme/shop", readers=[READER, SERVER])
        room.rooms = RoomSettings(mock.url, SERVER, {"store": [REPO, "127.0.0.1/acme/api"]})
        await room.restart_host()
        await room.lead.set_tenant(found_rooms="github")
        yield mock


async def join(someone, token=READER, **arguments):
    path = "/rooms" if isinstance(someone, Agent) else "/api/join"
    body, headers = {"repo": REPO, "branch": BRANCH} | arguments, someone.headers | {"X-GitHub-Token": token}
    if not (response := await someone.http.post(path, json=body, headers=headers)).is_success:
        raise Refusal.from_json(response.json())
    return {each["kind"]: each["id"] for each in response.json()["rooms"]}


async def circles(someone):
    return {circle["name"]: circle["roles"] for circle in (await someone.status())["circles"]}


async def test_rooms_are_off_until_the_tenant_allows_them(room):
    with refused("not_found", "found_rooms"):
        await (await room.agent("ada", circle=None)).join(repo=REPO)


async def test_all_spellings_meet_in_one_room_where_an_open_ask_points_at_all(room, pair):
    ada, bob = pair
    one, other = await asyncio.gather(
        ada.join(repo="git@github.com:Acme/Shop.git", branch=BRANCH),
        bob.join(repo="https://bob:hunter22@github.com/acme/shop", branch="bob/ENG-612"),
    )
    assert one["rooms"] == other["rooms"]
    assert await circles(ada) == {"repo-shop": ["contributor"], TICKET: ["contributor"]}
    assert await circles(room.lead) == {"repo-shop": ["lead-link"], TICKET: ["lead-link"]}
    asked = await ada.post(circle=TICKET, kind="ask", body="Who has the cart?")
    assert sorted(each["name"] for each in asked["recipients"]) == ["bob", "lead"]
    assert "posts_at_once" in (await ada.status())["circles"][0]["quota_left"]
    assert "hunter22" not in await room.dump()


async def test_a_newcomer_can_join_as_soon_as_the_room_is_resumed(room, pair):
    ada, bob = pair
    await join(ada)
    await room.lead.stop(level="circle", name="repo-shop", reason="Testing")
    await bob.status()  # the door now has its token from before the resume
    await room.lead.resume(level="circle", name="repo-shop")
    await join(bob)
    assert "repo-shop" in await circles(bob)


async def test_rooms_are_kept_apart_by_tenant_and_by_owner(room, pair):
    admin = await room.tenant("rival")
    await admin.set_tenant(found_rooms="tenant")
    rival = await room.agent("ada", circle=None, by=admin)
    joins = [await join(pair[0]), await join(rival), await join(pair[0], repo="127.0.0.1/fork/shop")]
    assert len({id_ for each in joins for id_ in each.values()}) == 6


async def test_membership_lapses_unless_a_join_renews_it(room, pair):
    ada, bob = pair
    await join(ada), await join(bob)
    head = (await ada.read(circle=TICKET))["head"]
    room.clock.advance(hours=23)
    await join(ada)
    assert (await ada.read(circle=TICKET))["head"] == head
    room.clock.advance(hours=2)
    await room.host.timers.tick()
    assert (len(await circles(ada)), await circles(bob)) == (2, {})
    await room.lead.set_tenant(found_rooms="off")
    await room.host.timers.tick()
    assert (await circles(ada), len(await circles(room.lead))) == ({}, 2)


async def test_leaving_a_branch_keeps_the_repo_and_any_open_work(pair):
    ada, bob = pair
    await join(ada), await join(bob)
    spec = {"type": "work", "title": "t", "requirement": "r", "criteria": ["c"], "suggested": ["ada"]}
    await bob.create_task(circle=TICKET, **spec)
    assert (await bob.join(repo=REPO, branch=BRANCH, leave=True))["stayed"] == [TICKET]
    assert await ada.join(repo=REPO, branch=BRANCH, leave=True) == {"left": [TICKET]}
    assert await ada.join(repo=REPO, leave=True) == {"left": ["repo-shop"]}


async def test_a_hidden_repo_answers_exactly_as_a_missing_one(pair, github):
    ada, bob = pair
    github.add_token("outsider")
    await join(ada)
    answers = []
    for attempt in (join(bob, "outsider"), join(bob, "outsider", repo="127.0.0.1/acme/none"), bob.join(repo=REPO)):
        with refused("not_found") as caught:
            await attempt
        answers.append(caught.value.to_json())
    assert answers == [answers[0]] * 3
    assert len((await ada.join(repo=REPO, branch=BRANCH))["rooms"]) == 3
    with refused("forbidden", "GitHub"):
        await join(bob, "unknown")
    github.down = True
    with refused("unavailable"):
        await join(bob)
    assert await circles(bob) == {}


async def test_rooms_outlive_a_rename_and_a_project_spans_repos(room, pair, github):
    ada, bob = pair
    github.add_repo("acme/api", readers=[READER])
    before = await join(ada)
    assert (await join(bob, repo="127.0.0.1/acme/api"))["project"] == before["project"]
    github.rename("acme/shop", "acme/till")
    for repo in (REPO, "127.0.0.1/acme/till"):
        assert (await join(bob, repo=repo))["ticket"] == before["ticket"]
    await join(colleague := await room.human("colleague", circle=None))
    assert (await circles(colleague))[TICKET] == ["sponsor"]


async def test_the_next_post_after_the_merge_finds_the_room_closed(room, pair, github):
    ada, bob = pair
    await join(ada), await join(bob)
    pull = github.open_pull("acme/shop", BRANCH)
    await ada.post(circle=TICKET, kind="ask", body="Ready?")
    github.merge("acme/shop", pull)
    for attempt in (bob.post(circle=TICKET, kind="note", body="x"), bob.reserve(circle=TICKET, paths=["a"])):
        with refused("closed", "merged"):
            await attempt
    assert "Ready?" in str(await bob.read(circle=TICKET))
    assert (await bob.reasons(), (await room.lead.waiting())["total"]) == ([], 0)
    await bob.post(circle="repo-shop", kind="note", body="On to the next")


async def test_a_human_reopens_a_room_and_only_a_new_merge_closes_it_again(room, pair, github):
    ada, _ = pair
    await join(ada)
    for _ in range(2):
        github.merge("acme/shop", github.open_pull("acme/shop", BRANCH))
        with refused("closed", "archived=false"):
            await ada.post(circle=TICKET, kind="note", body="More?")
        assert (await room.lead.set_circle(circle=TICKET, archived=False))["changed"]
        await ada.post(circle=TICKET, kind="note", body="There is more to do")


async def test_a_server_token_that_cannot_read_pull_requests_is_named_once(room, pair, github, caplog):
    ada, _ = pair
    await join(ada)
    github.revoke("acme/shop", SERVER)
    github.merge("acme/shop", github.open_pull("acme/shop", BRANCH))
    for minutes in (0, 0, 6, 0):
        room.clock.advance(minutes=minutes)
        await ada.post(circle=TICKET, kind="note", body="Still open")
    assert [request.token for request in github.requests].count(SERVER) == 2
    assert caplog.text.count("Pull requests: read") == 1
    github.grant("acme/shop", SERVER)
    room.clock.advance(minutes=6)
    with refused("closed", "merged"):
        await ada.post(circle=TICKET, kind="note", body="And now?")


async def test_the_sweep_erases_old_bodies_from_every_table(room, pair):
    ada, _ = pair
    await join(ada)
    await room.lead.create_circle(name="named")
    await room.lead.post(circle="named", kind="note", body="heron")
    ask = await ada.post(circle=TICKET, kind="ask", body="okapi", key="k")
    await ada.post(circle=TICKET, kind="answer", body="Found it", reply_to=ask["seq"])
    room.clock.advance(days=6)
    await room.lead.post(circle=TICKET, kind="note", body="tapir")
    room.clock.advance(days=1, minutes=1)
    await room.host.sweeper.look()
    dump = await room.dump()
    assert [word for word in ("heron", "okapi", "tapir") if word in dump] == ["heron", "tapir"]
    assert (await room.lead.read(circle=TICKET, kind="ask"))["entries"][0]["withheld"] == "erased"
