"""A plan from proposal to main: sessions that are woken by offers, the real checker, and one human."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from tests import claude_stand_in
from tests.acceptance.test_landing import PROJECT, Shop, head
from tests.acceptance.test_launcher import Session
from tests.checkouts import commit_files, git
from tests.projects import Project
from tests.terminal import on_terminal
from tests.waiting import until

pytestmark = pytest.mark.slow

AFTER = {"model": [], "api": ["model"], "form": ["model"], "mail": ["model"], "docs": ["api", "form", "mail"]}


def steps(after):
    words = {"requirement": "Add its file.", "criteria": ["Tests pass"]}
    return [{"name": name, "title": f"Build the {name}", "after": after[name]} | words for name in after]


def propose(shop, after):
    spec = {"type": "work", "title": "Coupons", "requirement": "Add coupons.", "criteria": ["They work"]}
    return shop.asker("create_task", **spec, steps=steps(after))


@pytest.fixture
def shop(running, tmp_path, request, monkeypatch):
    monkeypatch.setitem(running.env, "PATH", f"{claude_stand_in.install(tmp_path)}:{running.env['PATH']}")
    with running.api() as api:
        made = Shop(running, api, tmp_path / request.node.name.split("_")[1], PROJECT)
        made.check_here()
        yield made


class Worker(Session):
    """It does a step whenever it is woken. The first to get `form` is killed in the middle of it."""

    def work(self, claims):
        folder = Path(psutil.Process(self.process.pid).cwd())
        while self.process.stdout.readline():
            claims.append(claim := self.result("room_claim_task"))
            name, task = claim["spec"]["name"], claim["task"]
            if name == "form" and "notes" not in claim:
                self.result("room_update_task", task=task, action="note", reason="The field is named code")
                self.process.kill()
                self.process.wait()
                return
            for commit in claim.get("start_from", ()):
                git(folder, "merge", "-q", "--no-edit", commit)
            commit = commit_files(folder, {name: " ".join(claim.get("notes", ["Done"]))})
            print(
                json.dumps(["room_complete_task", {"task": task, "evidence": ["Done"], "commit": commit}]),
                file=self.process.stdin,
                flush=True,
            )
            self.hear()

    def result(self, tool, **arguments):
        answer = self.call(tool, **arguments)
        while "woken" in answer:
            answer = self.hear()
        return answer


def test_five_steps_reach_main_through_three_agents_of_whom_one_is_killed(running, shop, tmp_path, monkeypatch):
    monkeypatch.chdir(shop.folder)
    names = "ash", "elm", "oak"
    for name in names:
        running.run("identity", "create", name, "--circle", shop.name)
    workers, claims = [Worker(running, {}, "session", name, "--worktree") for name in names], []
    plan = propose(shop, AFTER)["task"]
    with ThreadPoolExecutor() as threads:
        working = [threads.submit(worker.work, claims) for worker in workers]
        try:
            with on_terminal(running, "task", "approve") as terminal:
                terminal.expect("[y/N]")
                terminal.type("y")
                shown = terminal.finish()
            assert all(f"Build the {name}" in shown for name in AFTER)
            waiting = until(
                lambda: [each for each in shop.api("waiting")["waiting"] if each["what"] == "review"], patience_s=45
            )
        finally:
            for worker in workers:
                worker.process.kill()
            print(
                [each.exception(10) for each in working],
                [(claim["spec"]["name"]) for claim in claims],
                shop.api("get_task", task=plan),
                shop.api("members"),
            )
    assert [each.exception() for each in working] == [None] * 3
    assert [item["task"] for item in waiting] == [plan]
    assert sorted(claim["spec"]["name"] for claim in claims) == sorted([*AFTER, "form"])
    delivery = shop.api("get_delivery", task=plan)
    assert (delivery["status"], {each["path"] for each in delivery["files"]}) == ("passed", set(AFTER))

    running.run("task", "review", plan, "accept")
    shop.land(plan)
    assert (shop.folder / "form").read_text() == "The field is named code"
    assert all((shop.folder / name).exists() for name in AFTER)
    assert shop.landed(plan) == head(shop.folder)
    running.run("task", "proof", plan, "-o", str(proof := tmp_path / "plan.proof"))
    assert len(running.json("verify", "--file", str(proof))["related"]) == len(AFTER)


def test_conflicting_steps_fail_the_plans_check_and_land_once_a_further_step_has_merged_them(shop):
    made = propose(shop, {"left": [], "right": []})
    shop.api("approve_task", task=(plan := made["task"]), spec_hash=made["spec_hash"], ok=True)
    for step in made["steps"]:
        folder = shop.worktree(step["name"])
        assert shop.verdict(shop.wren, step["task"], commit_files(folder, {"price": step["name"]}))["state"] == "done"
    [check] = until(lambda: shop.api("get_delivery", task=plan)["checks"])
    assert (check["name"], check["exit_code"], "in price" in check["output"]) == ("merge", 1, True)

    shop.api("review_task", task=plan, verdict="reject", reason="Resolve the conflict")
    added = shop.api("get_task", task=shop.api("get_task", task=plan)["steps"][-1]["task"])
    shop.api("approve_task", task=added["task"], spec_hash=added["spec_hash"], ok=True)
    git(folder, "merge", "-q", "left", code=1)
    shop.verdict(shop.wren, added["task"], commit_files(folder, {"price": "both"}))
    until(lambda: shop.api("get_delivery", task=plan)["status"] == "passed")
    shop.api("review_task", task=plan, verdict="accept")
    shop.land(plan)
    assert (shop.folder / "price").read_text() == "both"


def accepted(shop, commits):
    """A done plan whose steps delivered these commits. A human accepts whatever did not pass."""
    made = propose(shop, dict.fromkeys(commits, ()))
    shop.api("approve_task", task=(plan := made["task"]), spec_hash=made["spec_hash"], ok=True)
    for step in made["steps"]:
        while (state := shop.verdict(shop.wren, step["task"], commits[step["name"]])["state"]) == "rework":
            pass
        if state != "done":
            shop.api("review_task", task=step["task"], verdict="accept", reason="It is on my laptop")
    until(lambda: shop.api("get_delivery", task=plan)["status"] != "pending")
    shop.api("review_task", task=plan, verdict="accept")
    return plan


def test_partial_plans_land_only_after_a_yes_and_none_lands_across_repositories(shop, tmp_path):
    near = shop.worktree()
    plan = accepted(shop, {"found": commit_files(near, {"tax": "7"}), "lost": "c0ffee1234"})
    assert "No checker found the commit of step" in shop.land(plan, code=1)
    shop.land(plan, "--yes")
    assert (shop.folder / "tax").exists()

    blog = Project(tmp_path / "blog", {})
    shop.machine.run("repo", "add", "--circle", shop.name, cwd=blog.folder)
    plan = accepted(shop, {"here": commit_files(near, {"tax": "8"}), "there": blog.commit({"post": "1"})})
    assert "Land each in its own checkout" in shop.land(plan, code=1)
