"""Every agent and machine has its human; people come, change and go."""

import asyncio
import json

import pytest

from actors.chain.proof import verify_proof
from actors.chain.verify import Trust, read_header
from tests.room import Agent, Human, refused

pytestmark = pytest.mark.anyio


@pytest.fixture
async def mara(room, team):
    """A contributor in `shop`, with her agent `finch`."""
    mara = await room.colleague("mara")
    mara.finch = await room.agent("finch", by=mara)
    return mara


async def queue(human, **filters):
    return [(item["what"], item["who"]) for item in (await human.waiting(**filters))["waiting"]]


async def proof_of(human, task):
    return verify_proof(*read_header((await human.get_proof(task=task))["lines"]), Trust())


async def test_a_human_runs_her_own_agents_and_nobody_elses(room, team, mara):
    assert [(each["name"], each["human"]) for each in (await mara.list_identities())["identities"]] == [
        ("finch", "mara"),
        ("mara", None),
    ]
    assert [(each["name"], each["human"]) for each in (await mara.list_machines())["machines"]] == [("mara-1", "mara")]
    assert {each["name"]: each["human"] for each in (await mara.members())["members"]}["worker"] == "lead"
    await team.lead.add_machine(machine="server")
    for op, arguments in {
        "rotate_token": {"identity": "worker"},
        "revoke_token": {"identity": "worker"},
        "remove_identity": {"identity": "worker"},
        "set_identity": {"identity": "worker", "name": "mine"},
        "invite_machine": {"machine": "second", "identities": ["worker"]},
        "add_machine": {"machine": "server"},
        "remove_machine": {"machine": "server"},
        "invite_human": {"name": "friend"},
        "unassign_role": {"identity": "worker"},
        "assign_role": {"identity": "finch", "role": "facilitator"},
        "stop": {"level": "identity", "name": "worker", "reason": "No"},
    }.items():
        with refused("forbidden"):
            await mara.call(op, arguments)
    for change in ({"identity": "mara", "admin": True}, {"identity": "finch", "human": "lead"}):
        with refused("forbidden"):
            await mara.set_identity(**change)
    fresh = Agent(room.http, "finch", (await mara.rotate_token(identity="finch", grace_s=0))["token"])
    assert (await fresh.status())["human"] == "mara"
    assert (await mara.unassign_role(identity="finch"))["roles"] == []
    assert (await mara.remove_identity(identity="finch"))["circles_pending"] == 0
    with refused("forbidden"):
        await fresh.status()


async def test_a_token_without_manage_changes_and_removes_nothing(room, team):
    reader = await room.human("rita", ceiling="read")
    for attempt in (
        reader.remove_identity(identity="rita"),
        reader.set_identity(identity="rita", name="ruth"),
        reader.create_identity(name="bot"),
    ):
        with refused("forbidden", "manage"):
            await attempt


async def test_removing_a_machine_ends_the_sign_in_and_the_agents_tokens_on_it(team, mara):
    await team.lead.remove_machine(machine="mara-1")
    for gone in (mara, mara.finch):
        with refused("forbidden"):
            await gone.status()


async def test_she_lifts_her_own_stop_but_gets_round_none_of_a_moderators(team, mara):
    await mara.stop(level="identity", name="finch", reason="Mine")
    assert (await mara.resume(level="identity", name="finch"))["changed"]
    await mara.stop(level="token", name="finch", reason="Mine")
    assert (await team.lead.stop(level="token", name="finch", reason="Theirs, on top"))["changed"]
    [switch] = (await mara.list_switches())["switches"]
    assert (switch["stopped_by"], switch["may_resume"]) == ("lead", False)
    for attempt in (
        mara.resume(level="token", name="finch"),
        mara.resume(switch=switch["id"]),
        mara.rotate_token(identity="finch"),
        mara.invite_machine(machine="other", identities=["finch"]),
    ):
        with refused("forbidden", "stopped"):
            await attempt
    with refused("stopped"):
        await mara.finch.status()


async def test_an_ask_goes_to_the_agents_human_and_then_to_the_lead_links(room, team, mara):
    seq = (await mara.finch.post(kind="ask", body="Which port?", to="human"))["seq"]
    await team.asker.post(kind="ask", body="And mine?", to="human")
    assert (await queue(mara), await queue(team.lead)) == ([("ask", "finch")], [("ask", "asker")])
    room.clock.advance(minutes=16)
    assert await queue(team.lead) == [("ask", "finch"), ("ask", "asker")]
    assert await queue(team.lead, mine=True) == [("ask", "asker")]
    await team.lead.post(kind="answer", reply_to=seq, body="8080")
    assert await queue(mara) == []
    await team.lead.set_identity(identity="asker", human="mara")
    assert (await team.asker.post(kind="ask", body="Now?", to="human"))["recipients"][0]["name"] == "mara"


async def test_nobody_is_asked_what_they_may_not_answer(room, team, mara):
    await mara.finch.post(kind="ask", body="Which port?", to="human")
    await team.lead.assign_role(identity="mara", role="guest")
    await team.lead.unassign_role(identity="mara", role="contributor")
    assert await queue(mara) == []
    assert (await mara.finch.post(kind="ask", body="Anyone?", to="human"))["recipients"][0]["name"] == "lead"
    with refused("invalid", "cannot answer"):
        await team.asker.post(kind="ask", body="You?", to="mara")


async def test_in_a_found_room_she_approves_only_her_own_agents_tasks(team, mara):
    await team.lead.set_tenant(found_rooms="tenant")
    for agent in (mara.finch, team.asker, team.worker):
        await agent.join(repo="acme/shop", branch="eng-7")
    hers, other = await team.proposed(suggested=["finch"]), await team.proposed(title="Another")
    assert [item["task"] for item in (await mara.waiting())["waiting"]] == [hers["task"]]
    seen = [{"task": task["task"], "spec_hash": task["spec_hash"], "ok": True} for task in (hers, other)]
    for attempt in (seen[1], seen[1] | {"assign": "finch"}, seen[0] | {"assign": "worker"}):
        with refused("forbidden", "your own agents"):
            await mara.approve_task(**attempt)
    await mara.approve_task(**seen[0])
    assert (await mara.finch.claim_task(task=hers["task"]))["state"] == "claimed"
    await team.lead.unassign_role(circle="shop-eng-7", identity="mara")
    await mara.finch.join(repo="acme/shop", branch="eng-7")
    assert {each["name"]: each["roles"] for each in (await mara.status())["circles"]}["shop-eng-7"] == ["guest"]


async def test_a_removal_ends_all_of_hers_and_passes_the_open_work_on(room, team, mara):
    working = await team.approved(suggested=["finch"])
    await mara.finch.claim_task(task=working)
    await mara.finch.reserve(paths=["src/**"])
    asked = await mara.finch.create_task(type="question", title="T", requirement="R", criteria="C", suggested="worker")
    await team.lead.approve_task(task=asked["task"], spec_hash=asked["spec_hash"])
    await team.worker.claim_task(task=asked["task"])
    await team.worker.complete_task(task=asked["task"], evidence="Here")
    await team.other.post(kind="ask", body="Mara?", to="mara")
    await mara.finch.post(kind="ask", body="Anyone?")
    await team.lead.post(kind="ask", body="Finch?", to="finch")
    plan = await team.lead.preview_removal(identity="mara")
    shown = [plan[name] for name in ("agents", "machines", "tokens", "claims", "reservations", "asks", "open_tasks")]
    assert shown == [["finch"], ["mara-1"], 2, 1, 1, 2, 2]
    await mara.create_identity(name="late")
    with refused("stale_spec"):
        await team.lead.remove_identity(identity="mara", removal_hash=plan["removal_hash"])

    await team.lead.remove_identity(identity="mara")
    for gone in (mara, mara.finch):
        with refused("forbidden"):
            await gone.status()
    assert sorted(await queue(team.lead)) == [
        ("ask", "other"),
        ("left", "finch"),
        ("review", "worker"),
        ("stranded", "asker"),
    ]
    assert (await team.lead.status())["open_asks"] == []
    assert (await team.other.reasons(), await team.asker.reasons()) == (["left"], ["left"])
    assert (await team.lead.list_reservations())["total"] == (await team.lead.list_machines())["total"] == 0
    await team.lead.reassign_task(task=working, assign="worker")
    assert (await team.worker.claim_task(task=working))["state"] == "claimed"


async def test_the_timers_finish_a_removal_that_a_circle_did_not_record(room, team, mara, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("bus.limits.TOLD_CIRCLES", 0)
        assert (await team.lead.remove_identity(identity="mara"))["circles_pending"] == 1
        with refused("forbidden"):
            await mara.finch.status()
    await room.host.directory.finish_up()
    assert "finch" not in [each["name"] for each in (await team.lead.members())["members"]]


async def test_proofs_and_the_log_name_the_right_person_after_a_rename_and_a_reuse(room, team, mara):
    async def approved_by(human):
        task = await team.proposed()
        await human.approve_task(task=task["task"], spec_hash=task["spec_hash"])
        return task["task"]

    await team.lead.assign_role(identity="mara", role="lead-link")
    first = await approved_by(mara)
    await mara.set_identity(identity="mara", name="maren")
    second = await approved_by(mara)
    await team.lead.remove_identity(identity="maren")
    assert (await team.lead.get_task(task=second))["history"][-1]["author"] == "maren"
    third = await approved_by(await room.colleague("maren", role="lead-link"))
    await team.lead.set_circle(name="store")
    steps = [(await proof_of(team.lead, task))["steps"][-1] for task in (first, second, third)]
    assert [(step["by"], step.get("renamed_to"), step.get("removed")) for step in steps] == [
        ("mara", "maren", True),
        ("maren", None, True),
        ("maren", None, None),
    ]
    assert steps[0]["actor"] == steps[1]["actor"] != steps[2]["actor"]
    assert not any("token_issued_by" in step for step in steps)
    assert (await proof_of(team.lead, first))["name"] == "store"
    authors = [each["author"] for each in (await team.lead.read(kind="task.approved"))["entries"]]
    assert authors[0] == authors[1] != authors[2] == "maren"
    names = {}
    for line in map(json.loads, (await team.lead.export_page())["lines"]):
        if line["entry"]["kind"] in ("role.assigned", "member.renamed"):
            names[line["entry"]["data"]["identity"]] = line["content"]["name"]
        elif line["entry"]["kind"] == "task.approved":
            assert names[line["entry"]["actor"]] == ("mara" if line["entry"]["data"]["task"] == first else "maren")


async def test_a_task_stays_with_the_agent_that_was_meant_when_its_name_goes_to_another(room, team):
    task = (await team.proposed())["task"]
    await team.lead.set_identity(identity="worker", name="heron")
    await room.agent("worker")
    assert (await team.lead.get_task(task=task))["suggested_now"] == ["heron"]
    revised = await team.asker.update_task(task=task, action="revise", title="Another title")
    assert (await team.lead.approve_task(task=task, spec_hash=revised["spec_hash"]))["assignee"] == "heron"


@pytest.mark.parametrize("op", ["remove_identity", "revoke_token"])
async def test_an_admin_takes_over_a_circle_only_once_it_has_no_lead_link(team, mara, op):
    await team.proposed()
    await team.lead.assign_role(identity="mara", role="lead-link")
    await mara.unassign_role(identity="lead")
    with refused("not_found"):
        await team.lead.assign_role(circle="shop", identity="lead", role="lead-link")
    await team.lead.call(op, {"identity": "mara"})
    assert await queue(team.lead) == [("leaderless", "")]
    await team.lead.assign_role(circle="shop", identity="lead", role="lead-link")
    assert await queue(team.lead) == [("approval", "asker")]
    assert (await team.lead.read(kind="circle.taken_over"))["entries"][0]["author"] == "lead"


async def test_admins_are_made_and_unmade_and_the_server_is_handed_over(team, mara):
    for attempt in (team.lead.set_identity(identity="lead", admin=False), team.lead.remove_identity(identity="lead")):
        with refused("conflict", "Hand the server over"):
            await attempt
    await team.lead.set_tenant(found_rooms="tenant")
    await team.worker.join(repo="acme/shop")
    assert (await team.lead.set_identity(identity="mara", owner=True))["admin"]
    with refused("forbidden"):
        await team.lead.create_tenant(name="other", admin="ada")
    await team.lead.remove_machine(machine="mara-1")  # which leaves the owner signed in
    await mara.set_identity(identity="lead", admin=False)
    leads = (await mara.list_roles(circle="repo-shop"))["roles"][0]
    assert (leads["name"], leads["holders"]) == ("lead-link", ["mara"])
    await mara.remove_identity(identity="lead")
    assert [each["name"] for each in (await mara.list_identities())["identities"]] == ["finch", "mara"]


async def test_an_archived_circle_is_read_only_and_out_of_the_way(room, team):
    await team.lead.create_circle(name="next")
    await team.lead.assign_role(circle="next", identity="asker")
    task = (await team.proposed(circle="shop"))["task"]
    with refused("blocked", "1 open task"):
        await team.lead.set_circle(circle="shop", archived=True)
    with refused("conflict"):
        await team.lead.set_circle(circle="shop", name="next")
    await team.lead.reject_task(task=task)
    await team.lead.set_circle(circle="shop", archived=True, name="old-shop")
    for attempt in (
        team.asker.post(circle="old-shop", kind="note", body="Hi"),
        team.lead.set_circle(circle="old-shop", claim_s=60),
    ):
        with refused("closed", "archived"):
            await attempt
    assert (await team.asker.post(kind="note", body="Hi"))["circle"] == "next"
    assert await team.asker.reasons() == []
    assert [each["name"] for each in (await team.lead.list_circles())["circles"]] == ["next"]
    assert (await team.lead.list_circles(archived=True))["total"] == 2
    assert (await team.lead.verify_circle(circle="old-shop"))["fault"] is None
    await team.lead.set_circle(circle="old-shop", archived=False)
    await team.asker.post(circle="old-shop", kind="note", body="Back")


async def test_an_invite_by_another_is_marked_unless_it_is_her_first(room, team, mara):
    await team.lead.assign_role(identity="mara", role="lead-link")
    issuers = []
    for inviter in (mara, team.lead):
        again, task = await room.colleague("mara", circle=None, by=inviter), await team.proposed()
        await again.approve_task(task=task["task"], spec_hash=task["spec_hash"])
        issuers.append((await proof_of(mara, task["task"]))["steps"][-1].get("token_issued_by"))
    assert issuers == [None, "lead"]
    assert [each["name"] for each in (await mara.list_machines())["machines"]] == ["mara-1", "mara-2", "mara-3"]


async def test_a_browser_gets_no_terminal_ok_by_inviting_someone(room, team, mara):
    code = (await team.lead.make_link())["code"]
    session = await room.http.post("/session", headers={"Authorization": f"Bearer {code}"})
    browser = Human(room.http, "lead", session.json()["session"])
    room.http.cookies.clear()
    for name in ("lead", "mara"):
        with refused("forbidden", "A browser cannot"):
            await browser.invite_human(name=name)
    puppet, task = await room.colleague("puppet", role="lead-link", by=browser), await team.proposed()
    seen = {"task": task["task"], "spec_hash": task["spec_hash"], "ok": True}
    rotated = Human(room.http, "puppet", (await puppet.rotate_token(identity="puppet", keep_old=True))["token"])
    for human in (puppet, rotated, await room.colleague("puppet", circle=None, by=puppet)):
        with refused("forbidden", "invited from a browser"):
            await human.approve_task(**seen)
    await (await room.colleague("puppet", circle=None)).approve_task(**seen)


async def test_a_tenant_is_renamed_and_removed_with_every_row(room, team):
    admin = await room.tenant("acme")
    await admin.create_circle(name="theirs")
    await (await room.agent("heron", "theirs", by=admin)).post(kind="ask", body="Theirs?")
    await admin.stop(level="identity", name="heron", reason="A test")
    ids = [
        (await admin.get_checkpoint())["circle"],
        *(each["id"] for each in (await admin.list_identities())["identities"]),
    ]
    assert (await admin.set_tenant(new_name="globex"))["tenant"] == "globex"
    for name in ("globex", "default"):
        with refused("blocked", "can still sign in"):
            await team.lead.remove_tenant(name=name)
    await admin.revoke_token(identity="admin")
    await team.lead.remove_tenant(name="globex")
    dump = await room.dump()
    assert [each for each in (*ids, "Theirs?", "heron") if each in dump] == []
    assert not (room.signing / "signed" / ids[0]).exists()


async def test_a_server_whose_first_tenant_was_renamed_is_not_founded_again(room):
    await room.lead.set_tenant(new_name="acme")
    assert await room.host.directory.found_server("lead") is None
    assert [each["name"] for each in (await room.lead.list_tenants())["tenants"]] == ["acme"]


async def test_a_throwaway_tenant_that_nobody_removed_goes_after_a_day(room):
    await room.lead.create_tenant(name="demo-1", admin="you", throwaway=True)
    for tenants in (2, 1):
        await room.host.directory.finish_up()
        assert (await room.lead.list_tenants())["total"] == tenants
        room.clock.advance(hours=25)


async def test_a_change_that_waits_too_long_for_a_lock_is_tried_again(room, team):
    await team.lead.create_tenant(name="trial", admin="tess", throwaway=True)
    async with room.sql.transaction():
        await room.sql.execute("SELECT FROM tenants WHERE name = 'trial' FOR UPDATE")
        removal = asyncio.ensure_future(team.lead.remove_tenant(name="trial"))
        for _ in range(3):  # longer than one wait for a lock, but never idle for so long that this session is ended
            await room.sql.execute("SELECT pg_sleep(0.5)")
    assert (await removal)["tenant"] == "trial"
    assert not await room.sql.fetchval("SELECT count(*) FROM tenants WHERE name = 'trial'")
