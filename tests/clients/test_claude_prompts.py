"""The real Claude Code's dialogs, answered from the room and in its own terminal; and a session that stalls."""

import json
import re
import time
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

from bus.limits import IDLE_S
from ops.client.control import process
from ops.common.sessions import live_sessions
from tests.clients.script import AT_ONCE, RESTING, order

DIALOG = "Do you want to proceed?"
LEAVES_S = 5
STALLS_S = 30


def session(desk, *orders, mode="default", name="worker", options=()):
    return desk.open("agent-room", "session", name, *options, "--", "--permission-mode", mode, " ".join(orders))


def prompts(shop, window, count=1):
    """Those that a hook has opened, once there are this many."""

    def opened():
        items = [item for item in shop.items("prompt") if item["prompt"]]
        return len(items) == count and [sorted(items, key=lambda item: item["text"])]

    return window.until(opened)[0]


def seconds_until(window, condition):
    started = time.monotonic()
    window.until(condition)
    print(f"{(seconds := time.monotonic() - started):.1f} s")
    return seconds


def kill(machine):
    [running] = live_sessions(machine.home)
    psutil.Process(running.pid).kill()


def test_a_command_is_allowed_and_another_is_denied_with_a_reason(desk, shop, model):
    window = session(
        desk, order("Bash", command="touch yes", description="List files"), order("Bash", command="touch no")
    )
    [item] = prompts(shop, window)
    assert item["text"] == "touch yes"
    window.expect(DIALOG)
    assert not (desk.project / "yes").exists()
    shop.decide("allow", item)
    window.until((desk.project / "yes").exists)
    [item] = prompts(shop, window)
    shop.decide("deny", item, reason="Use the staging database.")
    window.expect(RESTING)
    assert model.heard("Use the staging database.")
    assert not (desk.project / "no").exists()


def test_an_edit_is_shown_as_a_diff_and_allowed(desk, shop):
    (file := desk.project / "cart.py").write_text("round(a)\nround(b)\n")
    edit = order("Edit", file_path=str(file), old_string="round", new_string="floor", replace_all=True)
    window = session(desk, order("Read", file_path=str(file)), edit)
    [item] = prompts(shop, window)
    assert item["text"] == f"# replace_all: true\n--- {file}\n+++ {file}\n@@ -1 +1 @@\n-round\n+floor\n"
    shop.decide("allow", item)
    window.until(lambda: file.read_text() == "floor(a)\nfloor(b)\n")


def test_a_question_is_answered(desk, shop, model):
    options = [{"label": "Up", "description": "Always"}, {"label": "Even", "description": "As banks do"}]
    question = {"question": "Round how?", "header": "Rounding", "options": options, "multiSelect": False}
    window = session(desk, order("AskUserQuestion", questions=[question]))
    [item] = prompts(shop, window)
    assert item["text"] == "Round how?\n1. Up: Always\n2. Even: As banks do"
    shop.decide("answer", item, answers=["Towards zero"])
    window.expect(RESTING)
    assert model.heard("Towards zero")


def test_a_plan_is_approved_only_as_it_was_shown(desk, shop, model):
    window = session(desk, "Plan it", mode="plan")
    window.expect(RESTING)
    plan = Path(re.search(r'/[^ "]*/plans/[\w-]+\.md', "".join(model.requests))[0])
    plan.parent.mkdir(exist_ok=True)
    plan.write_text("Round once.")
    plan.with_name("of-another-session.md").write_text("Drop the tables.")
    window.press(f"{order('ToolSearch', query='select:ExitPlanMode')} {order('ExitPlanMode')}")
    window.submit(" Go", "Round once.")
    [first] = prompts(shop, window)
    assert (first["kind"], first["text"]) == ("plan", "Round once.")
    plan.write_text("Round twice.")
    shop.decide("allow", first)
    [second] = prompts(shop, window)
    assert second["text"] == "Round twice."
    assert not model.heard("approved your plan")
    shop.decide("allow", second)
    window.until(lambda: model.heard("approved your plan"))
    assert any("Round twice." in request.partition("approved your plan")[2] for request in model.requests)
    window.expect("manual mode on")  # approving a plan allows none of its edits


@pytest.mark.parametrize("ending", ["Enter", "Escape", "kill"])
def test_an_item_leaves_when_the_terminal_answers_first_or_the_session_dies(desk, shop, machine, ending):
    window = session(desk, order("Bash", command="touch begun; sleep 100"))
    prompts(shop, window)
    window.expect(DIALOG)
    time.sleep(3)  # so that the sensor has seen the dialog too
    kill(machine) if ending == "kill" else window.press(ending)
    assert seconds_until(window, lambda: not shop.items("prompt")) < LEAVES_S
    watched_until = time.monotonic() + LEAVES_S
    while time.monotonic() < watched_until:
        assert not shop.items("prompt")
    assert (desk.project / "begun").exists() == (ending == "Enter")


@pytest.mark.parametrize(("first", "later"), ["ab", "ba"])
def test_of_two_prompts_at_once_each_is_answered_by_itself(desk, shop, model, first, later):
    for name in "ab":
        (desk.folder / name).write_text(f"content of {name}")
    # Claude Code shows first the dialog whose pre-tool hooks end first, so a slow hook fixes the order.
    slow = {"type": "command", "command": f"if grep -qF '{desk.folder / later}\"'; then sleep 2; fi"}
    (desk.project / ".claude").mkdir(exist_ok=True)
    (desk.project / ".claude/settings.json").write_text(json.dumps({"hooks": {"PreToolUse": [{"hooks": [slow]}]}}))
    window = session(desk, AT_ONCE, *(order("Read", file_path=str(desk.folder / name)) for name in "ab"))
    second = prompts(shop, window, 2)["ab".index(later)]
    window.expect("1 of 2")
    window.expect(f"Read({desk.folder / first})")
    window.press("Enter")
    assert seconds_until(window, lambda: prompts(shop, window) == [second]) < LEAVES_S
    shop.decide("deny", second, reason="One is enough.")
    window.expect(RESTING)
    heard = [model.heard(text) for text in (f"content of {first}", f"content of {later}", "One is enough.")]
    assert heard == [True, False, True]


def test_a_subagents_dialog_opens_as_ever_and_the_room_learns_that_it_waits(desk, shop):
    helper = order("Agent", description="Help", prompt=order("Bash", command="touch helped"))
    window = session(desk, helper)
    window.expect(DIALOG)
    [item] = window.until(lambda: shop.items("prompt"))
    assert item["prompt"] is None
    window.press("Enter")
    window.until((desk.project / "helped").exists)
    assert seconds_until(window, lambda: not shop.items("prompt")) < LEAVES_S


def test_a_long_command_leaves_the_queue_while_another_dialog_is_still_open(desk, shop):
    later = order("Bash", command="sleep 4"), order("Bash", command="touch helped")
    helper = order("Agent", description="Help", prompt=" ".join(later))
    window = session(desk, helper, order("Bash", command="touch 'begun'; sleep 100"))
    prompts(shop, window)
    window.expect("1 of 2")
    window.press("Enter")
    window.expect("touch helped")
    assert seconds_until(window, lambda: prompts(shop, window, 0) == []) < LEAVES_S
    assert (desk.project / "begun").exists()


def test_a_prompt_outlasts_a_restart_of_the_daemon_and_of_the_server(desk, shop, machine):
    window = session(desk, order("Bash", command="touch yes"))
    [first] = prompts(shop, window)
    assert process.stop(machine.home)
    window.until(lambda: prompts(shop, window) != [first])
    [before] = prompts(shop, window)
    machine.down()
    machine.up(port=urlsplit(machine.url).port)
    [after] = prompts(shop, window)
    assert after["prompt"] == before["prompt"]
    shop.decide("allow", after)
    window.until((desk.project / "yes").exists)


def test_a_one_shot_run_waits_for_the_room_only_if_its_launcher_asks(desk, shop):
    run = "--", "--permission-mode", "default", "-p", order("Bash", command="touch yes")
    assert desk.run("agent-room", "session", "worker", *run).strip() == RESTING
    assert not (desk.project / "yes").exists()
    window = desk.open("agent-room", "session", "worker", "--wait-for-prompts", *run)
    shop.decide("allow", *prompts(shop, window))
    assert window.until(lambda: window.exit_code) == "0"
    assert (desk.project / "yes").exists()


def claim(shop):
    task = shop.approve_a_task()
    shop.machine.run("call", "room_claim_task", f'{{"task": "{task}"}}', "--identity", "worker")
    return task


def test_a_session_that_starts_with_a_claim_is_woken_and_then_shown_with_its_last_words(desk, shop, model):
    task = claim(shop)
    window = session(desk)
    window.expect(RESTING, times=2)
    assert model.heard(f"You still hold a claim on these tasks: {task[:8]}")
    assert model.heard(f"1 claim to resume ({task[:8]})")
    time.sleep(IDLE_S / 2)  # the room waits for longer than `until` does
    [item] = window.until(lambda: shop.items("stalled"))
    assert (item["task"], item["why"], item["said"]) == (task, "idle", RESTING)
    assert window.screen.count(RESTING) == 2


def test_a_turn_that_ends_while_a_background_task_runs_is_still_at_work(desk, shop, model):
    claim(shop)
    window = session(desk, order("Bash", command="sleep 100", run_in_background=True))
    window.until(lambda: RESTING in window.screen and shop.is_listening())
    time.sleep(IDLE_S + LEAVES_S)  # the length is what is tested
    assert max(request.count("1 claim to resume") for request in model.requests) == 1  # at its start
    assert (shop.presence(), shop.waiting()) == ("working", [])


def test_a_killed_sessions_task_is_finished_by_another_from_its_notes(desk, shop, machine, model):
    shop.hire("relief")
    task = claim(shop)
    window = session(desk)
    window.expect(RESTING, times=2)
    window.press(order("room_update_task", task=task, action="note", reason="Only the tax is left."))
    window.type(" Go")
    window.until(lambda: model.heard('"tool_result"'))
    kill(machine)
    assert seconds_until(window, lambda: [item["why"] for item in shop.items("stalled")] == ["ended"]) < STALLS_S
    model.requests.clear()
    shop.reassign(task, "relief")
    window = session(desk, name="relief")
    window.until(lambda: shop.is_delivered(task))
    assert model.heard("Only the tax is left.")
    assert not shop.items("stalled")
