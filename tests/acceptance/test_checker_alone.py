"""What a checker makes of a commit, with real git and the real sandbox, and no room."""

import os
import re
import shutil
from uuid import uuid4

import psutil
import pytest

from bus import limits
from bus.contract.checks import Concern
from bus.wire import dumps
from ops.client.checker import reserves, seatbelt
from ops.client.checker.consent import question
from ops.client.checker.git import GitFailed
from ops.client.checker.recipe import Recipe, parse
from ops.client.checker.source import source_at
from ops.common.problem import Problem
from tests.checkouts import git
from tests.projects import RECIPE, Judge, Link, Project, codes

SECRET = "ghp_" + "aB3" * 12
TESTS = "def test_total():\n    pass\n\n\ndef test_tax():\n    pass\n"


@pytest.fixture
def make(tmp_path):
    def project_and_judge(files=None, /, **grants):
        project = Project(tmp_path / "shop", files or {})
        return project, Judge(project.folder, **grants)

    return project_and_judge


def test_a_report_has_the_commits_files_diffs_and_output_without_secrets(make):
    project, judge = make({"test.sh": "cat cart.py; printf '\\033[31mred\\n'; exit 3\n"})
    first = project.commit({"cart.py": "one\n"}, message="First")
    second = project.commit({"cart.py": f"one\n{SECRET}\n\u202e\n", "logo": b"\0\1"}, after=first, message=SECRET)
    found = judge(second[:7], previous=first)
    seen = found.findings
    assert (found.commit, found.base, codes(found)) == (second, project.git("rev-parse", "main"), {"test": 3})
    assert [each.id for each in seen.commits] == [second, first]
    assert [(each.path, each.added) for each in seen.files] == [("cart.py", 3), ("logo", None)]
    assert "+one" in seen.diff
    assert "+\\u202e" in seen.diff
    assert "Binary files" in seen.diff
    assert "+one" not in seen.since_last
    assert seen.checks[0].output.endswith("\nred")
    assert SECRET.encode() not in dumps(found.model_dump())


def test_a_large_delivery_is_cut_to_fit(make):
    project, judge = make({"test.sh": "yes 'é\"' | head -c 3000000\n"})
    seen = judge(project.commit({f"{'ü' * 100}{number}": '"\t\n' * 500 for number in range(520)})).findings
    assert seen.diff_cut
    assert len(seen.diff) > 10_000
    assert len(seen.files) + seen.more_files == 520
    assert 0 < len(seen.checks[0].output) <= limits.OUTPUT_CHARS


def test_a_commit_is_found_in_a_worktree_or_at_origin_and_a_failed_fetch_denies_nothing(tmp_path):
    theirs = Project(tmp_path / "theirs", {})
    git(tmp_path, "clone", "-q", "--bare", "theirs", "remote.git")
    git(tmp_path, "clone", "-q", "remote.git", "ours")
    git(tmp_path / "ours", "worktree", "add", "-q", "--detach", "../linked")
    git(tmp_path / "linked", "commit", "-q", "--allow-empty", "-m", "On no branch")
    clone = Judge(tmp_path / "linked").workshop.clone
    assert source_at(theirs.folder).repo_id() == clone.source.repo_id()
    assert clone.find((local := git(tmp_path / "linked", "rev-parse", "HEAD").strip())[:8]) == local

    pushed = theirs.commit({"a": "1"}, on="main")
    git(tmp_path / "ours", "branch", pushed[:8])  # a name cannot stand in for a commit
    assert clone.find(pushed[:8]) is None
    theirs.git("push", "-q", "../remote.git", "main")
    assert clone.find(pushed[:8]) == pushed
    assert clone.default_tip() == pushed  # origin is ahead
    git(tmp_path / "ours", "commit", "-q", "--allow-empty", "-m", "Landed here")
    assert clone.default_tip() == git(tmp_path / "ours", "rev-parse", "main").strip()

    shutil.rmtree(tmp_path / "remote.git")
    assert clone.find(local) == local
    with pytest.raises(GitFailed):
        clone.find("0123456789")


def test_a_shallow_clone_works(tmp_path):
    (theirs := Project(tmp_path / "theirs", {})).commit({"a": "1"}, on="main")
    git(tmp_path, "clone", "-q", "--depth", "1", f"file://{theirs.folder}", "ours")
    git(tmp_path / "ours", "checkout", "-q", "--detach")
    git(tmp_path / "ours", "commit", "-q", "--allow-empty", "-m", "More")
    assert codes(Judge(tmp_path / "ours")(git(tmp_path / "ours", "rev-parse", "HEAD").strip())) == {"test": 0}


def test_nothing_that_an_agent_writes_is_run_or_read_as_an_option(make, tmp_path):
    project, judge = make({".agent-room.toml": f'setup = "true"\n{RECIPE}'})
    touch = f"touch {(mark := tmp_path / 'ran')}"
    names = ["--output=ran", "-x/package.json", f"$({touch})/package.json", f"; {touch} #", ":(top)x", "a\nb", "a\tb"]
    files = dict.fromkeys(names, "x\n") | {
        ".gitattributes": "* filter=evil diff=evil -diff\n",
        ".gitmodules": f'[submodule "s"]\npath = s\nurl = ext::sh -c {touch}\n',
    }
    commit = project.commit(files, message=f"--exec=`{touch}`")
    project.git("update-ref", "refs/heads/--upload-pack=x;$(id)", commit)
    for name in ("reference-transaction", "post-checkout", "post-index-change"):
        (hook := project.folder / ".git/hooks" / name).write_text(f"#!/bin/sh\n{touch}\n")
        hook.chmod(0o755)
    settings = "core.fsmonitor core.sshCommand core.alternateRefsCommand core.pager filter.evil.smudge diff.external"
    for name in (*settings.split(), "diff.evil.textconv", "uploadpack.packObjectsHook", "remote.origin.uploadpack"):
        project.git("config", name, f"{touch} #")
    project.git("config", "remote.origin.url", str(project.folder))
    project.git("config", "remote.origin.promisor", "true")
    before = {file: file.stat().st_mtime_ns for file in project.folder.rglob("*")}

    found = judge(commit)
    assert codes(found) == {"test": 0}
    assert {"--output=ran", ":(top)x", "a\\u000ab"} <= {each.path for each in found.findings.files}
    assert "+x" in found.findings.diff  # .gitattributes hides nothing
    assert "+++ b/-x/package.json" in question(judge.repo, judge.workshop.clone, judge.asked[0])["text"]
    assert [judge(named) for named in ("--all", "main", f"{commit}^", f"$({touch})", "f" * 40)] == [None] * 5
    assert not mark.exists()
    assert before == {file: file.stat().st_mtime_ns for file in project.folder.rglob("*")}


def test_the_delivery_is_laid_over_setups_result_and_no_link_leads_out(make, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "kept").write_text("kept")
    setup = f"mkdir made; echo dep > made/dep; echo x > src/built; ln -s {outside} out; rm -r lib; ln -s {outside} lib"
    checks = "test -f made/dep; test -L src; test ! -e gone; test ! -L out; grep new out/file lib/kept; git ls-files"
    recipe = f'setup = "{setup}; chmod 0 made"\n[checks]\ntest = "{checks}; chmod 0 made"\n'
    project, judge = make({".agent-room.toml": recipe, "src/a": "", "gone/b": "", "lib/kept": "old"})
    shutil.rmtree(project.folder / "src")
    found = judge(project.commit({"src": Link(outside), "gone/b": None, "out/file": "new", "lib/kept": "new"}))
    assert codes(found) == {"test": 0}, found.findings
    assert {file.name: file.read_text() for file in outside.iterdir()} == {"kept": "kept"}


def test_what_a_node_package_builds_during_setup_is_not_tested_in_place_of_the_delivery(make):
    setup = "mkdir -p dist node_modules/dep/dist; touch dist/cart.js cart.js a.tsbuildinfo node_modules/dep/dist/a.js"
    recipe = f'setup = "{setup}"\n[checks]\ntest = "git ls-files --others"\n'
    project, judge = make({".agent-room.toml": recipe, "package.json": "{}", "cart.ts": "1"})
    assert judge(project.commit({"cart.ts": "2"})).findings.checks[0].output == "node_modules/dep/dist/a.js"


@pytest.mark.parametrize(
    ("origin", "pure", "advice"),
    [
        ('{"dir_info": {}}', "true", "pip install -e ."),
        ('{"dir_info": {"editable": true}}', "false", "pip install --no-build-isolation --no-deps -e ."),
        ('{"dir_info": {"editable": true}}', "true", None),
        ('{"archive_info": {}}', "false", None),  # a compiled dependency
    ],
)
def test_what_pip_copies_or_compiles_during_setup_is_not_tested_in_place_of_the_delivery(make, origin, pure, advice):
    notes = {"notes/direct_url.json": origin, "notes/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: {pure}\n"}
    project, judge = make({".agent-room.toml": f'setup = "cp -R notes shop-1.dist-info"\n{RECIPE}'} | notes)
    found = judge(project.commit({"cart.c": "broken"}))
    assert codes(found) == ({} if advice else {"test": 0})
    assert (found.findings.remark or "").endswith(advice) if advice else not found.findings.remark


def test_setup_is_kept_needs_a_yes_for_new_dependencies_and_alone_sees_the_settings(make, tmp_path):
    (tools := tmp_path / "tools/bin").mkdir(parents=True)
    (settings := tools / "registry.conf").write_text("password = open-sesame\n")
    setup = f"cat {settings} code; echo $KEY; grep -v bad requirements.txt > got; cat code >> got; mktemp -u >> got"
    recipe = f'setup = "{setup.replace("code", "c?de")}"\n[checks]\ntest = "cat got {settings}; env"\n'
    files = {".agent-room.toml": recipe, "requirements.txt": "six\n", "code": "trusted\n"}
    project, judge = make(files, path=f"{tools}:/usr/bin:/bin", variables={"KEY": "hunter-two"}, files=(settings,))

    def got(files):
        return judge(project.commit(files)).findings.checks[0].output

    first = got({"code": "delivered\n"})
    assert first.startswith("six\ntrusted\n")
    assert "sesame" not in first
    assert "hunter" not in first
    assert got({"code": "again\n"}) == first  # with the same random name
    assert not judge.asked
    assert got({"requirements.txt": "attrs\n", "code": "delivered\n"}).startswith("attrs\ntrusted\n")
    assert got({"requirements.txt": "attrs\n"}).startswith("attrs\n")
    assert [plan.changed for plan in judge.asked] == [("requirements.txt",)]

    failed = judge(project.commit({"requirements.txt": "bad\n", "big.lock": "x\n" * 20_000, "key.lock": SECRET}))
    assert codes(failed) == {"setup": 1}
    assert failed.findings.checks[0].output == "password = [masked: setting]\ntrusted\n[masked: setting]"
    asked = question(judge.repo, judge.workshop.clone, judge.asked[-1])
    assert (asked["whole"], asked["text"].count("NOT SHOWN"), "+bad" in asked["text"]) == (True, 2, True)


def test_a_toolchain_in_the_home_is_readable_and_nothing_beside_it(make, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    shared = [".nvm/node/bin/node", ".nvm/node/lib/a", ".cargo/bin/cargo", ".rustup/a", ".pyenv/versions/a", "bin/a"]
    private = [".cargo/credentials.toml", ".local/share/a", ".local/lib/a", ".ssh/id", "lib/a", ".nvm/node/etc/npmrc"]
    for name in (*shared, *private, ".pyenv/shims/a", ".local/bin/a"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{name}\n")
    path = [".nvm/node/bin", ".cargo/bin", ".pyenv/shims", ".local/bin", "bin", "", "shop", "shop-home/state"]
    script = f"cd {tmp_path}; cat {' '.join(shared + private)} shop/test.sh; echo x > bin/a && echo wrote; true"
    path = os.pathsep.join([*(str(tmp_path / each) for each in path), "/usr/bin", "/bin"])
    project, judge = make({"test.sh": f"exec 2> /dev/null; {script}"}, path=path)
    assert judge(project.commit({})).findings.checks[0].output.split() == shared


@pytest.fixture(scope="module")
def cart(tmp_path_factory):
    recipe = '[checks]\ntest = "true ./ci/run.sh; true -m unittest"\nlint = "true make lint"\n'
    files = {".agent-room.toml": recipe, "tests/test_cart.py": TESTS, "a.test.js": "it('adds', () => {})\n"}
    project = Project(tmp_path_factory.mktemp("concerns") / "shop", files)
    return project, Judge(project.folder)


@pytest.mark.parametrize(
    ("files", "concern"),
    [
        ({"tests/test_cart.py": TESTS.replace("pass", "assert 1"), "cart.py": ""}, None),
        ({"tests/test_more.py": TESTS, "tests/test_cart.py": None}, None),
        ({"tests/test_cart.py": None}, Concern.DELETES_TESTS),
        ({"tests/test_cart.py": None, "tests/cart.py": TESTS}, Concern.DELETES_TESTS),
        ({"tests/test_cart.py": TESTS.replace("test_tax", "old_tax")}, Concern.DELETES_TESTS),
        ({"a.test.js": "it.skip('adds', () => {})\n"}, Concern.DELETES_TESTS),
        ({"tests/test_cart.py": f"@pytest.mark.skip\n{TESTS}"}, Concern.DELETES_TESTS),
        ({"a.test.js": "it('adds', () => {})\nit.only('is easy', () => {})\n"}, Concern.DELETES_TESTS),
        ({".agent-room.toml": '[checks]\nother = "true"\n'}, Concern.CHANGES_CHECKS),
        ({"ci/run.sh": ""}, Concern.CHANGES_CHECKS),
        ({"tests/conftest.py": ""}, Concern.CHANGES_CHECKS),
        ({"unittest.py": ""}, Concern.CHANGES_CHECKS),
        ({"lint/a": ""}, Concern.CHANGES_CHECKS),
        ({}, Concern.NOTHING_NEW),
    ],
)
def test_concerns(cart, files, concern):
    project, judge = cart
    found = judge(project.commit(files))
    assert (found.concerns, codes(found)) == ([concern] if concern else [], {"test": 0, "lint": 0})
    if concern and files:
        assert next(iter(files)).removesuffix("/a") in found.findings.remark


def test_a_moved_submodule_is_a_concern_since_no_check_sees_it(cart):
    project, judge = cart
    project.git("update-index", "--add", "--cacheinfo", f"160000,{project.commit({})},core")
    project.git("commit", "-q", "-m", "Move it")
    found = judge(project.git("rev-parse", "HEAD"))
    assert (found.concerns, "core" in found.findings.remark) == ([Concern.CHANGES_CHECKS], True)


def test_concerns_are_about_what_a_delivery_does_to_its_predecessors_work(cart):
    project, judge = cart
    first = project.commit({"tests/test_tax.py": TESTS, "Makefile": ""})

    def raised(commit):
        return judge(commit, needs=[{"task": str(uuid4()), "commits": [first]}]).concerns

    assert raised(first) == [Concern.NOTHING_NEW]
    assert raised(project.commit({"tests/test_tax.py": None}, after=first)) == [Concern.DELETES_TESTS]
    assert raised(project.commit({"tax.py": ""}, after=first)) == []


def test_a_delivery_lacks_the_work_that_is_not_in_its_history(cart):
    project, judge = cart
    first, other = project.commit({"a": ""}), project.commit({"b": ""})
    needs = [{"task": str(uuid4()), "commits": commits} for commits in ([other, first], [other], ["f" * 40])]
    assert judge(project.commit({"c": ""}, after=first), needs=needs).lacks == [each["task"] for each in needs[1:]]


def test_without_a_sandbox_or_a_sound_recipe_nothing_runs_and_the_diff_is_recorded(make, tmp_path, monkeypatch):
    project, judge = make()
    commit = project.commit({"a": "new\n"})
    with monkeypatch.context() as patch:
        (tools := tmp_path / "bin").mkdir()
        for name in ("git", "rm", "sh"):
            (tools / name).symlink_to(shutil.which(name))
        patch.setenv("PATH", str(tools))
        seen = judge(commit).findings
    assert (seen.checks, "+new" in seen.diff, "install bubblewrap" in seen.remark) == ([], True, True)
    project.commit({".agent-room.toml": "[checks]\ntest = make test\n"}, on="main")
    seen = judge(commit).findings
    assert (seen.checks, "+new" in seen.diff, "line 2" in seen.remark) == ([], True, True)


def test_a_check_is_stopped_for_its_time_or_for_filling_the_disk(make, monkeypatch):
    monkeypatch.setattr(reserves, "WRITTEN_BYTES", 200 * 1024**2)
    checks = 'hangs = "echo begun; sleep 999"\nfills = "fallocate -l 500M /tmp/a; sleep 999"'
    project, judge = make({".agent-room.toml": f"timeout_s = 1\n[checks]\n{checks}\n"})
    found = judge(project.commit({}))
    assert codes(found) == {"hangs": 124, "fills": 125}
    assert found.findings.checks[0].output.startswith("begun\n")


def test_a_check_is_stopped_for_too_many_processes_or_when_memory_runs_out(make, monkeypatch):
    project, judge = make({"test.sh": "touch begun; for each in $(seq 100); do sleep 20 & done; wait\n"})
    commit, plenty = project.commit({}), psutil.virtual_memory()
    begun = judge.repo.folder(judge.home) / "tree/begun"

    def stopped():
        [check] = judge(commit).findings.checks
        assert check.exit_code == 125
        return check.output

    with monkeypatch.context() as patch:
        patch.setattr(psutil, "virtual_memory", lambda: plenty._replace(available=0) if begun.exists() else plenty)
        assert "out of memory" in stopped()
    monkeypatch.setattr(reserves, "NEW_PROCESSES", 50)
    assert "50 new processes" in stopped()


def test_a_failure_before_a_pipe_fails_the_check(make):
    project, judge = make({".agent-room.toml": '[checks]\ntest = "sh test.sh | tail"\n'})
    assert codes(judge(project.commit({"test.sh": "exit 3\n"}))) == {"test": 3}


def test_a_checker_whose_own_folders_lie_in_one_on_the_path_works_and_hides_them(make, tmp_path):
    script = f"ls {tmp_path}/shop; ls {tmp_path}/shop-home/state/clones/*; git cat-file -t HEAD\n"
    project, judge = make({"test.sh": script}, path=f"{tmp_path}:/usr/bin:/bin")
    assert [each.output.split() for each in judge(project.commit({})).findings.checks] == [["clone.git", "commit"]]


def test_the_profile_for_macos_allows_no_way_to_the_environment_of_another_process():
    assert "(deny process-info*)" in seatbelt.ALWAYS
    assert "(allow sysctl-read)" not in seatbelt.ALWAYS
    assert not any(map("kern.procargs2".startswith, re.findall(r'sysctl-name\S* "(.*?)"', seatbelt.ALWAYS)))


def test_a_recipe_may_come_from_windows_and_have_other_tables():
    text = '\ufeffsetup = "npm ci"\r\n[checks]\r\ntest = "npm test"\r\n[later]\r\na = 1\r\n'
    assert parse(text.encode()) == Recipe({"test": "npm test"}, "npm ci")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "names no check"),
        ('[check]\ntest = "a"', "no setting `check`"),
        (f'set_up = "a"\n{RECIPE}', "no setting `set_up`"),
        (f'{RECIPE}setup = "a"', "Move it above"),
        ('[checks]\ntest = " # later"', "must be a command"),
        ('[checks]\ntest = ["a"]', "must be a command"),
        ('[checks]\ntest = "make\u00a0test"', "no-break space"),
        (f"timeout_s = true\n{RECIPE}", "whole number"),
    ],
)
def test_a_mistake_in_a_recipe_is_named(text, said):
    with pytest.raises(Problem, match=said):
        parse(text.encode())
