"""`session`, with a stand-in for Claude Code; and the way by hand from nothing to a first approval."""

import json
import subprocess
from pathlib import Path

import pytest

from actors.directory.issuing import mint
from bus.access import tokens
from ops.client.doctor import examine
from ops.client.guards.private_files import deny_rules
from tests import claude_stand_in
from tests.processes import unused_port
from tests.terminal import on_terminal
from tests.waiting import until


@pytest.fixture
def path(tmp_path):
    return {"PATH": claude_stand_in.install(tmp_path)}


class Session:
    def __init__(self, machine, path, *arguments):
        self.process = machine.start(*arguments, env=path, stdin=subprocess.PIPE)
        self.started = self.hear()

    def hear(self):
        return json.loads(self.process.stdout.readline() or pytest.fail(self.process.stderr.read()))

    def call(self, tool, **arguments):
        print(json.dumps([tool, arguments]), file=self.process.stdin, flush=True)
        return self.hear()


@pytest.mark.slow
def test_five_commands_lead_to_two_agents_and_a_first_approval(machine, path):
    create, approve = ("circle", "create", "shop", "--agents", "kolibri,wren"), ("task", "approve")
    first, second = ("session", "kolibri"), ("session", "wren")
    machine.up()  # `make run`
    machine.run(*create)
    assert "No task waits" in machine.run(*approve, code=1).stderr
    kolibri, wren = Session(machine, path, *first), Session(machine, path, *second)
    spec = {"title": "Fix rounding", "requirement": "Round once.", "criteria": ["Tests pass"], "suggested": ["wren"]}
    task = kolibri.call("room_create_task", type="work", **spec)["task"]
    with on_terminal(machine, *approve) as terminal:
        terminal.expect("Approve this for wren?")
        terminal.type("y")
        assert "Round once." in terminal.finish()

    assert f"identity wren: 1 assigned task ({task[:8]})" in wren.hear()["woken"]
    wren.call("room_claim_task", task=task)
    wren.call("room_complete_task", task=task, evidence=["12 passed"])
    assert "1 review due" in kolibri.hear()["woken"]
    assert kolibri.call("room_review_task", task=task, verdict="accept")["state"] == "done"


def test_the_token_is_in_no_argument_variable_or_config_and_a_second_session_is_warned(running, path):
    running.run("circle", "create", "twice", "--agents", "twin")
    behind_proxy = {"HTTP_PROXY": "http://proxy.invalid", "NO_PROXY": "", "no_proxy": ""}
    first = Session(running, path | behind_proxy, "session", "@Twin", "--", "--model", "x y")
    assert first.started["environment"]["NO_PROXY"] == "localhost,127.0.0.1,::1"
    assert first.started["arguments"][-2:] == ["--model", "x y"]
    assert first.started["environment"]["AGENT_ROOM_IDENTITY"] == "twin"
    kept = json.loads(Path(first.started["arguments"][-3].removeprefix("--settings=")).read_text())  # in the background
    assert kept["env"]["AGENT_ROOM_IDENTITY"] == "twin"
    assert f"--allowedTools={','.join(kept['permissions']['allow'])}" in first.started["arguments"]
    assert kept["permissions"]["deny"] == deny_rules(running.home)
    until(lambda: all(check.ok for check in examine.ping(running.home, "twin").checks))
    written = "".join(file.read_text() for file in running.home.state.rglob("*") if file.is_file())
    assert "mcpServers" in written
    assert running.token("twin") not in json.dumps(first.started) + written

    second = Session(running, path, "session", "twin")
    assert "twin is already in use" in second.process.stderr.readline()
    first.process.terminate()
    assert first.process.stderr.read() == ""


def test_no_client_is_started_that_would_go_without_the_tools(running, machine, path):
    def refusal(*arguments, **env):
        done = machine.run("session", "lost", *arguments, env=path | env, code=1)
        assert done.stdout == ""
        return done.stderr

    assert "identity create lost" in refusal()
    machine.home.tokens.mkdir()
    (machine.home.tokens / "lost").write_text(mint(tokens.Prefix.AGENT))
    assert "the room refuses" in refusal(AGENT_ROOM_URL=running.url)
    with unused_port() as url:
        assert "Cannot reach the room" in refusal(AGENT_ROOM_URL=url)
    for option in ("--strict-mcp-config", "--bare", "--safe-mode"):
        assert f"{option} would drop the room's tools" in refusal("--", option)
    assert "`codex` is not on PATH" in refusal("--client", "codex")
