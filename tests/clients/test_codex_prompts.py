"""The real Codex's prompts, answered in the room or in its own dialog."""

import json
import signal
import sys

import pytest

from bus import limits
from tests.clients.script import RESTING, order
from tests.waiting import PATIENCE_S, until

DIALOG = "Would you like to"
ESCALATED = {"sandbox_permissions": "require_escalated", "justification": "To note it"}
TOUCH = order("exec_command", cmd="echo once >> ran", **ESCALATED)
PATCH = "apply_patch <<'EOF'\n*** Begin Patch\n{}\n*** End Patch\nEOF"
REACH = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1]); print('REACHED'.lower())"


def session(desk, *arguments):
    return desk.open("agent-room", "session", "worker", "--client", "codex", "--", *arguments)


def api(shop, op, **arguments):
    with shop.machine.api() as server:
        return server.api(op, **arguments)


def items(shop):
    return [item for item in api(shop, "waiting")["waiting"] if item["what"] == "prompt"]


def the_prompt(window, shop):
    [item] = window.until(lambda: items(shop))
    return api(shop, "get_prompt", prompt=item["prompt"])


def allow(shop, prompt):
    shop.machine.run("allow", prompt["prompt"], "--prompt-hash", prompt["prompt_hash"], "--yes")


def sensed(desk):
    return [each["state"] for each in json.loads(desk.run("agent-room", "fleet-report", "--print"))["sessions"]]


def presence(shop):
    return next(each["presence"] for each in api(shop, "members", circle="shop")["members"] if each["name"] == "worker")


def app_servers(desk):
    return [process for process in desk.processes() if "app-server" in process.info["cmdline"]]


def turn_contexts(desk):
    lines = [line for file in sorted(desk.folder.rglob("rollout-*.jsonl")) for line in file.read_text().splitlines()]
    return [record["payload"] for record in map(json.loads, lines) if record["type"] == "turn_context"]


def test_a_command_waits_and_is_allowed_once(desk, shop):
    window = session(desk, f"{TOUCH} {TOUCH}")
    prompt = the_prompt(window, shop)
    assert prompt["shown"]["text"].splitlines() == [
        "/bin/bash -lc 'echo once >> ran'",
        "# Codex may run this outside its sandbox.",
        '# reason: "To note it"',
    ]
    assert prompt["shown"]["folder"] == str(desk.project)
    assert sensed(desk) == ["waiting"]
    assert presence(shop) == "waiting"
    assert not (desk.project / "ran").exists()

    allow(shop, prompt)
    window.until((desk.project / "ran").exists)
    again = the_prompt(window, shop)
    assert (desk.project / "ran").read_text() == "once\n"
    allow(shop, again)
    window.expect(RESTING)
    window.until(lambda: presence(shop) == "idle")
    assert (desk.project / "ran").read_text() == "once\nonce\n"


def test_a_denials_reason_reaches_the_model_with_the_denial(desk, shop, model):
    window = session(desk, TOUCH)
    api(shop, "deny_prompt", prompt=the_prompt(window, shop)["prompt"], reason="Use the staging copy")
    window.expect(RESTING)
    assert "Use the staging copy" in next(request for request in model.requests if "rejected by user" in request)
    assert not (desk.project / "ran").exists()


@pytest.mark.parametrize("key", ["y", "Escape"])
def test_an_answer_in_the_terminal_takes_the_item_away(desk, shop, key):
    window = session(desk, order("exec_command", cmd="touch ran; sleep 600", yield_time_ms=30_000, **ESCALATED))
    the_prompt(window, shop)
    window.expect(DIALOG)
    window.press(key)
    window.until(lambda: not items(shop))
    assert sensed(desk) == ["working" if key == "y" else "idle"]
    assert (desk.project / "ran").exists() == (key == "y")


def test_edits_show_as_diffs(desk, shop):
    (desk.project / "old").write_text("one\n")
    first = order("exec_command", cmd=PATCH.format("*** Update File: old\n*** Move to: new\n@@\n-one\n+two"))
    second = order("exec_command", cmd=PATCH.format("*** Add File: more\n+three\n*** Delete File: new"))
    window = session(desk, "--sandbox", "read-only", f"{first} {second}")
    prompt = the_prompt(window, shop)
    assert prompt["shown"]["text"].startswith(
        f"--- {desk.project}/old\n+++ {desk.project}/new\n@@ -1 +1 @@\n-one\n+two"
    )
    allow(shop, prompt)
    window.until((desk.project / "new").exists)
    assert the_prompt(window, shop)["shown"]["text"] == (
        f"--- /dev/null\n+++ {desk.project}/more\n+three\n--- {desk.project}/new\n+++ /dev/null\n-two"
    )


def test_a_question_is_answered_and_a_tool_and_a_permission_are_allowed(desk, shop, model):
    options = [{"label": "Up", "description": "To the next cent"}, {"label": "Even", "description": "As banks do"}]
    orders = (
        order("request_user_input", questions=[{"id": "how", "header": "H", "question": "How?", "options": options}]),
        order("room_inbox", wait_s=0),
        order("request_permissions", permissions={"network": {"enabled": True}}),
    )
    window = session(
        desk,
        *("--enable", "default_mode_request_user_input", "--enable", "request_permissions_tool"),
        *("-c", 'mcp_servers.room.default_tools_approval_mode="prompt"', " ".join(orders)),
    )
    prompt = the_prompt(window, shop)
    assert prompt["shown"]["questions"] == [{"question": "How?", "options": options, "several": False}]
    api(shop, "answer_prompt", prompt=prompt["prompt"], prompt_hash=prompt["prompt_hash"], answers=["Half to even"])
    for detail in ('"wait_s": 0', '"network": {"enabled": true}'):
        prompt = the_prompt(window, shop)
        assert detail in prompt["shown"]["text"]
        allow(shop, prompt)
    window.expect(RESTING)
    answer, inbox, granted = (each["output"] for each in last_input(model) if "output" in each)
    assert "Half to even" in answer
    assert "pointers" in str(inbox)
    assert json.loads(granted)["permissions"]["network"] == {"enabled": True}


def test_a_permission_that_codex_puts_as_a_question_can_only_be_denied(desk, shop, model):
    asks = "--disable", "tool_call_mcp_elicitation", "-c", 'mcp_servers.room.default_tools_approval_mode="prompt"'
    window = session(desk, *asks, order("room_inbox", wait_s=0))
    prompt = the_prompt(window, shop)
    assert (prompt["shown"]["kind"], prompt["shown"]["whole"]) == ("question", False)
    api(shop, "deny_prompt", prompt=prompt["prompt"])
    window.expect(RESTING)
    [result] = (each["output"] for each in last_input(model) if "output" in each)
    assert "pointers" not in str(result)


def last_input(model):
    return max((json.loads(request.partition("\n\n")[2])["input"] for request in model.requests), key=len)


def test_the_dialog_works_while_the_room_is_away(desk, shop):
    window = session(desk, TOUCH)
    the_prompt(window, shop)
    shop.machine.down()
    window.press("y")
    window.expect(RESTING)
    assert (desk.project / "ran").exists()


def test_a_killed_launcher_takes_its_item_and_its_app_server_along(desk, shop):
    window = session(desk, TOUCH)
    the_prompt(window, shop)
    [launcher] = [process for process in desk.processes() if process.info["cmdline"][2:4] == ["session", "worker"]]
    assert app_servers(desk)
    assert set(app_servers(desk)) <= set(launcher.children(recursive=True))
    launcher.send_signal(signal.SIGKILL)
    window.until(lambda: not items(shop) and not app_servers(desk))
    assert not (desk.project / "ran").exists()


@pytest.mark.parametrize(
    ("arguments", "reaches"),
    [((), False), (("-c", "sandbox_workspace_write.network_access=true"), False), (("-sdanger-full-access",), True)],
)
def test_only_a_command_outside_the_sandbox_reaches_the_socket(desk, shop, model, arguments, reaches):
    window = session(desk, *arguments)
    window.expect(RESTING)
    [link] = shop.machine.home.state.rglob("codex.socket")
    assert link.stat().st_mode & 0o077 == 0
    (desk.project / "reach.py").write_text(REACH)
    (desk.project / "socket").symlink_to(link.resolve())
    window.type(order("exec_command", cmd=f"{sys.executable} reach.py socket"))
    window.expect(RESTING, times=2)
    assert model.heard(r"Output:\nreached" if reaches else "PermissionError")


@pytest.mark.parametrize("served", [True, False])
def test_the_users_arguments_keep_their_effect(desk, shop, model, served):
    (desk.folder / ".codex" / "tight.config.toml").write_text("[features]\nshell_tool = false\n")
    no_shell = ("--disable", "shell_tool") if served else ("--profile", "tight")
    window = desk.open(
        *("env", "--chdir", str(desk.folder), "agent-room", "session", "worker", "--client", "codex", "--"),
        *("-s", "read-only", "-a", "never", "--model=other", "-C", "project", *no_shell),
    )
    window.expect(RESTING)
    [turn] = turn_contexts(desk)
    assert (turn["sandbox_policy"]["type"], turn["approval_policy"]) == ("read-only", "never")
    assert (turn["model"], turn["cwd"]) == ("other", str(desk.project))
    assert not model.heard('"name":"exec_command"')
    assert model.heard(r"Answer in haiku 🌸\n\nYou are the agent worker")
    assert bool(app_servers(desk)) == served
    task = shop.approve_a_task()
    window.until(lambda: shop.is_delivered(task))


def test_resuming_takes_this_folders_conversation_and_wakes_for_the_claim(desk, shop, model):
    task = shop.approve_a_task()
    shop.machine.run("call", "room_claim_task", json.dumps({"task": task}), "--identity", "worker")
    (desk.folder / "elsewhere").mkdir()
    with (desk.folder / ".codex" / "config.toml").open("a") as config:
        config.write(f'[projects."{desk.folder / "elsewhere"}"]\ntrust_level = "trusted"\n')
    for folder in ("project", "elsewhere"):
        window = desk.open("codex", "--no-daemon", "-C", str(desk.folder / folder), f"Begun in {folder}")
        window.expect(RESTING)
        window.type("/quit")
        window.until(lambda: window.exit_code)  # noqa: B023
    window = session(desk, "resume", "--last")
    window.expect("Begun in project")
    window.expect(task[:8])
    window.type(order("exec_command", cmd="touch ran", sandbox_permissions="require_escalated"))
    allow(shop, the_prompt(window, shop))
    window.until((desk.project / "ran").exists)


def test_an_agent_that_goes_idle_with_a_claim_is_woken_once_and_then_shown(desk, shop, model):
    task = shop.approve_a_task()
    shop.machine.run("call", "room_claim_task", json.dumps({"task": task}), "--identity", "worker")
    window = session(desk)
    window.expect(RESTING, times=2)
    until(lambda: RESTING in json.dumps(api(shop, "waiting")), patience_s=limits.IDLE_S + PATIENCE_S)
    assert [task[:8] in json.dumps(each) for each in last_input(model)].count(True) == 1
