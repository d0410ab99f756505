"""A guest of a shared circle sees and changes only its share: what is written from the latest sharing on."""

import json
import re
from contextlib import suppress
from types import SimpleNamespace

import pytest

from actors.chain.export import header_line
from actors.chain.proof import verify_proof
from actors.chain.verify import Broken, Trust, read_header, verify_export
from actors.store.statements import STATEMENTS
from bus.refusals import Refusal
from tests.room import refused

OLD = "zugzwang"
SECRET = "gh" + "p_" + "q7Rk2ZpV9wLx4TbN8cYh3MfD6gJs1AeU5oKi"
POINTERS_OF = "SELECT seq FROM inbox JOIN identities i ON i.id = identity WHERE i.name = $1"
SPEC = {"title": "Round the totals", "requirement": "They are off.", "criteria": ["Tests pass"], "suggested": ["wren"]}


async def share(room, tenant="globex", admin=None):
    admin = admin or await room.tenant(tenant, admin="gail")
    await room.lead.offer_share(circle="shop", partner=tenant)
    await admin.accept_share(circle="shop@default")
    return admin


def which(task):
    return {name: task[name] for name in ("task", "spec_hash")}


async def exported(human):
    page = await human.export_page()
    return [header_line(page["circle"], page["size"], page["head"]), *page["lines"]]


async def waits_for(human):
    return [(item["what"], item["task"] or item["seq"]) for item in (await human.waiting())["waiting"]]


@pytest.fixture
async def old(room, team):
    """Every kind of words, each holding the marker, and all still open where it can be."""
    await team.lead.set_circle(consent_s=1)
    submitted = await team.claimed(title=f"{OLD} one")
    await team.other.put_artifact(name=f"{OLD}.md", type="markdown", content=OLD)
    await team.other.put_artifact(name="plan.md", type="markdown", content=OLD)
    await team.worker.complete_task(task=submitted, evidence=[f"{OLD}.md@1"])
    await team.worker.reserve(paths=[f"{OLD}/**", f"{OLD}.py", "cart.py"])
    return SimpleNamespace(
        submitted=submitted,
        approved=await team.approved(title=f"{OLD} two"),
        proposed=await team.proposed(title=f"Round the {OLD}", requirement=OLD),
        ask=(await team.asker.post(kind="ask", body=OLD, to="other"))["seq"],
        held=(await team.asker.post(kind="ask", body=f"{OLD} {SECRET}"))["seq"],
        tension=(await team.other.govern(action="propose", text=OLD, policy={"turn_cap": 8}))["tension"],
    )


@pytest.fixture
async def guests(room, old):
    gail = await share(room)
    return SimpleNamespace(gail=gail, wren=await room.agent("wren", by=gail))


async def test_a_page_knows_its_circle_by_every_name_that_a_read_takes(room, team):
    gail = await share(room)
    for name in ("shop", "shop@default", team.circle[:13]):
        assert f'data-circle="{team.circle}"' in (await room.http.get(f"/c/{name}/log", headers=gail.headers)).text


async def test_no_read_and_no_page_gives_a_guest_words_from_before_the_sharing(room, team, old, guests):
    gail, wren = guests.gail, guests.wren
    await team.lead.release_content(seq=old.held)
    await team.other.put_artifact(name="plan.md", type="markdown", content="The new plan")
    reply = await team.other.post(kind="note", body="Welcome", reply_to=old.ask)
    after = await team.proposed(**SPEC, depends_on=[old.approved])
    room.clock.advance(hours=2)
    tasks = [old.submitted, old.approved, old.proposed["task"], after["task"]]
    pages = ["/", "/search?query=round", *(f"/c/shop@default/tasks/{task}" for task in tasks)]
    tabs = ("", "/approvals", "/tasks", "/artifacts", "/artifacts/plan.md", "/log", "/governance", "/settings")
    pages += [f"/c/shop@default{tab}" for tab in (*tabs, "/members", f"/log?before={old.ask + 1}")]
    seen = [
        await wren.read(limit=200),
        await wren.read(thread=reply["seq"]),
        await wren.read(kind="ask"),
        await wren.status(),
        await wren.list_tasks(state="all"),
        await wren.reserve(action="list"),
        await wren.govern(action="list"),
        await wren.get_artifact(),
        await wren.get_artifact(name="plan.md", version=1),
        await wren.create_task(type="work", **SPEC),
        await gail.read_chain(limit=200),
        await gail.waiting(),
        await gail.list_quarantine(),
        await exported(gail),
        *[await wren.get_task(task=task) for task in tasks],
        *[await gail.get_spec(seq=seq) for seq in range(1, reply["seq"])],
        *[await wren.get_message(seq=seq) for seq in range(1, reply["seq"])],
    ]
    for path in pages:
        seen.append((page := await room.http.get(path, headers=gail.headers)).text)
        assert page.status_code == 200, path
    assert [each for each in seen if OLD in str(each)] == []
    assert all(words in str(seen) for words in ("Welcome", "The new plan", "Round the totals"))
    assert (await wren.get_message(seq=old.ask))["withheld"] == "before_sharing"
    assert (await wren.get_task(task=old.approved))["withheld"] == "before_sharing"
    assert (await team.worker.get_message(seq=old.ask))["body"] == OLD  # on connections that have just served a guest


async def test_a_guests_search_does_not_tell_whether_old_words_exist(team, guests, monkeypatch):
    for rare_hits in (1_000, 1):  # by the index, and from the end
        monkeypatch.setattr("actors.queries.search.RARE_HITS", rare_hits)
        assert await guests.wren.read(query=OLD, limit=1) == await guests.wren.read(query="absent", limit=1)
    seq = (await team.asker.post(kind="note", body=f"{OLD} again"))["seq"]
    for rare_hits in (1_000, 1):
        monkeypatch.setattr("actors.queries.search.RARE_HITS", rare_hits)
        found = await guests.wren.read(query=OLD, limit=1)
        assert ([entry["seq"] for entry in found["entries"]], found["more"]) == ([seq], False)
        assert (await team.worker.read(query=OLD, limit=1))["more"]
    with refused("not_found"):
        await guests.wren.get_artifact(name=f"{OLD}.md")


def test_only_the_known_statements_read_words_past_the_views():
    direct = {name for name, sql in STATEMENTS.items() if re.search(r"(FROM|JOIN) contents\b", sql)}
    quoting = {name for name in direct if re.search(r"\b(words|terms)\b", STATEMENTS[name])}
    assert quoting == {"LINKS_AFTER", "QUARANTINE_OF_TENANT", "LEFT_OUT_OF_BACKUP"}


async def test_a_guest_reads_from_the_latest_sharing_and_learns_of_no_earlier_guest(room, team):
    rival = await share(room, "rival")
    first = (await rival.post(kind="note", body=OLD))["seq"]
    await team.lead.end_share(circle="shop")
    gail = await share(room)
    second = (await gail.post(kind="note", body=OLD))["seq"]
    assert "rival" not in str([await gail.read(limit=200), await exported(gail)])
    await team.lead.end_share(circle="shop")
    between = (await team.lead.post(kind="note", body=OLD))["seq"]
    await share(room, admin=gail)
    assert [(await gail.get_message(seq=seq))["body"] for seq in (first, second, between)] == [None] * 3
    verify_export(await exported(gail))
    with refused("forbidden", "other tenant"):
        await gail.erase_content(seq=second)
    assert (await team.lead.erase_content(seq=second))["erased"] == [second]


async def test_a_guests_export_verifies_and_only_a_sharing_explains_what_it_lacks(team, old, guests):
    await team.lead.release_content(seq=old.held)
    seq = (await team.asker.post(kind="note", body="Welcome"))["seq"]
    lines = await exported(guests.gail)
    assert OLD not in str(lines)
    assert verify_export(lines).withheld > 0
    assert verify_export(await exported(team.lead)).withheld == 0
    late = json.loads(lines[seq]) | {"salt": None, "content": None, "withheld": "before_sharing"}
    unmarked = json.loads(lines[old.ask]) | {"withheld": None}
    for at, line in ((seq, late), (old.ask, unmarked)):
        with pytest.raises(Broken, match=f"seq {at}: the content is missing"):
            verify_export([*lines[:at], json.dumps(line), *lines[at + 1 :]])
    with refused("conflict", "share begins"):
        await guests.gail.export_page(up_to=old.ask)


async def test_a_guest_gets_the_proof_of_a_shared_task_only(team, old, guests):
    with refused("forbidden", "before the sharing"):
        await guests.gail.get_proof(task=old.submitted)
    task = await team.proposed(**SPEC)
    for human in (team.lead, guests.gail):
        await human.approve_task(**which(task))
    proof = verify_proof(*read_header((await guests.gail.get_proof(task=task["task"]))["lines"]), Trust())
    assert (proof["name"], [step["by"] for step in proof["steps"]]) == ("shop", ["asker", "lead", "gail@globex"])


async def test_what_was_open_before_the_sharing_stays_with_the_host(room, team, old, guests):
    gail, wren = guests.gail, guests.wren
    room.clock.advance(hours=2)
    assert await waits_for(gail) == []
    for attempt in (
        gail.approve_task(**which(old.proposed)),
        gail.reject_task(**which(old.proposed)),
        gail.update_task(task=old.proposed["task"], action="revise", title="Mine"),
        gail.update_task(task=old.approved, action="cancel"),
        gail.reassign_task(task=old.approved, assign="wren"),
        gail.review_task(task=old.submitted, verdict="accept"),
        gail.task_from_ask(from_ask=old.ask),
        gail.drop_tension(tension=old.tension),
        wren.create_task(type="work", from_ask=old.ask, **SPEC),
        wren.post(kind="answer", reply_to=old.ask, body="No"),
        wren.govern(action="object", tension=old.tension, text="No"),
        gail.put_artifact(name="plan.md", type="markdown", content="Mine"),
    ):
        with refused("forbidden", "before the sharing"):
            await attempt
    for attempt in (
        team.lead.approve_task(**which(old.proposed), assign="wren"),
        team.worker.update_task(task=old.approved, action="delegate", to="wren"),
    ):
        with refused("invalid", "cannot read"):
            await attempt
    assert (await team.lead.approve_task(**which(old.proposed)))["state"] == "approved"


async def test_old_words_reach_the_guests_only_when_the_host_writes_them_again(team, old, guests):
    await team.lead.review_task(task=old.submitted, verdict="accept")
    for attempt in (
        team.asker.update_task(task=old.approved, action="revise", title="Other"),
        team.lead.task_from_ask(from_ask=old.ask),
        team.worker.reserve(action="release", paths=["cart.py"]),
    ):
        with refused("invalid", "before the sharing"):
            await attempt
    await team.lead.task_from_ask(from_ask=old.ask, title="Look into it", requirement="It is off.")
    task = await team.asker.update_task(task=old.approved, action="revise", **SPEC)
    assert (await team.lead.approve_task(**which(task), ok=True))["state"] == "proposed"
    await guests.gail.approve_task(**which(task))
    assert (await guests.wren.claim_task(task=old.approved))["spec"]["title"] == SPEC["title"]
    await guests.wren.complete_task(task=old.approved, evidence=["plan.md@1"])
    assert "cites" not in await team.asker.get_task(task=old.approved)
    assert OLD not in str(await exported(guests.gail))


async def test_a_claim_quotes_no_reason_for_rework_from_before_the_sharing(room, team):
    id_ = await team.submitted()
    await team.asker.review_task(task=id_, verdict="reject", reason=OLD)
    await team.lead.reassign_task(task=id_, assign="other")
    wren = await room.agent("wren", by=(gail := await share(room)))
    task = await team.asker.update_task(task=id_, action="revise", **SPEC)
    for human in (team.lead, gail):
        await human.approve_task(**which(task), ok=True)
    assert OLD not in str(await wren.claim_task(task=id_))


async def test_a_task_whose_assignee_can_no_longer_read_it_goes_to_the_hosts_queue(room, team):
    wren = await room.agent("wren", by=(gail := await share(room)))
    task = await team.proposed(**SPEC)
    for human in (team.lead, gail):
        await human.approve_task(**which(task), ok=True)
    await team.lead.end_share(circle="shop")
    await (await share(room, admin=gail)).assign_role(identity="wren")
    with refused("forbidden", "before the sharing"):
        await wren.claim_task(task=task["task"])
    assert (await wren.reasons(), await waits_for(gail)) == ([], [])
    assert await waits_for(team.lead) == [("stranded", task["task"])]


async def test_only_reservations_that_a_guest_can_read_bind_it(team, guests):
    await guests.wren.reserve(paths=[f"{OLD}/a.py"])
    with refused("conflict"):
        await team.other.reserve(paths=["cart.py"])
    await team.other.reserve(paths=["till.py"])
    with refused("conflict"):
        await guests.wren.reserve(paths=["till.py"])


async def test_each_side_moderates_only_its_own_entries(room, team, old, guests):
    ours = (await team.asker.post(kind="note", body=SECRET))["seq"]
    theirs = (await guests.wren.post(kind="note", body=SECRET))["seq"]
    for agent, path in ((team.other, "a.py"), (guests.wren, "b.py")):
        await agent.reserve(paths=[path])
    assert theirs not in [pointer["seq"] for pointer in await room.sql.fetch(POINTERS_OF, "lead")]
    for human, own, others, holder in (
        (guests.gail, [theirs], [old.held, ours], "other"),
        (team.lead, [old.held, ours], [theirs], "wren"),
    ):
        assert [each["seq"] for each in (await human.list_quarantine())["quarantine"]] == own
        assert [seq for what, seq in await waits_for(human) if what == "quarantine"] == own
        attempts = [call(seq=seq) for seq in others for call in (human.release_content, human.erase_content)]
        for attempt in (*attempts, human.end_reservations(identity=holder)):
            with refused("forbidden", "other tenant"):
                await attempt
    with refused("forbidden", "other tenant"):
        await guests.gail.erase_content(task=old.submitted)
    await guests.gail.unassign_role(identity="wren")
    await room.restart_host()
    with refused("forbidden", "other tenant"):  # an entry stays with its side after its author has left
        await team.lead.release_content(seq=theirs)
    assert (await guests.gail.erase_content(seq=theirs))["erased"] == [theirs]
    await team.lead.release_content(seq=ours)


async def test_erasing_a_shared_task_leaves_the_other_sides_words_and_names_them(team, guests):
    task = await team.proposed(**SPEC)
    await guests.gail.approve_task(**which(task), note="Only on staging")
    done = await guests.gail.erase_content(task=task["task"], copies=True)
    assert (len(done["erased"]), [(each["kind"], each["yours"]) for each in done["copies"]]) == (
        1,
        [("task.proposed", False)],
    )
    assert (await team.asker.get_task(task=task["task"]))["spec"]["title"] == SPEC["title"]


async def test_a_lead_link_steers_only_the_tasks_in_which_its_side_has_a_part(team, guests):
    gail, wren = guests.gail, guests.wren
    internal, joint = await team.proposed(suggested=["other"]), await team.proposed(**SPEC)
    for task, agent in ((internal, team.other), (joint, wren)):
        for human in (team.lead, gail):
            await human.approve_task(**which(task), ok=True)
        await agent.claim_task(task=task["task"])
    await wren.complete_task(task=joint["task"], evidence=["12 passed"])
    for attempt in (
        gail.update_task(task=internal["task"], action="cancel"),
        gail.reassign_task(task=internal["task"], assign="wren"),
        gail.review_task(task=joint["task"], verdict="accept"),
    ):
        with refused("forbidden", "other tenant"):
            await attempt
    assert (await gail.update_task(task=joint["task"], action="cancel"))["state"] == "cancelled"
    assert (await gail.reject_task(**which(await team.proposed(**SPEC))))["state"] == "rejected"


async def test_a_guests_stop_releases_only_its_own_agents_claims(team, old, guests):
    await team.worker.claim_task(task=old.approved)
    task = await team.proposed(**SPEC)
    for human in (team.lead, guests.gail):
        await human.approve_task(**which(task), ok=True)
    await guests.wren.claim_task(task=task["task"])
    assert (await guests.gail.stop(level="tenant", reason="Drill", release_claims=True))["released"] == 1
    assert (await team.lead.get_task(task=old.approved))["state"] == "claimed"


async def test_settings_and_roles_stay_with_the_host(room, team, guests):
    gail = guests.gail
    await team.lead.define_role(role="tester", rights=["read"])
    made = await guests.wren.govern(action="propose", text="Keep less", policy={"retention_days": 1})
    adoption = {name: made[name] for name in ("tension", "proposal_hash")}
    room.clock.advance(seconds=2)
    for attempt in (
        gail.set_circle(retention_days=1),
        gail.set_circle(terminal_ok=False),
        gail.define_role(role="tester", rights=["read", "claim"]),
        gail.end_role(role="tester"),
        gail.adopt_proposal(**adoption),
    ):
        with refused("forbidden", "host tenant"):
            await attempt
    theirs = (await team.asker.govern(action="tension", text="Too slow"))["tension"]
    for attempt in (gail.drop_tension(tension=theirs), gail.govern(action="withdraw", tension=theirs)):
        with refused("forbidden", "other tenant"):
            await attempt
    assert await waits_for(gail) == []
    assert (await team.lead.adopt_proposal(**adoption))["settings"]["retention_days"] == 1


@pytest.mark.parametrize("answer", ["accept_share", "decline_share"])
async def test_an_offer_is_in_the_queue_of_an_admin_who_is_in_no_circle(room, team, answer):
    gail, third = await room.tenant("globex"), await room.tenant("third")
    member = await room.human("member", circle=None, by=gail)
    await team.lead.offer_share(circle="shop", partner="globex")
    [offer] = (await gail.waiting())["waiting"]
    assert (offer["what"], offer["circle"], offer["who"]) == ("offer", "shop@default", "lead@default")
    assert [await waits_for(human) for human in (team.lead, third, member)] == [[], [], []]
    assert f'data-op="{answer}"' in (await room.http.get("/", headers=gail.headers)).text
    await gail.call(answer, {"circle": offer["circle"]})
    assert await waits_for(gail) == []
    with suppress(Refusal):  # declining late does not end a sharing
        await gail.decline_share(circle="shop@default")
    assert len((await team.lead.list_shares())["shares"]) == (answer == "accept_share")
