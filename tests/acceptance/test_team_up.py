"""`init` and `team`, on a tmux server of the test's own, with a stand-in for Claude Code."""

import json
import os
import shlex
import subprocess
import tempfile
from contextlib import chdir

import psutil
import pytest

from ops.common.sessions import live_sessions
from tests import claude_stand_in
from tests.checkouts import commit_files, git
from tests.terminal import on_terminal
from tests.waiting import until

pytestmark = pytest.mark.slow
ODD = ["a b;", ";", "#(touch made) #{pane_id}", "$(touch made) 'x\""]


@pytest.fixture
def tmux(running, tmp_path, monkeypatch):
    """Its server runs already, and has another environment than the user's shell."""
    with tempfile.TemporaryDirectory(dir="/tmp") as sockets:  # a socket's path must be short
        own = {"TMUX_TMPDIR": sockets, "PATH": f"{claude_stand_in.install(tmp_path)}:{os.environ['PATH']}"}
        inherited = {name: value for name, value in running.env.items() if name != "TMUX"}
        monkeypatch.setattr(running, "env", inherited | own | {"OF_THE_SHELL": "1"})
        env = {"TMUX_TMPDIR": sockets, "PATH": os.environ["PATH"], "HOME": sockets, "OF_THE_SERVER": "1"}

        def run(*arguments):
            return subprocess.check_output(["tmux", *arguments], env=env, text=True, timeout=30)

        run("new-session", "-d", "-s", "mine", "cat", "-")
        yield run
        run("kill-server")


def repository(folder, files):
    folder.mkdir()
    git(folder, "init", "-q", "-b", "main")
    commit_files(folder, files)
    return folder


def sessions(machine):
    return {session.identity: psutil.Process(session.pid) for session in live_sessions(machine.home)}


def test_init_asks_only_for_what_it_cannot_see_and_a_repeat_changes_nothing(running, tmp_path):
    folder = repository(tmp_path / "My Blog", {".agent-room.toml": (own := "# Ours\n[agents.scribe]\n")})
    with chdir(folder), on_terminal(running, "init") as terminal:
        terminal.expect("Which command runs this project's tests?")
        terminal.type("./check 'all of it'")
        assert "Commit the file to main" in terminal.finish()
    written = (folder / ".agent-room.toml").read_text()
    assert written == f"{own}\n[checks]\ntest = \"./check 'all of it'\"\n"

    commit_files(folder, {})
    again = running.json("init", cwd=folder)
    assert (again["circle"], again["agents"], again["committed"]) == ("my-blog", ["scribe"], True)
    assert [each["checker"] for each in running.json("repo", "list", "-c", "my-blog")["checkers"]] == [again["checker"]]
    assert "already names its checks" in running.run("init", "--check", "true", cwd=folder, code=1).stderr
    assert (folder / ".agent-room.toml").read_text() == written


def test_a_colleague_who_is_no_admin_adds_her_own_agents_to_the_teams_file(running, machine, tmp_path):
    folder = repository(tmp_path / "wiki", {"Makefile": "test:\n\ttrue\n"})
    running.run("init", "--agents", "editor", cwd=folder)
    machine.run(*shlex.split(running.json("invite", "mara", "--circle", "wiki")["command"])[1:])

    assert "--agents" in machine.run("team", "up", cwd=folder, code=1).stderr
    assert "init --agents" in machine.run("init", cwd=folder).stdout
    hers = machine.json("init", "--agents", "finch", cwd=folder)
    assert (hers["circle"], hers["agents"], hers["checker"]) == ("wiki", ["finch"], None)
    states = {each["agent"]: each["state"] for each in machine.json("team", "status", cwd=folder, code=1)["agents"]}
    assert states == {"editor": "no token here", "finch": "not started"}


def test_a_team_starts_as_shown_is_brought_back_and_ends(running, tmux, tmp_path):
    folder = repository(tmp_path / "shop #{a}.b;", {"ops/__init__.py": "raise SystemExit('the checkout was imported')"})
    assert running.json("init", cwd=folder)["agents"] == ["kolibri", "wren"]
    with (file := folder / ".agent-room.toml").open("a") as adding:
        adding.write(f"args = {json.dumps(ODD)}\n")

    def team(*arguments, **options):
        return running.json("team", *arguments, cwd=folder, **options)

    assert "Nothing was started" in team("up", code=1)["message"]
    assert "is a human's" in team("up", env={"AGENT_ROOM_SESSION": "1"}, code=1)["message"]
    assert "only a human decides" in team("up", env={"CLAUDECODE": "1"}, code=1)["message"]
    assert not sessions(running)
    with chdir(folder), on_terminal(running, "team", "up") as terminal:
        terminal.expect("Start these?")
        assert "agent-room session wren --worktree --client claude -- 'a b;' ';' '#(touch made)" in terminal.screen
        terminal.type("y")
        terminal.finish()
    until(lambda: all(each["listening"] for each in team("status")["agents"]))
    first = sessions(running)
    assert first["wren"].cmdline()[-len(ODD) :] == ODD
    assert first["wren"].cwd() == f"{folder}.worktrees/wren"
    assert {"OF_THE_SHELL", "OF_THE_SERVER", "TMUX"} & first["wren"].environ().keys() == {"OF_THE_SHELL", "TMUX"}
    assert not [*tmp_path.rglob("made"), *running.home.starts.glob("*.json")]

    first["wren"].kill()
    until(lambda: "wren" not in sessions(running))
    assert [each["state"] for each in team("status", code=1)["agents"]] == ["running", "ended"]
    file.write_text((agreed := file.read_text()).replace("a b;", "--other"))
    assert "Nothing was started" in team("up", code=1)["message"]
    running.run("team", "up", "--yes", cwd=folder, code=2)
    file.write_text(agreed)
    back = team("up")
    assert back["started"] == ["wren"]
    assert sessions(running)["kolibri"] == first["kolibri"]

    tmux("new-window", "-d", "-t", f"={back['tmux']}:", "-n", "notes", "cat", "-")
    assert team("down")["ended"] == ["kolibri", "wren"]
    assert not sessions(running)
    assert sorted(tmux("list-windows", "-a", "-F", "#{window_name}").split())[1:] == ["notes"]

    failed = team("up", env={"AGENT_ROOM_URL": f"{running.url}/nowhere"}, code=1)["failed"]
    assert list(failed) == ["kolibri", "wren"]
    assert "/nowhere" in failed["wren"]
