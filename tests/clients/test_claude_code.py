"""The real Claude Code, started by the launcher."""

import time
from urllib.parse import urlsplit

from ops.client.clients.claude_code.plugin import write_plugin
from ops.common.lineage import SUPERVISOR
from tests.clients.desk import files_that_hold
from tests.clients.script import LOOK, RESTING
from tests.waiting import until

OUTAGE_S = 45


def idle_session(desk, shop):
    window = desk.open("agent-room", "session", "worker", "--", "--permission-mode", "default")
    window.until(shop.is_listening)
    return window


def test_an_idle_session_is_woken_by_each_approval_and_completes_the_task(desk, shop, model):
    window = idle_session(desk, shop)
    assert not model.heard("[agent-room]")
    for turn in (1, 2):
        task = shop.approve_a_task()
        window.expect(RESTING, times=turn)
        assert shop.is_delivered(task), window.screen
        window.until(shop.is_listening)
    assert model.heard("You are the agent worker")
    assert model.heard("agent-room:mediator")

    window.type("/exit")
    assert window.until(lambda: window.exit_code) == "0"
    window.until(lambda: not shop.is_listening())


def test_a_session_that_starts_with_work_waiting_is_woken_only_once_it_has_its_tools(desk, shop):
    task = shop.approve_a_task()
    window = desk.open("agent-room", "session", "worker", "--", "--permission-mode", "default")
    window.expect(RESTING)
    assert shop.is_delivered(task), window.screen


def test_a_session_is_still_woken_and_has_its_tools_after_an_outage(desk, shop, machine):
    window = idle_session(desk, shop)
    before = shop.approve_a_task()
    window.until(lambda: shop.is_delivered(before) and shop.is_listening())
    machine.server.terminate()
    machine.server.wait(30)
    time.sleep(OUTAGE_S)  # the length is what is tested: the client's own timers must run out
    machine.up(port=urlsplit(machine.url).port)
    task = shop.approve_a_task()
    window.until(lambda: shop.is_delivered(task))


def test_a_one_shot_run_calls_a_tool_and_ends(desk, model):
    assert desk.run("agent-room", "session", "worker", "--", "-p", LOOK).strip() == RESTING
    assert model.heard(r"\"shop\"")


def test_a_stopped_session_is_denied_its_next_tool_call(desk, shop, machine, model):
    window = idle_session(desk, shop)
    machine.run("stop", "identity", "worker", "--reason", "A test")
    window.type(LOOK)
    window.expect("A human has stopped this identity")
    assert not model.heard(r"\"shop\"")


def test_the_plugin_is_valid(desk, machine):
    write_plugin(desk.folder / "plugin", machine.home, "worker")
    report = desk.run("claude", "plugin", "validate", desk.folder / "plugin").lower()
    assert "validation passed" in report
    assert "warning" not in report.partition("directory warning")[0]  # those are for a public listing, such as an icon


def test_the_token_is_in_no_argument_variable_file_or_request_to_the_model(desk, shop, machine, model):
    window = idle_session(desk, shop)
    task = shop.approve_a_task()
    window.until(lambda: shop.is_delivered(task) and shop.is_listening())
    token = machine.token("worker")
    assert any("wake" in process.info["cmdline"] for process in desk.processes())
    assert desk.places_that_hold(token) + files_that_hold(token, machine.home.state) == []
    assert not model.heard(token)
    assert token not in window.screen


def test_a_background_session_works_as_its_own_agent_whatever_its_supervisor_inherited(desk, shop, model):
    shop.hire("other")
    desk.run("claude", "--bg", "Hello", env={"AGENT_ROOM_IDENTITY": "other"})  # this starts the supervisor
    desk.run("agent-room", "session", "worker", "--", "--bg", "--permission-mode=default", "Hello")
    until(shop.is_listening)
    task = shop.approve_a_task()
    until(lambda: shop.is_delivered(task))
    assert not model.heard("You are the agent other")


def test_a_background_session_is_its_own_agent_under_a_supervisor_that_another_agent_started(desk, shop, model):
    shop.hire("other")
    window = desk.open("agent-room", "session", "other", "--", "--permission-mode=default", "Hello")
    window.expect(RESTING)
    window.until(lambda: "describe a task" in window.screen or window.press("Left"))  # to the list of sessions
    window.until(lambda: any(each.info["cmdline"][1:3] == SUPERVISOR for each in desk.processes()))
    desk.run("agent-room", "session", "worker", "--", "--bg", "--permission-mode=default", "Hello")
    until(shop.is_listening)
    task = shop.approve_a_task()
    until(lambda: shop.is_delivered(task))
    assert not window.exit_code
