"""What the room tells a human: sentences, the board, search, and the checks on what was shown."""

import json
import re

from tests.integration.test_checks import TWO, Checker, deliver
from tests.integration.test_dashboard import live_page
from tests.room import refused

PASSED = {"name": "test", "exit_code": 0, "ms": 5, "output": ""}


async def said(human, **filters):
    return [f"{each['who']} {each['says']}" for each in (await human.read_chain(limit=200, **filters))["entries"]]


async def test_the_log_reads_in_sentences_and_can_be_filtered(room, team):
    task = await team.submitted()
    await team.lead.define_role(role="tester", rights=["read"])
    await team.lead.assign_role(identity="other", role="tester")
    await team.lead.end_role(role="tester")
    await team.lead.review_task(task=task, verdict="accept")
    assert {"lead gave other the role tester", "lead ended the role tester"} < set(await said(team.lead))
    assert await said(team.lead, topic="decisions") == [
        "lead approved “Fix the cart” for worker",
        "lead gave “Fix the cart” the terminal ok",
        "lead accepted “Fix the cart” as done",
    ]
    assert await said(team.lead, member="worker") == [
        "worker claimed “Fix the cart” for 4 hours",
        "worker delivered “Fix the cart”",
    ]


async def test_a_tasks_page_reaches_every_step_and_credits_evidence_to_who_delivered_it(room, team):
    task = await team.claimed()
    for _ in range(55):
        await team.worker.update_task(task=task, action="renew")
    await team.worker.complete_task(task=task, evidence=["12 passed"])
    await team.lead.review_task(task=task, verdict="reject", reason="One is skipped")
    await team.lead.reassign_task(task=task, assign="other")
    await team.proposed(title="Follow up", depends_on=[task])
    page = (await room.http.get(f"/c/shop/tasks/{task}", headers=team.lead.headers)).text
    assert all(part in page for part in ("The last delivery, from worker", "One is skipped", "Follow up", "Oldest"))
    assert "proposed" in (await said(team.lead, task=task))[0]


async def test_a_review_opens_the_whole_diff_and_says_how_to_land_only_what_is_accepted(room, team):
    async def page():
        return (await room.http.get(f"/c/shop/tasks/{task}", headers=team.lead.headers)).text

    checker, task = await Checker.add(room, team.lead), await deliver(team, reviewer="lead")
    await checker.checks(exit_code=1)
    await deliver(team, task, TWO)
    await checker.checks(findings={"diff": "+unread\n+mended\n", "since_last": "+mended\n", "checks": [PASSED]})
    assert re.findall(r"<details open><summary>(.*?)<", before := await page()) == ["The whole diff"]
    assert ("Accepted by" in before, "To merge it, run" in before) == (False, False)
    await team.lead.review_task(task=task, verdict="accept")
    after = await page()
    assert ("Accepted by lead" in after, "To merge it, run" in after) == (True, True)


async def test_the_board_says_what_is_ready_blocked_and_stuck(team):
    first, doomed = await team.approved(title="First"), await team.approved(title="Doomed")
    await team.approved(title="Second", depends_on=[first])
    await team.approved(title="Far", depends_on=[await team.approved(title="Near", depends_on=[doomed])])
    await team.lead.update_task(task=doomed, action="cancel")
    board = {task["title"]: task["progress"] for task in (await team.lead.get_board())["tasks"]}
    assert board == {"First": "ready", "Second": "blocked", "Doomed": "cancelled", "Near": "stuck", "Far": "stuck"}


async def test_a_page_offers_only_what_its_reader_may_do(room, team):
    guest, requester = await room.human("gus", role="guest"), await room.human("rita", role="contributor")
    await team.lead.assign_role(identity="gus")
    await team.asker.post(kind="ask", body="Anyone?", to="gus")
    await team.lead.unassign_role(identity="gus", role="contributor")
    made = await requester.create_task(
        type="question", title="T", requirement="R", criteria=["C"], suggested=["worker"]
    )
    assert [item["who"] for item in (await team.lead.waiting())["waiting"]] == ["worker"]
    await team.lead.approve_task(task=made["task"], spec_hash=made["spec_hash"])
    await team.worker.claim_task(task=made["task"])
    await team.worker.complete_task(task=made["task"], evidence=["E"])
    await team.lead.stop(level="identity", name="other", reason="Enough")

    async def offered(human, path):
        return set(re.findall(r'data-op="(\w+)"', (await room.http.get(path, headers=human.headers)).text))

    for path in ("/", "/switches", "/c/shop?node=identity-other", f"/c/shop/tasks/{made['task']}"):
        assert await offered(guest, path) <= {"ping"}, path
    assert await offered(requester, f"/c/shop/tasks/{made['task']}") == {"review_task", "update_task"}


async def test_a_decision_that_names_an_older_delivery_proposal_or_switch_is_refused(team):
    task = await team.submitted()
    seen = (await team.asker.get_task(task=task))["delivery"]["seq"]
    await team.lead.review_task(task=task, verdict="reject", reason="Again")
    await team.worker.claim_task(task=task)
    await team.worker.complete_task(task=task, evidence=["Other"])
    first = await team.asker.govern(action="propose", text="Slow", policy={"turn_cap": 8})
    await team.asker.govern(action="propose", tension=first["tension"], policy={"turn_cap": 9})
    old = {"tension": first["tension"], "proposal_hash": first["proposal_hash"]}
    await team.lead.stop(level="identity", name="other", reason="First")
    [switch] = (await team.lead.list_switches())["switches"]
    await team.lead.resume(switch=switch["id"])
    await team.lead.stop(level="identity", name="other", reason="Second")
    for call in (
        team.asker.review_task(task=task, verdict="accept", delivery=seen),
        team.worker.govern(action="object", text="No", **old),
        team.lead.drop_tension(**old),
        team.lead.resume(switch=switch["id"]),
    ):
        with refused("stale_spec"):
            await call


async def test_another_tenants_admin_cannot_resume_a_switch_by_its_id(room, team):
    await team.lead.stop(level="identity", name="other", reason="Enough")
    [switch] = (await team.lead.list_switches())["switches"]
    with refused("not_found"):
        await (await room.tenant("next-door")).resume(switch=switch["id"])
    with refused("forbidden"):
        await (await room.human("rita", role="contributor")).resume(switch=switch["id"])


async def test_an_erased_proposal_is_not_offered_for_adoption(room, team):
    made = await team.asker.govern(action="propose", text="Slow", policy={"turn_cap": 8})
    room.clock.advance(days=2)
    assert [item["what"] for item in (await team.lead.waiting())["waiting"]] == ["adoption"]
    await team.lead.erase_content(seq=made["tension"] + 1)
    assert (await team.lead.waiting())["waiting"] == []
    assert [each["state"] for each in (await team.lead.list_tensions())["tensions"]] == ["erased"]


async def test_a_stops_message_wakes_an_agent_of_two_circles_once(room, team):
    await team.lead.create_circle(name="other-shop")
    await team.lead.assign_role(circle="other-shop", identity="worker")
    await team.lead.stop(level="tenant", reason="Budget", message="Finish nothing new")
    await team.lead.resume(level="tenant")
    assert [await agent.reasons() for agent in (team.worker, team.asker)] == [["stopped"]] * 2


async def test_search_takes_phrases_finds_ids_and_paths_and_pages_across_circles(room, team):
    task = (await team.proposed())["task"]
    await team.worker.reserve(paths=["src/basket.py"])
    await team.lead.create_circle(name="two")
    for number, body in enumerate(["red\nfox", "fox, red", "Red fox"] * 2):
        await team.lead.post(circle=("shop", "two")[number % 2], kind="note", body=body)

    async def found(query):
        return [(each["kind"], each["body"]) for each in (await team.lead.read(query=query))["entries"]]

    assert {body for _, body in await found('"red fox"')} == {"red\nfox", "Red fox"}
    assert await found(task[:8]) == await found(task) == [("task.proposed", "Fix the cart")]
    assert await found("basket.py") == [("paths.reserved", "src/basket.py")]
    first = await team.lead.read_chain(query="fox", limit=4)
    rest = await team.lead.read_chain(query="fox", limit=4, **first["next"])
    assert len({(each["circle"], each["seq"]) for each in first["entries"] + rest["entries"]}) == 6
    assert not rest["more"]


async def test_a_page_hears_only_of_what_it_shows(room, team):
    async with live_page(room, team.lead, "?watch=task.") as page:

        async def news():
            heard = json.loads(await page.recv())
            await page.send("next")
            return heard

        while (await news())["waiting"] is None:
            pass
        await team.asker.post(kind="note", body="Between us", to="worker")
        await team.asker.post(kind="ask", body="For you", to="human")
        assert await news() == {"heads": {}, "changes": ["queue"], "waiting": 1}
        await team.proposed()
        assert (await news())["heads"]
