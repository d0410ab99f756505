"""The machine's side of prompts and claims: real hooks, run by hand, and a real room."""

import asyncio
import json
import os
import shlex
import subprocess
import sys
from contextlib import contextmanager

import pytest

from bus.prompts import PromptKind, prompt_hash
from ops.client.clients.claude_code.installing import FOLDER
from ops.client.control import process
from ops.client.prompts import asking
from ops.client.prompts.showing import shown
from ops.common.sessions import Session
from tests.processes import Machine
from tests.waiting import until

TOUCH = {"tool_name": "Bash", "tool_input": {"command": "touch x"}}


@pytest.fixture(scope="module")
def room(running):
    running.run("circle", "create", "shop", "--agents", "wren")
    return running


@pytest.fixture
def client():
    """A process that stands for Claude Code."""
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as session:
        yield session
        session.kill()


def api(room, op, **arguments):
    with room.api() as human:
        return human.api(op, **arguments)


def prompts(room):
    return [item for item in api(room, "waiting")["waiting"] if item["what"] == "prompt"]


def hook(machine, name, given, identity="wren", **env):
    reading, writing = os.pipe()
    os.write(writing, json.dumps(given).encode())
    os.close(writing)
    with os.fdopen(reading) as stdin:
        return machine.start("hook", name, "--identity", identity, env=env, stdin=stdin)


@contextmanager
def waiting(room, machine, identity="wren", **env):
    started = hook(machine, "prompt", TOUCH, identity, **env)
    [item] = until(lambda: prompts(room))
    yield started, item
    started.kill()
    until(lambda: not prompts(room))


def decision(started):
    return json.loads(started.communicate(timeout=30)[0])["hookSpecificOutput"]["decision"]


def test_a_prompt_is_decided_or_withdrawn_with_and_without_the_daemon(room, client):
    with waiting(room, room) as (started, item):
        api(room, "deny_prompt", prompt=item["prompt"], reason="Not now.")
        assert decision(started) == {
            "behavior": "deny",
            "message": "Your human denied this in Agent Room. Reason: Not now.",
        }
    process.start(room.home)
    until(lambda: process.running_pid(room.home))
    with waiting(room, room) as (started, item):
        assert item["text"] == "touch x"
        api(room, "allow_prompt", prompt=item["prompt"], prompt_hash=item["prompt_hash"])
        assert decision(started) == {"behavior": "allow"}
    with waiting(room, room):
        pass  # killing the hook withdraws what the daemon holds for it
    with waiting(room, room, CLAUDE_PID=str(client.pid)) as (started, _):
        client.kill()
        assert started.communicate(timeout=30) == ("", "")
    process.stop(room.home)


def test_a_hook_that_would_hide_the_dialog_waits_only_if_that_process_was_told_to(room, client):
    one_shot = {"CLAUDE_PID": str(client.pid), "CLAUDE_CODE_ENTRYPOINT": "sdk-cli"}
    of_another = hook(room, "prompt", TOUCH, **one_shot, AGENT_ROOM_WAITING_PID="1")
    of_subagent = hook(room, "prompt", TOUCH | {"agent_id": "a1"})
    assert [each.communicate(timeout=30) for each in (of_another, of_subagent)] == [("", "")] * 2
    with waiting(room, room, **one_shot, AGENT_ROOM_WAITING_PID=str(client.pid)) as (_, item):
        assert item["text"] == "touch x"


def test_a_machine_reports_text_only_to_the_human_whom_it_accepted_and_while_that_is_on(room, tmp_path):
    def text():
        with waiting(room, laptop, "finch") as (_, item):
            return item["text"]

    *joining, option, name = shlex.split(room.json("machine", "invite", "laptop", "--identity", "finch")["command"])[1:]
    assert (option, name) == ("--human", "lead")
    with Machine(tmp_path / "laptop") as laptop:
        assert "not of mallory" in laptop.run(*joining, "--human", "mallory").stderr
        accepting = "join", room.url, "--human", "lead"
        assert "inside Claude Code" in laptop.run(*accepting, env={"CLAUDECODE": "1"}, code=1).stderr
        assert shlex.join(accepting) in laptop.run("doctor", "--json").stdout
        assert text() is None
        assert "can allow it from afar" in laptop.run(*accepting).stdout
        assert text() == "touch x"
        with waiting(room, laptop, "finch") as (started, item):
            laptop.home.config_file.write_text("[hooks]\nprompts = false\n")
            api(room, "allow_prompt", prompt=item["prompt"], prompt_hash=item["prompt_hash"])
            assert started.communicate(timeout=30) == ("", "")
        assert text() is None
        laptop.run("uninstall", "--all", "--yes")
        assert not laptop.home.human_file.exists()


@pytest.mark.parametrize(
    ("text", "forged", "counts"),
    [
        ("ls", {}, True),
        ("ls", {"prompt": "another"}, False),
        ("ls", {"prompt_hash": "0" * 64}, False),
        ("ls", {"by": "another"}, False),
        ("ls", {"verdict": "answer"}, False),
        ("ls", {"verdict": "maybe"}, False),
        ("ls" * 9000, {}, False),
        ("ls" * 9000, {"verdict": "deny"}, True),
    ],
    ids=lambda value: str(value)[:24],
)
def test_the_machine_checks_each_ruling_itself(room, monkeypatch, text, forged, counts):
    """The real room sends no such ruling, so this one takes its place."""

    async def rule(_, request):
        hashed = prompt_hash(request["prompt"], request["shown"])
        ruling = {"prompt": request["prompt"], "prompt_hash": hashed, "by": request["human"], "verdict": "allow"}
        return ruling | {"reason": None, "answers": []} | forged

    monkeypatch.setattr(asking, "_ruling", rule)
    asked = asking.ask(room.home, "wren", "claude-code", None, shown(PromptKind.COMMAND, "Bash", "/", text))
    assert bool(asyncio.run(asked)) == counts


def test_a_sessions_start_gives_an_older_installed_plugin_the_prompt_hook(room):
    (market := room.home.config / FOLDER).mkdir()
    (market / "identity").write_text("wren")
    room.run("hook", "start", "--identity", "wren")
    assert "PermissionRequest" in json.loads((market / "plugin/hooks/hooks.json").read_text())["hooks"]


def test_a_claim_wakes_a_session_once_when_idle_even_beside_its_waker_and_is_named_at_the_start(room, client):
    spec = {"type": "work", "title": "Fix rounding", "requirement": "Round once.", "criteria": ["Tests pass"]}
    task = api(room, "create_task", circle="shop", **spec, suggested=["wren"])
    room.run("task", "approve", task["task"], "--spec-hash", task["spec_hash"], "--yes")
    room.run("call", "room_claim_task", json.dumps({"task": task["task"]}), "--identity", "wren")
    assert task["task"][:8] in room.run("hook", "start", "--identity", "wren").stdout

    def ending(**given):
        started = hook(room, "wake", {"hook_event_name": "Stop"} | given, CLAUDE_PID=str(client.pid))
        return started.communicate(timeout=30)[1], started.returncode

    Session.enter(room.home, "wren", client.pid).tools_mark.touch()
    waker = hook(room, "wake", {}, CLAUDE_PID=str(client.pid))
    until(lambda: api(room, "ping", identity="wren")["ok"])
    assert ending(background_tasks=[{"status": "running"}]) == ("", 0)
    line, code = ending()
    assert (code, f"1 claim to resume ({task['task'][:8]})" in line) == (2, True)
    assert ending(last_assistant_message="Which rounding?") == ("", 0)
    assert waker.poll() is None
