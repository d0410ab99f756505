"""A decision lands only on what the human saw, with several items on the page."""

import json
import random
from pathlib import Path

import pytest
from playwright.sync_api import expect

from ops.common.credentials import human_token
from tests.browser import PHONE, SPEC, desk_at
from tests.processes import Api
from tests.room import refused

TITLES = ("Alpha", "Bravo", "Charlie", "Delta")


def button(card, name):
    return card.get_by_role("button", name=name, exact=True)


@pytest.mark.parametrize(
    ("state", "verdict", "then"), [("proposed", "Approve", "approved"), ("submitted", "Accept", "done")]
)
def test_a_double_tap_decides_one_task_and_its_card_stays_as_a_line(running, chromium, state, verdict, then):
    with desk_at(running, chromium, **PHONE) as desk:
        desk.shop()
        tasks = [desk.task(title, state) for title in TITLES]
        desk.go("/")
        for at, gap_ms in enumerate((150, 400)):
            place, below = desk.rest_on(button(desk.card(TITLES[at]), verdict)), desk.card(TITLES[at + 1])
            top = below.bounding_box()["y"]
            desk.page.touchscreen.tap(*place)
            desk.page.wait_for_timeout(gap_ms)
            desk.page.touchscreen.tap(*place)
            expect(desk.card(TITLES[at]).locator(".status")).to_contain_text(f"“{TITLES[at]}”")
            assert abs(below.bounding_box()["y"] - top) < 2
        assert [desk.state(task) for task in tasks] == [then, then, state, state]
        assert desk.reasons("wren") == ["assigned"] * 2 * (state == "proposed")
        desk.page.keyboard.press("j")
        assert desk.card("Alpha").bounding_box()["height"] < 100


def test_a_tap_on_a_slow_network_is_not_lost_to_a_page_whose_script_has_yet_to_load(desk):
    desk.shop()
    task = desk.task("Alpha")
    slow = {"offline": False, "latency": 300, "downloadThroughput": -1, "uploadThroughput": -1}
    (devtools := desk.page.context.new_cdp_session(desk.page)).send("Network.enable")
    devtools.send("Network.setCacheDisabled", {"cacheDisabled": True})
    devtools.send("Network.emulateNetworkConditions", slow)
    desk.page.goto(desk.machine.url, wait_until="commit")
    desk.click("Approve")
    desk.says("Approved")
    assert desk.state(task) == "approved"


def test_a_revised_task_keeps_its_place_and_is_refused_until_it_is_opened_on_purpose(desk):
    desk.shop()
    first, *others = [desk.task(f"Task {number:02}") for number in range(23)]
    desk.go("/")
    card = desk.card("Task 00")
    card.get_by_label("A note for the assignee").fill("Go ahead")
    place = desk.rest_on(button(card, "Approve"))
    for requirement in ("Find and open it.", "Find and open it today."):
        desk.lead.api("update_task", task=first, action="revise", requirement=requirement)
    expect(card).to_contain_text("This has changed")
    for _ in range(2):
        desk.page.keyboard.press("Enter")
    desk.page.mouse.click(*place)
    desk.says("Nothing was done")
    assert desk.reasons("wren") == []

    desk.click("Show the new version", card)
    expect(card.locator(".changed ins")).to_have_text(["and open", "today"])
    desk.lead.api("update_task", task=first, action="revise", requirement="Find and close it today.")
    desk.click("Show the new version", card)
    expect(card.locator(".changed del")).to_have_text(["open"])
    expect(card.get_by_label("A note for the assignee")).to_have_value("Go ahead")
    desk.click("Approve", card)
    desk.says("Approved “Task 00” for wren")
    assert [pointer["task"] for pointer in desk.call("wren", "inbox")["pointers"]] == [first]
    assert {desk.state(task) for task in others[:3]} == {"proposed"}


def test_enter_in_the_reason_sends_back_and_the_third_time_says_first_that_it_cancels(desk):
    desk.shop()
    tasks = [desk.task(title, "submitted") for title in TITLES[:3]]
    for number in "23":
        desk.deliver_again(tasks[2], f"Delivery {number}")
    desk.go("/")
    for title, key in (("Alpha", "Enter"), ("Bravo", "Control+Enter")):
        desk.card(title).get_by_label("What must change").fill("Tests fail")
        desk.page.keyboard.press(key)
        desk.says(f"Sent “{title}” back")
    expect(desk.page.get_by_role("link", name="All 1")).to_be_visible()  # a tap counts only once nothing moves
    last = desk.card("Charlie")
    expect(last).to_contain_text("sending it back cancels the task")
    expect(last).to_contain_text("Name the protocol too")
    last.get_by_label("What must change").fill("Still wrong")
    desk.click("Send back and cancel", last)
    desk.says("which cancelled it")
    assert "cancels “Charlie” for good" in desk.asked[-1]
    assert [desk.state(task) for task in tasks] == ["rework", "rework", "cancelled"]
    assert desk.reasons("wren") == ["rework", "rework", "cancelled"]


def test_a_page_that_has_not_heard_of_a_second_delivery_cannot_accept_it(desk):
    desk.shop()
    task, _ = (desk.task(title, "submitted") for title in TITLES[:2])
    desk.page.route_web_socket("**/live*", lambda _: None)
    desk.go("/")
    desk.deliver_again(task, "Second delivery")
    desk.click("Accept", desk.card("Alpha"))
    expect(desk.card("Alpha")).to_contain_text("newer delivery")
    assert desk.state(task) == "submitted"
    desk.click("Show the new version")
    expect(desk.card("Alpha")).to_contain_text("Second delivery")
    desk.click("Accept", desk.card("Alpha"))
    desk.says("Accepted “Alpha” as done")


def test_withdrawing_an_objection_twice_drops_no_tension(desk):
    desk.shop()
    tension, _ = (
        desk.call("wren", "govern", action="propose", text=text, policy={"claim_s": 172800})["tension"]
        for text in TITLES[:2]
    )
    desk.lead.api("govern", action="object", tension=tension, text="Too long")
    desk.page.route_web_socket("**/live*", lambda _: None)
    desk.go("/c/shop/governance")
    expect(desk.card("Alpha")).to_contain_text("set the claim length to 48 hours (now 4 hours)")
    desk.call("wren", "govern", action="propose", tension=tension, policy={"claim_s": 7200})
    with desk.page.expect_request("**/api/withdraw_objection") as sent:
        desk.click("Withdraw your objection")
    desk.says("Withdrew your objection")
    with refused("stale_spec"):
        desk.lead.api("withdraw_objection", **sent.value.post_data_json | {"key": None})
    assert [each["state"] for each in desk.lead.api("list_tensions")["tensions"]] == ["proposed"] * 2
    assert "tension_dropped" not in desk.reasons("wren")


def test_resume_acts_on_its_own_row_when_two_tenants_have_an_agent_of_one_name(desk, running, chromium):
    desk.shop()
    desk.lead.api("stop", level="identity", name="wren", reason="Theirs")
    with desk_at(running, chromium, human_token(running.home)) as owner:
        owner.shop()
        owner.lead.api("stop", level="identity", name="wren", reason="Ours")
        owner.go("/switches")
        row = owner.page.locator("li").filter(has_text="Theirs")
        expect(row).to_contain_text(f"wren in the tenant {desk.lead.api('status')['tenant']}")
        owner.click("Resume", row)
        owner.says("Resumed wren")
        assert desk.call("wren", "status")["name"] == "wren"
        with refused("stopped"):
            owner.call("wren", "status")
        owner.lead.api("resume", level="identity", name="wren")


def test_reassigning_freeing_and_cancelling_do_only_what_they_say(desk):
    page = desk.page
    desk.shop()
    live, dead = desk.task("Alpha", "claimed"), desk.task("Bravo", "approved")
    stuck = desk.task("Charlie", "approved", depends_on=[live, dead])
    desk.lead.api("update_task", task=dead, action="cancel")
    desk.go("/")
    desk.click("Free it from “Bravo”")
    desk.says("Freed “Charlie”")
    assert desk.lead.api("get_task", task=stuck)["spec"]["depends_on"] == [live]

    desk.go(f"/c/shop/tasks/{live}")
    page.get_by_text("Reassign…").click()
    desk.click("Reassign the task")
    desk.says("wren already has this task, so nothing was changed")
    assert (desk.state(live), desk.reasons("wren")) == ("claimed", [])
    page.get_by_text("Cancel…").click()
    expect(page.locator("details[open]").last).to_contain_text("strands what waits for it: “Charlie”")
    page.get_by_label("Why cancel it").fill("No longer needed")
    desk.click("Cancel the task")
    desk.says("Cancelled “Alpha”. No waker listens for wren")
    [pointer] = desk.call("wren", "inbox")["pointers"]
    assert (pointer["reason"], desk.call("wren", "get_message", seq=pointer["seq"])["body"]) == (
        "cancelled",
        "No longer needed",
    )


def test_what_locks_someone_out_says_so_first(desk):
    page = desk.page
    desk.shop()
    desk.report()
    desk.go("/c/shop/members")
    page.get_by_label("On the machine").fill("laptop")
    page.get_by_label("the agents").fill("heron")
    desk.click("Make an invite")
    expect(page.locator("#invite output")).to_contain_text("laptop is reporting")
    page.get_by_label("Replace a machine").check()
    desk.click("Make an invite")
    expect(page.locator("dialog")).to_contain_text("works only on the machine that runs the room", use_inner_text=True)
    desk.click("Done")

    desk.agrees = False
    desk.click("Take the role contributor from wren")
    assert "wren is then out of shop" in desk.asked[-1]
    assert desk.call("wren", "status")["circles"]
    desk.agrees = True
    page.locator("#member-lead").get_by_label("Revoke token").click()
    assert "you are signed out everywhere" in desk.asked[-1]
    page.get_by_text("Has your token ended?").click()
    expect(page.get_by_text("agent-room invite YOUR-NAME")).to_be_visible()


WITNESS = Path(__file__).with_name("witness.js").read_text()


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.slow
def test_each_decision_is_for_a_version_that_stood_under_its_input_for_half_a_second(desk, running, seed):
    page, dice = desk.page, random.Random(seed)
    desk.shop()
    token = desk.lead.api("create_identity", name="mara", kind="human")["token"]
    desk.lead.api("assign_role", identity="mara", role="lead-link")
    for number in range(5):
        desk.task(f"Task {number}")
    page.set_viewport_size({"width": 1280, "height": 2400})
    desk.go("/")
    page.evaluate(WITNESS)
    approve = page.locator("[data-op=approve_task] button:visible")

    def places(controls):
        boxes = controls.evaluate_all("all => all.map(each => each.getBoundingClientRect())")
        return [(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2) for box in boxes]

    with Api.at(running.url, token) as mara:

        def disturb(step):
            waiting = [item["task"] for item in mara.api("waiting")["waiting"]]
            what = dice.choice(["revise", "revise", "arrive", "reject", "nothing"]) if waiting[3:] else "arrive"
            if what == "arrive":
                mara.api("create_task", **SPEC | {"title": f"Arrival {step}"})
            elif what == "revise":
                mara.api("update_task", task=dice.choice(waiting[:3]), action="revise", requirement=f"Take {step}")
            elif what == "reject":
                mara.api("reject_task", task=dice.choice(waiting[:3]))

        for step in range(22):
            if opening := places(page.locator("[data-release]:visible")):
                page.mouse.click(*dice.choice(opening))
            aims, how = places(approve)[:3], dice.choice(["tap", "double tap", "double tap", "enter"])
            aim = dice.choice(aims or [(5, 5)])
            page.mouse.move(*aim)
            if how == "enter":
                page.mouse.click(aim[0] - 400, aim[1])
            disturb(step)
            page.wait_for_timeout(dice.choice([0, 100, 300, 800]))
            for _ in range(1 if how == "tap" else 2):
                page.keyboard.press("Enter") if how == "enter" else page.mouse.click(*aim)
                page.wait_for_timeout(dice.randint(150, 400))

    witnessed = page.evaluate("approvals")
    approved = [
        each["entry"]["data"]
        for each in map(json.loads, desk.lead.api("export_page")["lines"])
        if each["entry"]["kind"] == "task.approved"
    ]
    assert len(approved) >= 3
    for data in approved:
        [given] = [each["input"] for each in witnessed if each["sent"]["spec_hash"] == data["spec_hash"]][:1]
        assert (given["task"], given["spec_hash"]) == (data["task"], data["spec_hash"])
        assert given["stood_ms"] >= 500
    assert {pointer["task"] for pointer in desk.call("wren", "inbox")["pointers"]} <= {
        data["task"] for data in approved
    }


def test_a_plan_is_edited_and_approved_on_its_one_card(desk):
    desk.shop()
    words = {"requirement": "Any.", "criteria": ["It works"]}
    steps = [{"name": name, "title": f"Build the {name}"} | words for name in ("api", "form", "mail")]
    plan = desk.task("Coupons", suggested=[], steps=steps)
    desk.go("/")
    card = desk.card("Coupons")
    form, mail = (card.locator(".step", has_text=name) for name in ("form", "mail"))
    mail.get_by_text("Strike out…").click()
    desk.click("Strike it out", mail)
    expect(button(card, "Approve all 2 steps")).to_be_visible()
    form.get_by_text("Edit…").click()
    form.get_by_label("Title").fill("Build a short form")
    desk.click("Save the step", form)
    expect(form.get_by_role("heading")).to_have_text("Build a short form")
    desk.click("Approve all 2 steps", card)
    desk.says("Approved “Coupons”")
    found = desk.lead.api("get_task", task=plan)["steps"]
    assert [step["state"] for step in found] == ["approved", "approved", "cancelled"]
