"""Plans: one approval for many steps, and one sign-off at the end."""

import pytest

from actors.chain.proof import verify_proof
from actors.chain.verify import Broken, Trust, read_header
from tests.authenticator import Authenticator
from tests.integration.test_checks import ONE, TOKEN, TWO, Checker, queue
from tests.room import browser_of, refused


def step(name, *after, **more):
    return {"name": name, "title": f"Build {name}", "requirement": name, "criteria": ["Works"], "after": after} | more


async def plan_of(team, *steps):
    """The plan's id, and its steps' ids by name."""
    made = await team.proposed(title="Coupons", suggested=[], steps=steps)
    return made["task"], {each["name"]: each["task"] for each in made["steps"]}


async def approve(team, task):
    await team.lead.approve_task(task=task, spec_hash=(await team.lead.get_task(task=task))["spec_hash"], ok=True)


async def do(agent, task, **delivered):
    claimed = await agent.claim_task(task=task)
    await agent.complete_task(task=claimed["task"], evidence=["Done"], **delivered)
    return claimed


async def states(team, plan):
    return {each["name"]: each["state"] for each in (await team.asker.get_task(task=plan))["steps"]}


async def test_a_plan_is_made_whole_or_not_at_all(team):
    for steps, code, why in (
        ([step("api", "ui"), step("ui", "api"), step("docs")], "invalid", "cycle: (api -> ui -> api|ui -> api -> ui)"),
        ([step("api"), step("ui", "apo")], "invalid", "Step ui comes after apo.*api"),
        ([step("api"), step("ui", depends_on=["api"])], "invalid", "`after` names the steps"),
        ([step("api"), step("API")], "invalid", "Two steps are named api"),
        ([step("api"), step("ui", suggested=["nobody"])], "not_found", "Step ui: "),
        ([step("api"), step("ui", criteria=[f"Use {TOKEN}"])], "secret_found", "steps"),
        ([step(f"s{number}") for number in range(31)], "invalid", "30"),
    ):
        with refused(code, why):
            await plan_of(team, *steps)
    assert (await team.asker.list_tasks())["tasks"] == []


async def test_one_approval_covers_the_steps_as_the_human_left_them(room, team):
    plan, ids = await plan_of(team, step("ui", "api"), step("api", "db"), step("db"), step("docs", suggested=["other"]))
    assert list(ids) == ["db", "api", "ui", "docs"]
    [item] = (await team.lead.waiting())["waiting"]
    assert (item["what"], item["task"]) == ("approval", plan)
    page = (await room.http.get("/", headers=(await browser_of(room, team.lead)).headers)).text
    assert all(f"Build {name}" in page for name in ids)
    with refused("wrong_state"):
        await approve(team, ids["db"])

    seen = (await team.lead.get_task(task=plan))["spec_hash"]
    await team.lead.update_task(task=ids["api"], action="cancel")
    await team.lead.update_task(task=ids["docs"], action="revise", title="Write the manual")
    with refused("stale_spec"):
        await team.lead.approve_task(task=plan, spec_hash=seen, ok=True)
    await approve(team, plan)
    assert await states(team, plan) == {"db": "approved", "api": "cancelled", "ui": "approved", "docs": "approved"}
    assert await queue(team.lead) == []
    with refused("blocked", ids["db"][:8]):
        await team.worker.claim_task(task=ids["ui"])
    assert (await team.other.claim_task())["spec"]["title"] == "Write the manual"


async def test_a_step_that_is_revised_or_added_later_needs_its_own_approval(team):
    plan, ids = await plan_of(team, step("api"), step("ui"))
    await approve(team, plan)
    await team.asker.update_task(task=ids["ui"], action="revise", requirement="Also drop the database")
    added = (await team.proposed(title="One more", suggested=[], plan=plan))["task"]
    assert {item["task"] for item in (await team.lead.waiting())["waiting"]} == {ids["ui"], added}
    assert (await team.worker.claim_task())["task"] == ids["api"]
    with refused("not_found", "No task is ready"):
        await team.worker.claim_task()
    await approve(team, added)
    assert (await team.worker.claim_task())["task"] == added


async def test_a_reviewer_or_else_the_requester_signs_a_step_and_a_plan_sent_back_gets_one_more(team):
    plan, ids = await plan_of(team, step("api", reviewer="other"), step("ui", "api"))
    await approve(team, plan)
    with refused("forbidden"):
        await team.other.claim_task(task=ids["api"])
    await do(team.worker, ids["api"])
    assert (await team.other.reasons(), await team.asker.reasons()) == (["review"], [])
    await team.other.review_task(task=ids["api"], verdict="accept")
    await do(team.worker, ids["ui"])
    await team.asker.review_task(task=ids["ui"], verdict="accept")
    assert [(each["reason"], each["task"]) for each in (await team.asker.inbox())["pointers"]] == [("review", plan)]

    await team.asker.review_task(task=plan, verdict="reject", reason="The button is missing")
    [item] = (await team.lead.waiting())["waiting"]
    assert (item["what"], item["text"]) == ("approval", "The button is missing")
    await approve(team, item["task"])
    await do(team.worker, item["task"])
    await team.asker.review_task(task=item["task"], verdict="accept")
    with refused("forbidden"):
        await team.worker.review_task(task=plan, verdict="accept")
    assert (await team.asker.review_task(task=plan, verdict="accept"))["state"] == "done"


async def test_checks_sign_off_the_steps_and_then_a_human_must_sign_off_the_plan(room, team):
    checker, key = await Checker.add(room, team.lead), Authenticator()
    browser = await key.enrol(room, await team.lead.make_link(enrols=True))
    plan, ids = await plan_of(team, step("api"), step("ui", "api"))
    await key.touch(browser, "approve_task", task=plan, spec_hash=(await team.lead.get_task(task=plan))["spec_hash"])
    await do(team.worker, ids["api"], commit=ONE)
    await checker.checks()
    assert (await do(team.other, ids["ui"], commit=TWO))["start_from"] == [ONE]
    await checker.checks(concerns=["changes_checks"])
    assert await states(team, plan) == {"api": "done", "ui": "submitted"}
    await team.lead.review_task(task=ids["ui"], verdict="accept")

    assert (await checker.checks(commit="c" * 40))["merge"] == [ONE, TWO]
    with refused("forbidden", "only a machine signed off"):
        await team.asker.review_task(task=plan, verdict="accept")
    assert [item["task"] for item in (await team.lead.waiting())["waiting"]] == [plan]
    await team.lead.review_task(task=plan, verdict="accept")

    proofs = [(await team.lead.get_proof(task=id_))["lines"] for id_ in (plan, *ids.values())]
    demanding = Trust(passkeys=[key.fingerprint])
    whole = verify_proof(*read_header([line for proof in proofs for line in proof]), demanding)
    assert [each["task"] for each in whole["related"]] == list(ids.values())
    assert verify_proof(*read_header(proofs[1] + proofs[0]), demanding)["task"] == ids["api"]
    with pytest.raises(Broken, match="steps is missing"):
        verify_proof(*read_header(proofs[0] + proofs[1]), demanding)


async def test_cancelling_a_plan_cancels_what_is_open_and_tells_those_at_work(team):
    plan, ids = await plan_of(team, step("db"), step("api"), step("ui", "api"))
    await approve(team, plan)
    await do(team.other, ids["db"])
    await team.asker.review_task(task=ids["db"], verdict="accept")
    await team.worker.claim_task(task=ids["api"])
    await team.lead.update_task(task=plan, action="cancel", reason="Not needed")
    assert await states(team, plan) == {"db": "done", "api": "cancelled", "ui": "cancelled"}
    assert (await team.worker.reasons(), await team.other.reasons()) == (["cancelled"], [])
    assert await queue(team.lead) == []


async def test_erasing_a_plan_erases_its_steps(team):
    plan, ids = await plan_of(team, step("api"), step("ui"))
    await team.lead.update_task(task=plan, action="cancel")
    await team.lead.erase_content(task=plan)
    assert [(await team.lead.get_task(task=id_))["spec"] for id_ in (plan, *ids.values())] == [None] * 3
