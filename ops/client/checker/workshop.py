"""Running a recipe's checks on a commit: `setup` once for each set of dependencies, then each check in the sandbox.

workshop = Workshop(home, repo)
tip = workshop.clone.default_tip()
recipe = recipe_at(workshop.clone, tip)
plan = workshop.plan(recipe, commit, base, tip)
if not plan.unapproved or the_human_agrees(plan):
    outcomes = workshop.run(plan)
"""

import hashlib
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ops.client.checker import trees
from ops.client.checker.clone import Clone, TreeFile, taking_turns
from ops.client.checker.file_kinds import read_by_setup
from ops.client.checker.processes import Watch, unwatched
from ops.client.checker.recipe import FILE, Recipe
from ops.client.checker.repos import Grants, Repo
from ops.client.checker.sandbox import Ending, Sandbox
from ops.client.checker.telling import end_of
from ops.client.checker.toolchains import toolchains
from ops.client.guards.private_files import private_paths
from ops.common.home import Home
from ops.common.problem import Problem

SETUP = "setup"
KEPT_SETUPS = 3
SETUP_KEPT_S = 7 * 24 * 3600
SETTINGS_BYTES = 64 * 1024
SETTING = re.compile(r"""[=:]\s*["']?([^\s"']{8,})""")
PASSWORD_IN_URL = re.compile(r"://[^/\s:]*:([^/\s@]+)@")
EDITABLE = re.compile(rb'"editable":\s*true')
COMPILED = re.compile(rb"Root-Is-Purelib:\s*false", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Plan:
    """`setup` runs on `setup_tree`: the files of `trusted`, a commit of the default branch, with `changed` laid over.

    Those are the delivered files that say what to install. They are `unapproved` unless that result is kept already.
    """

    recipe: Recipe
    commit: str
    trusted: str
    setup_tree: str
    kept_at: Path | None = None
    changed: tuple[str, ...] = ()
    unapproved: bool = False


class Workshop:
    """`watch` is called while anything runs or waits, and ends that by raising."""

    def __init__(self, home: Home, repo: Repo, watch: Watch = unwatched) -> None:
        self._repo, self._watch = repo, watch
        self._folder = folder = repo.folder(home)
        self.clone = Clone.open(folder, repo.source, watch)
        source, grants = repo.source, repo.grants
        private = [home.config, home.state, *private_paths(home), source.checkout, source.git_folder, *grants.files]
        # Every run has the same tree, since what `setup` installs may hold its absolute path.
        self._tree = folder / "tree"
        objects = self.clone.git.folder / "objects"
        self._sandbox = Sandbox(toolchains(grants.path, private), self._tree, folder / "scratch", objects)

    def require_sandbox(self) -> None:
        probe = replace(self._sandbox, tree=self._folder / "probe", scratch=self._folder / "probe-scratch")
        with taking_turns(self._folder / "probe.lock", self._watch):
            probe.tree.mkdir(exist_ok=True)
            probe.require_working()

    def plan(self, recipe: Recipe, commit: str, base: str, tip: str) -> Plan:
        """`base` is where the commit left the default branch, which is now at `tip`. Raises if there is no sandbox."""
        self.require_sandbox()
        if not recipe.setup:
            return Plan(recipe, commit, tip, tip)
        inputs = {each: self._inputs(recipe.setup, each) for each in {commit, base, tip}}
        before, after = inputs[base], inputs[commit]
        if after in (before, inputs[tip]):
            return Plan(recipe, commit, tip, tip, self._place_for(recipe, inputs[tip]))
        changed = {path: after.get(path) for path in sorted(before | after) if before.get(path) != after.get(path)}
        tree, place = self.clone.tree_with(base, changed), self._place_for(recipe, after)
        return Plan(recipe, commit, base, tree, place, tuple(changed), unapproved=not _is_fresh(place))

    def run(self, plan: Plan) -> dict[str, Ending]:
        """Each check by its name, or else `setup` if the delivered dependencies made it fail.

        If the plan is `unapproved`, call this only after a yes of the machine's human.
        """
        with self._turn():
            if plan.kept_at and not _is_fresh(plan.kept_at) and (failure := self._set_up(plan, plan.kept_at)):
                return {SETUP: failure}
            self.clone.check_out(plan.commit, plan.commit, self._tree)
            if plan.kept_at:
                trees.add_missing(plan.kept_at, self._tree, self._watch)
            checks, limit_s = plan.recipe.checks, plan.recipe.timeout_s
            return {name: self._sandbox.run(command, limit_s, self._watch) for name, command in checks.items()}

    def forget_setups(self) -> None:
        with self._turn():
            trees.remove(self._folder / "setups")

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with taking_turns(self._folder / "tree.lock", self._watch):
            trees.remove(self._tree)  # of a checker that was killed
            try:
                yield
            finally:
                trees.remove(self._tree)

    def _inputs(self, setup: str, commit: str) -> dict[str, TreeFile]:
        files = self.clone.files(commit)
        return {path: files[path] for path in read_by_setup(setup, files)}

    def _place_for(self, recipe: Recipe, inputs: dict[str, TreeFile]) -> Path:
        key = ascii((recipe.setup, inputs, self._sandbox.tools.variables))
        return self._folder / "setups" / hashlib.sha256(key.encode()).hexdigest()[:32]

    def _set_up(self, plan: Plan, place: Path) -> Ending | None:
        """Keep what `setup` makes at this place, or return its failure."""
        assert plan.recipe.setup
        if plan.changed and not plan.unapproved:
            raise Problem("The result of `setup` for these dependencies has just expired. Deliver the commit again.")
        grants = self._repo.grants
        if gone := next((file for file in grants.files if not file.exists()), None):
            raise Problem(f"{gone.name}, which `setup` was given, is gone. Run `agent-room repo add` again.")
        self.clone.check_out(plan.setup_tree, plan.trusted, self._tree)
        outcome = self._sandbox.run(plan.recipe.setup, plan.recipe.timeout_s, self._watch, grants)
        if outcome.exit_code:
            outcome = replace(outcome, output=_without_settings(outcome.output, grants))
            if plan.changed:
                return outcome
            said = end_of(outcome.output, 2_000)
            raise Problem(f"`setup` fails on the default branch (exit {outcome.exit_code}), so no check ran:\n{said}")
        trees.keep_only_made(self._tree, self.clone.files(plan.setup_tree))
        _require_no_copy(self._tree)
        _keep(self._tree, place)
        return None


def dismantle(home: Home, repo: Repo) -> None:
    """Forget a repository. The daemon then ends a check that runs, which frees the lock."""
    repo.file(home).unlink(missing_ok=True)
    if (folder := repo.folder(home)).exists():
        with taking_turns(folder / "tree.lock", unwatched):
            trees.remove(folder)


def _is_fresh(place: Path) -> bool:
    return place.exists() and time.time() - place.stat().st_mtime < SETUP_KEPT_S


def _keep(made: Path, place: Path) -> None:
    place.parent.mkdir(exist_ok=True)
    kept = sorted(place.parent.iterdir(), key=lambda each: -each.stat().st_mtime)
    for old in [place, *kept[KEPT_SETUPS - 1 :]]:
        with suppress(FileNotFoundError):  # it loses its name first, so half of it is never taken for the whole
            trees.remove(discarded := made.with_name("discarded"))
            trees.remove(old.rename(discarded))
    os.utime(made)
    made.rename(place)


def _require_no_copy(made: Path) -> None:
    """The tests would import what pip copies or compiles of the default branch's code. The installer notes both."""
    for origin in trees.files_named("direct_url.json", made):
        if b'"dir_info"' not in (note := _start_of(origin)):
            continue
        if any(COMPILED.search(_start_of(wheel)) for wheel in trees.files_named("WHEEL", origin.parent)):
            remedy = (
                "install only its dependencies and build tools in `setup`, and begin the check with: "
                "pip install --no-build-isolation --no-deps -e ."
            )
        elif not EDITABLE.search(note):
            remedy = "install it as editable: pip install -e ."
        else:
            continue
        raise Problem(
            f"`setup` installs a copy or a build of the default branch's code ({origin.parent.name}), which would be "
            f"tested in place of the delivery. So no check ran. In {FILE}, {remedy}"
        )


def _start_of(file: Path) -> bytes:
    with file.open("rb") as opened:
        return opened.read(SETTINGS_BYTES)


def _without_settings(output: str, grants: Grants) -> str:
    """A registry's password has no form that the scan for secrets would know."""
    values = [value for value in grants.variables.values() if len(value) >= 4]
    for file in filter(Path.is_file, grants.files):
        with file.open(errors="replace") as opened:
            lines = opened.read(SETTINGS_BYTES).splitlines()
        values += [value for line in lines for value in SETTING.findall(line[max(line.find("="), 0) :])]
    values += PASSWORD_IN_URL.findall("\n".join(values))
    for value in sorted(values, key=len, reverse=True):
        output = output.replace(value, "[masked: setting]")
    return output
