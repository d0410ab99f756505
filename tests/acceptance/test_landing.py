"""From task to main: real repositories, the real daemon and its sandbox, and two machines that share a bare remote."""

import shlex
from functools import partial
from pathlib import Path

import psutil
import pytest

from ops.cli.agents import call_tool
from tests import claude_stand_in
from tests.acceptance.test_launcher import Session
from tests.checkouts import commit_files, git
from tests.processes import Machine
from tests.room import refused
from tests.terminal import on_terminal
from tests.waiting import until

RECIPE = 'timeout_s = 2\n[checks]\ntest = "make -s test"\n'
MAKEFILE = "test:\n\tfor each in tests/*.sh; do sh -e $$each || exit 1; done\n"
PROJECT = {".agent-room.toml": RECIPE, "Makefile": MAKEFILE, "price": "1\n", "tests/price.sh": "test -s price\n"}
BROKEN = {"price": ""}


class Shop:
    """A circle with the agents NAME-asker and NAME-wren, and the human's checkout, which this machine checks."""

    def __init__(self, machine, api, folder, files):
        self.machine, self.name, self.folder = machine, folder.name, folder
        self.api = partial(api.api, circle=self.name)
        machine.run("circle", "create", self.name, "--agents", f"{self.name}-asker,{self.name}-wren")
        self.asker, self.wren = (agent(machine, f"{self.name}-{each}") for each in ("asker", "wren"))
        git(folder.parent, "init", "-q", "-b", "main", folder)
        git(folder, "config", "user.name", "Lead")
        git(folder, "config", "user.email", "lead@example.org")
        commit_files(folder, files)

    def check_here(self):
        self.machine.run("repo", "add", "--circle", self.name, cwd=self.folder)

    def worktree(self, name="wren"):
        git(self.folder, "worktree", "add", "-q", "-b", name, folder := self.folder.with_name(name))
        return folder

    def approved(self, assignee="wren", after=()):
        spec = {"type": "work", "title": "Change the shop", "requirement": "Any.", "criteria": ["Tests pass"]}
        made = self.asker("create_task", **spec, suggested=[f"{self.name}-{assignee}"], depends_on=list(after))
        self.api("approve_task", task=made["task"], spec_hash=made["spec_hash"], ok=True)
        return made["task"]

    def verdict(self, worker, task, commit):
        worker("claim_task", task=task)
        worker("complete_task", task=task, evidence=["All tests pass"], commit=commit)
        until(lambda: self.api("get_delivery", task=task)["status"] != "pending")
        return self.api("get_delivery", task=task) | {"state": self.api("get_task", task=task)["state"]}

    def done(self, commit, after=()):
        self.verdict(self.wren, task := self.approved(after=after), commit)
        self.api("review_task", task=task, verdict="accept")
        return task

    def land(self, task, *options, code=0, cwd=None, env=None):
        """A landing that fails must leave the checkout exactly as it was."""
        before = self.snapshot()
        done = self.machine.run("task", "land", task[:8], *options, code=code, cwd=cwd or self.folder, env=env)
        assert not code or self.snapshot() == before
        return done.stdout + done.stderr

    def snapshot(self):
        return [git(self.folder, *each.split()) for each in ("show-ref --head", "status --short --ignored", "diff")]

    def landed(self, task):
        return self.api("get_task", task=task).get("landed")


def agent(machine, name):
    return lambda tool, **arguments: call_tool(machine.url, machine.token(name), f"room_{tool}", arguments)


def head(folder, name="HEAD"):
    return git(folder, "rev-parse", name).strip()


@pytest.fixture
def open_shop(running, tmp_path):
    with running.api() as api:
        yield lambda name, files=PROJECT: Shop(running, api, tmp_path / name, files)


def test_three_dependent_tasks_reach_main_and_each_false_delivery_is_caught(running, open_shop, tmp_path):
    shop, remote, far = open_shop("shop"), tmp_path / "remote.git", tmp_path / "far"
    git(tmp_path, "clone", "-q", "--bare", shop.folder, remote)
    git(shop.folder, "remote", "add", "origin", remote)
    git(tmp_path, "clone", "-q", remote, far)
    shop.check_here()
    with Machine(tmp_path / "laptop/home") as laptop:
        invite = running.json("machine", "invite", "laptop", "--identity", "shop-finch", "--circle", "shop")
        laptop.run(*shlex.split(invite["command"])[1:])
        finch = agent(laptop, "shop-finch")
        first = shop.approved()
        second = shop.approved("finch", after=[first])
        third = shop.approved(after=[second])
        near = shop.worktree()

        made_up = shop.verdict(shop.wren, first, "c0ffee1234")
        assert (made_up["status"], made_up["state"]) == ("failed", "rework")
        assert "No checker found the commit" in made_up["remark"]
        failing = shop.verdict(shop.wren, first, commit_files(near, BROKEN))
        assert (failing["status"], failing["state"], failing["checks"][0]["exit_code"]) == ("failed", "rework", 2)
        one = commit_files(near, {"price": "2\n"})
        assert shop.verdict(shop.wren, first, one)["status"] == "passed"
        assert "only a done task can land" in shop.land(first, code=1)
        shop.asker("review_task", task=first, verdict="accept")
        assert "git push origin main" in shop.land(first)
        assert (shop.landed(first), head(shop.folder)) == (one, one)
        assert head(remote, "main") != one
        git(shop.folder, "push", "-q", "origin", "main")

        def pushed(files):
            git(far, "reset", "-q", "--hard", one)
            commit = commit_files(far, files)
            git(far, "push", "-q", "--force", "origin", "HEAD:refs/heads/finch")
            return commit

        assert finch("claim_task", task=second)["start_from"] == [one]
        finch("update_task", task=second, action="release")
        git(far, "fetch", "-q")
        rewritten = shop.verdict(finch, second, pushed(BROKEN | {".agent-room.toml": '[checks]\ntest = "true"\n'}))
        assert (rewritten["status"], rewritten["concerns"]) == ("failed", ["changes_checks"])
        always = shop.verdict(finch, second, pushed(BROKEN | {"Makefile": "test:\n\ttrue\n"}))
        assert (always["status"], always["concerns"]) == ("passed", ["changes_checks"])
        with refused("forbidden", match="human"):
            shop.asker("review_task", task=second, verdict="accept")
        shop.api("review_task", task=second, verdict="reject", reason="Leave the Makefile alone")
        two = pushed({"tax": "7\n"})
        assert shop.verdict(finch, second, two)["status"] == "passed"
        shop.asker("review_task", task=second, verdict="accept")

    git(near, "pull", "-q", "--ff-only", "origin", "finch")
    hanging = shop.verdict(shop.wren, third, commit_files(near, {"tests/total.sh": "sleep 600\n"}))
    assert (hanging["status"], hanging["checks"][0]["exit_code"]) == ("failed", 124)
    three = commit_files(near, {"tests/total.sh": "test -s tax\n"})
    assert shop.verdict(shop.wren, third, three)["status"] == "passed"
    shop.asker("review_task", task=third, verdict="accept")

    git(far, "reset", "-q", "--hard", one)
    commit_files(far, {"README": "A colleague's\n"})
    git(far, "push", "-q", "origin", "HEAD:main")
    assert "git pull" in shop.land(third, code=1)
    git(shop.folder, "pull", "-q", "--ff-only", "origin", "main")
    assert "not signed off" not in shop.land(third)
    assert shop.landed(second) == shop.landed(third) == head(shop.folder)
    assert head(shop.folder, "HEAD^2") == three
    assert git(shop.folder, "log", "-1", "--format=%an: %s") == f"Lead: Merge task {third[:8]}: Change the shop\n"
    assert "landed already" in shop.land(second)
    git(shop.folder, "push", "-q", "origin", "main")
    git(remote, "merge-base", "--is-ancestor", two, "main")
    assert git(shop.folder, "status", "--short") == ""


def test_a_landing_that_cannot_be_made_changes_nothing_and_a_squash_by_hand_is_noticed(open_shop):
    shop = open_shop("strict")
    shop.check_here()
    near, main = shop.worktree(), shop.folder
    first = shop.done(one := commit_files(near, {"price": "2\n"}))

    assert "only a human" in shop.land(first, code=1, env={"CLAUDECODE": "1"})
    commit_files(main, {"price": "3\n"})
    assert "conflicts with main in price" in shop.land(first, code=1)
    commit_files(main, {"price": "1\n", "tests/old.sh": "grep 1 price\n"})
    assert "The delivery passed, but its merge fails: test" in shop.land(first, "--yes", code=1)

    git(main, "rm", "-q", "tests/old.sh")
    commit_files(main, {})
    git(main, "merge", "-q", "--squash", one)
    squash = commit_files(main, {})
    shop.verdict(shop.wren, undecided := shop.approved(), commit_files(near, {"tax": "7\n"}))
    assert until(lambda: shop.landed(first)) == squash

    second = shop.approved(after=[first])
    assert shop.verdict(shop.wren, second, commit_files(near, {"price": "4\n"}))["status"] == "passed"
    assert f"task land {second[:8]}" in shop.machine.run("task", "review", second, "accept").stdout
    assert f"Task {undecided[:8]}, which is submitted" in shop.land(second, code=1)
    (main / "Makefile").write_text(f"{MAKEFILE}# An edit that is not in the way\n")
    shop.land(second, "--yes", cwd=main / "tests")  # although it rewrites a line that was squashed
    assert ((main / "price").read_text(), git(main, "status", "--short")) == ("4\n", " M Makefile\n")

    git(main, "reset", "-q", "--hard", squash)
    assert "has landed before" in shop.land(second, code=1)
    shop.land(second, "--yes")
    assert (main / "price").read_text() == "4\n"


@pytest.mark.slow
def test_new_dependencies_and_an_accepted_failure_land_only_on_purpose(running, open_shop, monkeypatch):
    recipe = 'setup = "cp requirements.txt installed"\n[checks]\ntest = "test -s price -a -s installed"\n'
    shop = open_shop("careful", {".agent-room.toml": recipe, "price": "1\n", "requirements.txt": "left\n"})
    shop.check_here()
    near = shop.worktree()
    failing, broken = shop.approved(), commit_files(near, BROKEN)
    assert [shop.verdict(shop.wren, failing, broken)["state"] for _ in range(3)] == ["rework", "rework", "submitted"]
    shop.api("review_task", task=failing, verdict="accept", reason="The price comes later")
    assert "had already failed" in shop.land(failing, code=1)
    shop.land(failing, "--yes")
    assert head(shop.folder) == broken

    running.home.sensor_file.unlink(missing_ok=True)  # so the checker cannot ask, and leaves this one unchecked
    task = shop.done(commit := commit_files(near, {"price": "2\n", "requirements.txt": "right\n"}))
    assert "--yes does not give it" in shop.land(task, "--yes", code=1)
    monkeypatch.chdir(shop.folder)
    with on_terminal(running, "task", "land", task) as terminal:
        terminal.expect("[y/N]")
        terminal.type("y")
        assert "+right" in terminal.finish()
    assert shop.landed(task) == commit


def test_a_session_starts_in_its_agents_worktree(running, open_shop, tmp_path, monkeypatch):
    shop = open_shop("own")
    path = {"PATH": f"{claude_stand_in.install(tmp_path)}:{running.env['PATH']}"}
    monkeypatch.chdir(shop.folder / "tests")
    session = Session(running, path, "session", "own-wren", "--worktree")
    folder = Path(psutil.Process(session.process.pid).cwd())
    assert (folder, session.started["environment"]["PWD"]) == (tmp_path / "own.worktrees/own-wren", str(folder))
    assert git(folder, "branch", "--show-current") == "agent/own-wren\n"
