"""The daemon's life and its socket, the hook's fast path, and installing git's hook. No room is needed for these."""

import json
import os
import socket
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from actors.directory.issuing import mint
from bus.access import tokens
from bus.contract.rooms import Join
from ops.client.control import calls, process, wire
from ops.client.daemon import joining
from ops.client.daemon.chores import Chore, Shift
from ops.client.daemon.github_token import github_token
from ops.client.daemon.run import run
from ops.client.doctor.daemon import check_daemon
from ops.client.hooks import entry
from ops.client.hooks.git_hook import ASIDE, GitHook
from ops.common.credentials import save_agent_token
from ops.common.home import Home
from ops.common.preferences import preferences
from ops.common.problem import Problem
from tests.checkouts import clone, git
from tests.processes import STAND_INS, Machine, unused_port
from tests.waiting import until

AS_NOBODY = """
import os, socket
os.setuid(65534)
with socket.socket(socket.AF_UNIX) as connection:
    try:
        connection.connect("daemon.sock")
        connection.sendall(b'{"op": "status"}\\n')
        print(connection.recv(1000).decode() or "hung up")
    except PermissionError:
        print("no permission")
    except ConnectionError:
        print("hung up")
"""


@pytest.fixture(scope="module")
def away():
    with unused_port() as url:
        yield url


def with_agent(machine, url):
    save_agent_token(machine.home, "wren", mint(tokens.Prefix.AGENT))
    machine.home.url_file.write_text(url)
    return machine


@pytest.fixture(scope="module")
def served(tmp_path_factory, away):
    """A machine whose daemon three hooks started at once."""
    with Machine(tmp_path_factory.mktemp("daemon") / "home") as machine:
        with_agent(machine, away)
        for hook in [machine.start("hook", "start", "--identity", "wren") for _ in range(3)]:
            assert hook.wait() == 0
        until(lambda: [daemon.pid for daemon in machine.daemons()] == [process.running_pid(machine.home)])
        yield machine


def test_there_is_one_daemon_and_its_socket_is_private(served):
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (served.home.state, served.home.state / wire.SOCKET)]
    assert modes == [0o700, 0o600]
    assert "already runs" in served.run("daemon", code=1).stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_another_users_process_is_refused_even_where_the_modes_would_let_it_in(served):
    def as_nobody():
        return subprocess.check_output([sys.executable, "-c", AS_NOBODY], cwd=served.home.state, text=True).strip()

    assert as_nobody() == "no permission"
    path = served.home.state / wire.SOCKET
    try:
        path.parent.chmod(0o711)
        path.chmod(0o666)
        assert as_nobody() == "hung up"
    finally:
        path.parent.chmod(0o700)
        path.chmod(0o600)
    assert "Refused a process of user 65534" in process.log_file(served.home).read_text()


def test_bad_frames_and_a_silent_caller_hold_up_nobody(served):
    path = process.socket_path(served.home)
    with socket.socket(socket.AF_UNIX) as silent:
        silent.connect(path)
        for frame in (b"{oops\n", b"[]\n", b"[" * 100_000 + b"\n"):
            with socket.socket(socket.AF_UNIX) as connection:
                connection.connect(path)
                connection.sendall(frame)
                assert connection.recv(1) == b""
        assert wire.ask(path, {"op": "x" * wire.FRAME_BYTES}, 5) is None
        assert "does not know this request" in wire.ask(path, {"op": "dance"}, 5)["problem"]
    assert "bug" not in process.log_file(served.home).read_text()


def test_the_tool_hook_imports_next_to_nothing(served):
    done = served.run("hook", "tool", "--identity", "wren", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert list(json.loads(done.stdout)) == ["systemMessage"]
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.partition("| site\n")[2].splitlines()}
    assert "ops.client.control.wire" in loaded
    assert not loaded & {"argparse", "dataclasses", "pathlib", "typing", "ops.common.home"}


def test_a_caller_that_means_another_room_or_has_no_token_is_not_served(served, monkeypatch):
    assert "no token at" in served.run("hook", "tool", "--identity", "nobody", code=1).stderr
    with unused_port() as elsewhere:
        monkeypatch.setenv("AGENT_ROOM_URL", elsewhere)
        with pytest.raises(Problem, match="another AGENT_ROOM_URL"):
            calls.join(served.home, "wren", {"repo": "acme/shop"})
        assert next(check_daemon(served.home)).fix == "agent-room daemon --stop"


@pytest.mark.parametrize("variables", [{}, {"XDG_STATE_HOME": "/state"}, {"AGENT_ROOM_HOME": " ~/room "}])
def test_the_fast_path_looks_where_the_daemon_listens(monkeypatch, tmp_path, variables):
    for name, value in ({"HOME": str(tmp_path), "XDG_STATE_HOME": "", "AGENT_ROOM_HOME": ""} | variables).items():
        monkeypatch.setenv(name, value)
    assert Path(entry.state_folder("")) == Home.find().state


def test_with_too_long_a_path_it_says_so_and_runs_on_without_chat(tmp_path, away):
    with Machine(tmp_path / ("long" * 25)) as machine:
        with_agent(machine, away).home.config_file.write_text("[chat]\nenabled = true\n")
        assert "does not answer" in machine.run("hook", "tool", "--identity", "wren").stdout
        until(lambda: process.running_pid(machine.home))
        assert "may have 103, so the daemon runs without chat" in process.log_file(machine.home).read_text()
        assert next(check_daemon(machine.home)).ok is False
        assert machine.json("daemon", "--stop")["stopped"]
        assert not machine.json("daemon", "--status", code=1)["running"]


def test_it_ends_when_nothing_needs_it_and_leaves_no_socket(machine):
    run(Shift(machine.home, print), unneeded_s=0)
    assert not process.running_pid(machine.home)
    assert not Path(process.socket_path(machine.home)).exists()


def test_a_bug_in_a_duty_is_logged_once_without_its_message_and_the_duty_goes_on(machine):
    def step():
        if len(steps) == 1:
            shift.over.set()
        raise KeyError(steps.pop())

    steps, logged = ["a secret"] * 3, []
    Chore("faulty", step, every_s=0).keep(shift := Shift(machine.home, logged.append))
    assert (steps, len(logged), "a secret" in logged[0]) == ([], 1, False)


@pytest.mark.parametrize(
    ("config", "says"),
    [
        ("[chat]\nenable = true", "Did you mean enabled?"),
        ("[chat]\npre-edit = true", r"belongs under `\[hooks\]`"),
        ('[hooks]\npre_edit = "yes"', "true or false"),
        ("chat = true", "is a table"),
    ],
)
def test_a_misspelt_setting_is_named(machine, config, says):
    machine.home.config_file.write_text(config)
    with pytest.raises(Problem, match=says):
        preferences(machine.home)
    assert [check.ok for check in check_daemon(machine.home)] == [False]


def test_each_host_gets_only_its_own_github_token(monkeypatch, tmp_path):
    variables = {"GH_TOKEN": "", "GITHUB_TOKEN": "hosted", "GH_ENTERPRISE_TOKEN": "", "GITHUB_ENTERPRISE_TOKEN": ""}
    for name, value in (variables | {"PATH": f"{STAND_INS}:/bin", "HOME": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    (tmp_path / "gh-git.example.org").write_text("stored\n")
    hosts = ("github.com", "acme.ghe.com", "git.example.org")
    assert [github_token(host) for host in hosts] == ["hosted", "hosted", "stored"]
    with pytest.raises(Problem, match="gh auth login"):
        github_token("other.example.org")


@pytest.mark.parametrize(
    ("url", "access", "repo", "sent"),
    [
        ("https://room.invalid", "github", "github.com/acme/shop", True),
        ("https://room.invalid", "tenant", "github.com/acme/shop", False),
        ("https://room.invalid", "github", "gitlab.com/acme/shop", False),
    ],
)
def test_the_github_token_is_sent_only_where_it_is_needed_and_safe(machine, monkeypatch, url, access, repo, sent):
    class Room:
        def call(self, op, path, body=None, headers=None):
            return {"access": access, "github_host": "github.com", "headers": headers}

    Room.url = url
    monkeypatch.setattr(joining, "connect", lambda *_: Room())
    monkeypatch.setenv("GH_TOKEN", "mine")
    assert bool(joining.join(machine.home, "wren", Join(repo=repo))["headers"]) == sent


def test_no_join_is_sent_to_another_machine_without_tls(machine):
    machine.home.url_file.write_text("http://room.invalid")
    save_agent_token(machine.home, "wren", mint(tokens.Prefix.AGENT))
    with pytest.raises(Problem, match="agent-room join https://"):
        joining.join(machine.home, "wren", Join(repo="github.com/acme/shop"))


@pytest.mark.parametrize(
    "theirs", [None, "#!/usr/bin/env sh\necho ran >&2\nexit 1\n", f"#!{sys.executable}\nraise SystemExit('ran')\n"]
)
def test_gits_hook_goes_where_git_looks_and_leaves_an_existing_one_working(machine, tmp_path, monkeypatch, theirs):
    folder = clone(tmp_path / "one", "git@example.org:acme/shop.git", "work")
    git(folder, "config", "core.hooksPath", "my hooks")
    hook = folder / "my hooks" / "pre-commit"
    if theirs:
        hook.parent.mkdir()
        hook.write_text(theirs)
        hook.chmod(0o755)
    monkeypatch.chdir(folder / "src")
    assert [GitHook().install(machine.home, "", dry_run).changed for dry_run in (True, False, False)] == [1, 1, 0]

    (folder / "README.md").write_text("Changed")
    said = git(folder, "commit", "-am", "Change", env=machine.env, code=1 if theirs else 0)
    assert ("Agent Room" in said, "ran\n" in said) == (False, bool(theirs))
    save_agent_token(machine.home, "wren", "no token")
    (folder / "README.md").write_text("Changed again")
    assert "--no-verify" in git(folder, "commit", "-am", "Again", env=machine.env, code=1)

    assert [GitHook().uninstall(machine.home, dry_run).changed for dry_run in (True, False, False)] == [1, 1, 0]
    assert (hook.read_text() if hook.exists() else None, hook.with_name(ASIDE).exists()) == (theirs, False)
