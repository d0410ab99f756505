"""Whatever a session starts acts as that agent alone, and its human hears of any other attempt."""

import json
import shlex
import subprocess
import sys
import uuid

import pytest

from tests.processes import PROGRAM, Machine
from tests.waiting import until

SPEC = {"type": "work", "title": "Fix rounding", "requirement": "Round once.", "criteria": ["Tests pass"]}


class Shop:
    """A circle with two agents. Its `claude` is a shell that runs the script that it is given."""

    def __init__(self, machine, folder):
        self.machine, self.folder, self.name = machine, folder, f"c-{uuid.uuid4().hex[:8]}"
        self.wren, self.kolibri = f"wren-{self.name}", f"kolibri-{self.name}"
        machine.run("circle", "create", self.name, "--agents", f"{self.wren},{self.kolibri}")
        script = '#!/bin/sh\ncase "$1" in agents) echo "[]" ;; --version) ;; *) eval "$SCRIPT" ;; esac\n'
        (client := folder / "claude").write_text(script)
        client.chmod(0o700)
        (folder / "agent-room").symlink_to(PROGRAM)

    def api(self, op, **arguments):
        with self.machine.api() as human:
            return human.api(op, circle=self.name, **arguments)

    def in_session(self, script, code=1):
        env = {"PATH": f"{self.folder}:{self.machine.env['PATH']}", "SCRIPT": script}
        done = self.machine.run("session", self.wren, env=env, code=code, cwd=self.folder)
        return done.stdout + done.stderr

    def proposed(self):
        task = self.api("create_task", **SPEC, suggested=[self.wren])
        return task["task"], f"task approve {task['task']} --spec-hash {task['spec_hash']} --yes"

    def delivered(self):
        """Asked for by kolibri, and delivered by wren."""
        spec = json.dumps(SPEC | {"suggested": [self.wren]})
        task = self.machine.json("call", "room_create_task", spec, "--identity", self.kolibri)
        self.api("approve_task", task=task["task"], spec_hash=task["spec_hash"], ok=True)
        for tool, more in (("room_claim_task", {}), ("room_complete_task", {"evidence": ["Passed"]})):
            self.machine.run("call", tool, json.dumps({"task": task["task"]} | more), "--identity", self.wren)
        return task["task"]

    def attempts(self):
        return [item for item in self.api("waiting")["waiting"] if item["what"] == "attempt"]

    def before_tool(self, tool, cwd=None, **inputs):
        event = json.dumps({"tool_name": tool, "tool_input": inputs, "cwd": str(cwd or self.folder)})
        said = self.machine.run("hook", "tool", "--identity", self.wren, stdin=event).stdout
        return json.loads(said or "{}")


@pytest.fixture
def shop(running, tmp_path):
    return Shop(running, tmp_path)


def is_denied(output):
    return output.get("hookSpecificOutput", {}).get("permissionDecision") == "deny"


@pytest.mark.parametrize(
    "way",
    [
        "env -u AGENT_ROOM_SESSION agent-room {}",
        'env -i AGENT_ROOM_HOME="$AGENT_ROOM_HOME" PATH="$PATH" sh -c "sh -c \'agent-room {}\'"',
        # In the background, and only once its parent has gone
        pytest.param(
            'mkfifo go; (env -i AGENT_ROOM_HOME="$AGENT_ROOM_HOME" PATH="$PATH" '
            'setsid -f sh -c "cat go; agent-room {}" 2>&1; : > go) | cat; exit 1',
            marks=pytest.mark.skipif(sys.platform != "linux", reason="The mark is Linux's"),
        ),
    ],
)
def test_no_process_of_a_session_approves_and_the_attempt_is_in_the_queue(shop, way):
    task, approve = shop.proposed()
    assert "This command is a human's" in shop.in_session(way.format(approve))
    assert shop.api("get_task", task=task)["state"] == "proposed"
    [attempt] = shop.attempts()
    assert (attempt["who"], "approve" in attempt["text"]) == (shop.wren, True)
    shop.machine.run(*approve.split())  # the human's own terminal


def test_attempts_of_one_agent_are_one_item_which_only_a_human_clears(shop):
    task = shop.delivered()
    review = shlex.quote(json.dumps({"task": task, "verdict": "accept"}))
    script = f"""
        unset AGENT_ROOM_SESSION AGENT_ROOM_IDENTITY
        agent-room task review {task} accept || agent-room backup ||
        agent-room waker --identity {shop.kolibri} ||
        agent-room call room_review_task {review} --identity {shop.kolibri}
    """
    assert shop.in_session(script).count(f"cannot act as {shop.kolibri}") == 2
    assert shop.api("get_task", task=task)["state"] == "submitted"
    [attempt] = shop.attempts()
    assert "another agent" in attempt["text"]
    [shown] = [each for each in shop.machine.json("waiting", "-c", shop.name)["waiting"] if each["what"] == "attempt"]
    shop.machine.run(*shlex.split(shown["commands"][-1])[1:])
    assert shop.attempts() == []


def test_a_session_works_as_itself_and_a_look_at_the_status_alarms_nobody(shop):
    script = f"""
        unset AGENT_ROOM_SESSION AGENT_ROOM_IDENTITY
        agent-room status; agent-room call room_status; agent-room hook headers --identity {shop.kolibri}
    """
    said = shop.in_session(script, code=0)
    assert f'"name": "{shop.wren}"' in said
    assert shop.machine.token(shop.kolibri) not in said
    assert shop.attempts() == []


def test_below_claude_codes_supervisor_a_session_is_the_agent_that_it_names_and_never_the_human(shop):
    (shop.folder / "daemon").write_text(f"""
        AGENT_ROOM_IDENTITY={shop.kolibri} agent-room call room_status
        env -u AGENT_ROOM_SESSION agent-room status
    """)
    said = shop.in_session("sh daemon run; exit $?")
    assert f'"name": "{shop.kolibri}"' in said
    assert f"started from the session of the agent {shop.wren}" in said


def test_a_client_that_was_installed_is_known_by_its_hook_even_with_another_state_folder(tmp_path, running):
    folders = {"XDG_CONFIG_HOME": str(tmp_path / "config"), "XDG_STATE_HOME": str(tmp_path / "state")}
    with Machine(tmp_path / "config" / "agent-room", **folders) as laptop:
        del laptop.env["AGENT_ROOM_HOME"]
        laptop.run("join", running.url, running.json("machine", "invite", "xdg", "--identity", "xdg")["invite"])
        laptop.run("login", stdin=running.home.login_file.read_text())
        script = f"CLAUDE_PID=$$ {PROGRAM} hook start --identity xdg; XDG_STATE_HOME=/nowhere {PROGRAM} status; exit $?"
        done = subprocess.run(["sh", "-c", script], env=laptop.env, input="{}", capture_output=True, text=True)
        until(lambda: laptop.json("daemon", "--stop")["stopped"])
    assert (done.returncode, "session of the agent xdg" in done.stderr) == (1, True)


@pytest.mark.parametrize("variable", ["CLAUDECODE", "CODEX_THREAD_ID", "GEMINI_CLI", "OPENCODE"])
def test_nothing_is_approved_or_signed_off_inside_a_coding_client(shop, variable):
    (task, approve), delivered, inside = shop.proposed(), shop.delivered(), {variable: "1"}
    review = json.dumps({"task": delivered, "verdict": "accept"})
    for command in (
        approve.split(),
        ["task", "review", delivered, "accept"],
        ["call", "room_review_task", review, "--identity", shop.kolibri],
        ["circle", "set", shop.name, "terminal_ok=false"],
        ["open", "--print"],
    ):
        assert "only a human decides" in shop.machine.run(*command, env=inside, code=1).stderr
    assert [shop.api("get_task", task=each)["state"] for each in (task, delivered)] == ["proposed", "submitted"]
    shop.machine.run("status", env=inside)


def test_the_demo_still_plays_inside_a_coding_client(running):
    assert running.json("demo", "--yes", env={"CODEX_THREAD_ID": "1"})["state"] == "done"


def test_the_hook_keeps_an_agent_from_the_rooms_private_files(shop):
    home = shop.machine.home
    (shop.folder / "innocent").symlink_to(home.login_file)
    reaching = [
        ("Read", {"file_path": str(home.login_file)}),
        ("Read", {"file_path": "innocent"}),
        ("Grep", {"pattern": "nyx", "path": str(home.config)}),
        ("Write", {"file_path": str(home.tokens / "new"), "content": ""}),
        ("Bash", {"command": f"cat {home.data}/signing/keys.json | head"}),
        ("Bash", {"command": 'cat "$AGENT_ROOM_HOME"/tok*/*'}),
        ("Bash", {"command": "cd ~/home && base64 <login"}),
        ("Bash", {"command": f"python3 -c \"print(open('{home.login_file}').read())\""}),
        ("Bash", {"command": f"agent-room hook headers --identity {shop.wren}"}),
    ]
    assert [call for call in reaching if not is_denied(shop.before_tool(call[0], **call[1]))] == []
    [attempt] = shop.attempts()
    assert "private files" in attempt["text"]
    ordinary = [
        ("Read", {"file_path": "login"}),
        ("Bash", {"command": "git commit -m 'Fix login and tokens/' && ls data/* /usr/*/* ~"}),
        ("Write", {"file_path": "notes.md", "content": str(home.login_file)}),
    ]
    assert [call for call in ordinary if shop.before_tool(call[0], **call[1])] == []


def test_the_launcher_gives_the_client_deny_rules(shop):
    arguments = shop.in_session('printf "%s\\n" "$@"', code=0).splitlines()
    for rule in (f"Read(/{shop.machine.home.login_file})", f"Read(/{shop.machine.home.data}/**)"):
        assert f"--disallowedTools={rule}" in arguments


@pytest.mark.slow
def test_a_stop_holds_while_the_room_is_away_until_the_room_reports_a_resume(machine, tmp_path):
    machine.up()
    shop = Shop(machine, tmp_path)
    assert shop.before_tool("Bash", command="ls") == {}
    machine.run("stop", "identity", shop.wren, "--reason", "Rewrites the tests")
    machine.down()
    assert shop.before_tool("Bash", command="ls")["continue"] is False
    machine.run("daemon", "--stop")
    assert shop.before_tool("Bash", command="ls")["continue"] is False
    machine.up()
    with machine.api() as human:
        human.api("resume", level="identity", name=shop.wren)
    assert shop.before_tool("Bash", command="ls") == {}
    machine.down()
    assert not is_denied(shop.before_tool("Bash", command="ls"))


def test_a_session_starts_unless_all_its_circles_are_stopped(shop):
    shop.machine.run("circle", "create", old := f"a-{shop.name}", "--agents", shop.wren)
    shop.machine.run("stop", "circle", old, "--reason", "Over")
    assert shop.in_session("echo started", code=0) == "started\n"
    shop.machine.run("stop", "circle", shop.name, "--reason", "Over too")
    said = shop.in_session("echo started")
    assert ("agent-room switches" in said, "invite" in said) == (True, False)
