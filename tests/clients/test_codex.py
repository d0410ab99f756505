"""The real Codex, started by the launcher."""

from tests.clients.desk import files_that_hold
from tests.clients.script import LOOK, RESTING


def idle_session(desk, shop, *arguments, identity="worker"):
    window = desk.open("agent-room", "session", identity, "--client", "codex", "--", *arguments)
    window.expect(RESTING)
    window.until(lambda: shop.is_listening(identity))
    return window


def test_an_idle_session_is_woken_completes_the_task_and_never_sees_the_token(desk, shop, machine, model):
    window = idle_session(desk, shop)
    task = shop.approve_a_task()
    window.expect(RESTING, times=2)
    assert shop.is_delivered(task), window.screen

    token = machine.token("worker")
    assert any("bridge" in process.info["cmdline"] for process in desk.processes())
    assert desk.places_that_hold(token) + files_that_hold(token, machine.home.state) == []
    assert not model.heard(token)

    window.type("/quit")
    assert window.until(lambda: window.exit_code) == "0"
    assert not shop.is_listening()


def test_of_two_sessions_in_one_folder_each_gets_its_own_wakes(desk, shop):
    shop.hire("other")
    windows = {name: idle_session(desk, shop, "--model", "scripted", identity=name) for name in ("worker", "other")}
    tasks = {name: shop.approve_a_task(name) for name in windows}
    for name, window in windows.items():
        window.expect(RESTING, times=2)
        assert shop.is_delivered(tasks[name])
        assert [whose for whose in windows if f"identity {whose}" in window.screen] == [name]


def test_wakes_follow_the_user_to_a_new_conversation(desk, shop):
    window = idle_session(desk, shop, "Hello")
    window.type("/new")
    window.until(lambda: RESTING not in window.screen)
    window.submit("Start afresh", RESTING)
    window.expect(shop.approve_a_task()[:8])


def test_waking_pauses_while_it_is_switched_off(desk, shop, machine):
    window = idle_session(desk, shop)
    machine.home.off_file.touch()
    window.until(lambda: not shop.is_listening())
    task = shop.approve_a_task()
    machine.home.off_file.unlink()
    window.until(lambda: shop.is_delivered(task))


def test_a_one_shot_run_has_the_skill_and_the_users_instructions_calls_a_tool_and_ends(desk, model):
    desk.run("agent-room", "install", "codex", "--identity", "worker")
    printed = desk.run("agent-room", "session", "worker", "--client=codex", "--", "exec", "--skip-git-repo-check", LOOK)
    assert printed.strip() == RESTING
    assert (model.heard("mcp__room"), model.heard("mcp__agent_room")) == (True, False)  # each tool once
    assert model.heard(r"\"shop\"")
    assert model.heard(r"Answer in haiku 🌸\n\nYou are the agent worker")
    assert model.heard("This is the skill agent-room:agent-room")
