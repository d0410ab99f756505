"""Noticing a landing, merging several deliveries, and agents' worktrees: on real repositories, with no room."""

import shutil

import pytest

from ops.client.checker.clone import Clone
from ops.client.checker.landing import Finder
from ops.client.checker.merging import Destination, Work, draft
from ops.client.checker.source import source_at
from ops.client.worktrees import worktree_for
from ops.common.home import Home
from ops.common.problem import Problem
from tests.checkouts import commit_files, git


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    git(tmp_path, "init", "-q", "-b", "main", folder := tmp_path / "shop")
    git(folder, "config", "user.name", "Lead")
    git(folder, "config", "user.email", "lead@example.org")
    commit_files(folder, {"src/price": "1\n"})
    return folder


def clone_of(shop):
    return Clone.open(shop.with_name("clone"), source_at(shop))


def delivered(shop, name, *commits, start="main"):
    git(shop, "switch", "-q", "-c", name, start)
    *_, commit = (commit_files(shop, files) for files in commits)
    git(shop, "switch", "-q", "main")
    return {"task": name, "commit": commit, "base": git(shop, "merge-base", "main", commit).strip()}


def tip(shop):
    return git(shop, "rev-parse", "HEAD").strip()


def test_each_way_of_landing_is_noticed_but_no_part_of_a_delivery_and_no_empty_one(shop):
    ways = ("forward", "merged", "squashed", "rebased", "part")
    tasks = {name: delivered(shop, name, {f"{name}/1": name}, {f"{name}/2": name * 2}) for name in ways}
    tasks["stacked"] = delivered(shop, "stacked", {"squashed/1": "Rewritten"}, start="squashed")
    tasks["empty"] = delivered(shop, "empty", {})
    finder, unlanded = Finder(clone_of(shop)), list(tasks.values())
    assert finder.look(unlanded) == {}

    git(shop, "merge", "--ff-only", "forward")
    expected = {"forward": tip(shop)}
    git(shop, "merge", "--no-edit", "merged")
    expected["merged"] = tip(shop)
    git(shop, "cherry-pick", "part~", "rebased~")
    assert finder.look(unlanded) == expected

    git(shop, "cherry-pick", "rebased")
    expected["rebased"] = tip(shop)
    commit_files(shop, {})
    git(shop, "merge", "--squash", "stacked")
    expected["squashed"] = expected["stacked"] = commit_files(shop, {})
    commit_files(shop, {"rebased/1": "Changed later", "part/2": "Something else"})
    assert finder.look(unlanded) == expected
    assert Finder(finder.clone).look(unlanded) == expected


def test_a_squash_at_origin_is_noticed_while_the_checkout_has_gone_another_way(shop, tmp_path):
    task = delivered(shop, "task", {"tax": "7\n"})
    git(tmp_path, "clone", "-q", shop, origin := tmp_path / "origin")
    git(shop, "remote", "add", "origin", origin)
    git(origin, "merge", "--squash", task["commit"])
    squash = commit_files(origin, {})
    commit_files(shop, {"mine": "Not pushed\n"})
    finder = Finder(clone_of(shop))
    assert finder.look([task]) == {}
    finder.clone.fetch()
    assert finder.look([task]) == {"task": squash}


def test_a_git_that_cannot_try_a_merge_still_notices_the_plain_landings(shop, tmp_path, monkeypatch):
    tasks = [delivered(shop, name, {name: name}) for name in ("squashed", "merged")]
    commit_files(shop, {"squashed": "squashed", "more": ""})
    git(shop, "merge", "--no-edit", "merged")
    (old := tmp_path / "git").write_text(
        f'#!/bin/sh\ncase "$*" in *--write-tree*) exit 129; esac\nexec {shutil.which("git")} "$@"\n'
    )
    old.chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    assert Finder(clone_of(shop)).look(tasks) == {"merged": tip(shop)}


def test_several_deliveries_get_the_drafts_tree_unless_the_branch_has_moved_and_no_hook_runs(shop):
    works = [Work(delivered(shop, name, {name: name})["commit"], f"Merge {name}") for name in ("a", "b", "c")]
    (hook := shop / ".git/hooks/post-merge").write_text("#!/bin/sh\ntouch hooked\n")
    hook.chmod(0o700)
    target = Destination(shop, clone := clone_of(shop))
    assert all(clone.find(work.commit) for work in works)
    stale, moved = draft(clone, target.tip(), works), commit_files(shop, {"d": "d"})
    with pytest.raises(Problem, match="main has moved"):
        target.take(stale)
    assert tip(shop) == moved
    assert target.take(merge := draft(clone, target.tip(), works)) == tip(shop)
    assert git(shop, "rev-parse", "HEAD^{tree}").strip() == clone.git.text("rev-parse", f"{merge.head}^{{tree}}")
    assert sorted(each.name for each in shop.iterdir()) == [".git", "a", "b", "c", "d", "src"]


def test_a_merge_is_refused_over_an_edit_or_an_ignored_file_and_on_another_branch(shop):
    commit = delivered(shop, "task", {"src/price": "2\n", ".env": "Delivered\n"})["commit"]
    target = Destination(shop, clone := clone_of(shop))
    merge = draft(clone, target.tip(), [Work(clone.find(commit), "Merge it")])
    for name, text in {".git/info/exclude": ".env\n", ".env": "Mine\n", "src/price": "3\n"}.items():
        (shop / name).write_text(text)
    with pytest.raises(Problem, match=r"overwrite your changes to src/price, \.env"):
        target.take(merge)
    git(shop, "switch", "-q", "-c", "other")
    with pytest.raises(Problem, match="is on the branch other"):
        target.take(merge)


def test_an_agents_worktree_is_made_from_the_default_branch_and_reused_with_its_work(shop, tmp_path):
    home, main = Home.at(tmp_path / "home"), tip(shop)
    git(shop, "switch", "-q", "-c", "mine")
    commit_files(shop, {"mine": "The human's\n"})
    wren = worktree_for(home, "wren", shop / "src")
    assert (wren.folder, wren.branch, wren.commit) == (tmp_path / "shop.worktrees/wren", "agent/wren", main)
    assert git(shop, "status", "--short", "--ignored") == ""

    git(wren.folder, "switch", "-q", "-c", "next")
    work = commit_files(wren.folder, {"tax": "7\n"})
    (wren.folder / "draft").write_text("Not committed\n")
    lark = worktree_for(home, "lark", wren.folder)
    assert (lark.folder, lark.commit) == (wren.folder.with_name("lark"), main)
    assert worktree_for(home, "wren", lark.folder / "src").folder == wren.folder
    assert (wren.folder / "draft").exists()

    shutil.rmtree(wren.folder.parent)
    again = worktree_for(home, "wren", shop)
    assert (again.folder, again.branch, tip(again.folder)) == (wren.folder, "next", work)


def test_no_worktree_is_made_outside_a_repository_in_an_empty_one_or_over_a_folder(shop, tmp_path):
    git(tmp_path, "init", "-q", "empty")
    (tmp_path / "shop.worktrees/wren/work").mkdir(parents=True)
    for folder, why in ((tmp_path, "is in none"), (tmp_path / "empty", "no commit yet"), (shop, "may hold work")):
        with pytest.raises(Problem, match=why):
            worktree_for(Home.at(tmp_path / "home"), "wren", folder)
