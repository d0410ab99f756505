"""Noticing that the default branch has a done task's work, and telling the room.

A delivery has landed if the branch contains its commit. After a squash or a rebase it does not, and then it has landed
with the first commit into which merging it would change nothing. So a part of it is never taken for the whole.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from threading import Event, Thread

from bus import limits
from bus.contract.checks import ReportLanding, Unlanded
from ops.client.checker.clone import Clone
from ops.client.checker.git import GitFailed
from ops.client.checker.merging import merged_tree
from ops.client.checker.repos import Repo
from ops.client.link.connections import connect_with
from ops.common.home import Home
from ops.common.problem import Problem

FETCH_EVERY_S = 60
NEWEST_COMMITS = 2_000  # of the default branch, among which a squash or a rebase is looked for
TRIED_MERGES = 50  # for one delivery: with the newest of those that change one of its files
STOP_S = 5

Tips = tuple[str, ...]
Supervised = Callable[[Callable[[], None]], str | None]  # runs a step, and returns what went wrong


@dataclass(frozen=True, slots=True)
class Stretch:
    """What is new on a branch. `steps` has its own commits, oldest first, with the files that each changed."""

    commits: frozenset[str]
    steps: list[tuple[str, frozenset[str]]]


@dataclass(slots=True)
class Sought:
    """`paths` are the files that it changes, once the clone has its commit. `seen` is where it was last looked for.

    `untouched` are those of them that the default branch has not changed so far. While there is one, it has no copy.
    """

    commit: str
    base: str | None
    paths: frozenset[str] | None = None
    untouched: frozenset[str] = frozenset()
    seen: Tips = ()
    landed: str | None = None


class Finder:
    """It remembers how far it has looked. While no branch moves, a look costs two calls of git."""

    def __init__(self, clone: Clone) -> None:
        self.clone = clone
        self._sought: dict[str, Sought] = {}

    def look(self, unlanded: Sequence[Unlanded]) -> dict[str, str]:
        """For each task that has landed, the commit of the default branch that brought its work in."""
        known = self._sought
        self._sought = {each["task"]: known.get(each["task"]) or _sought(each) for each in unlanded}
        tips = self._tips()
        if due := [each for each in self._sought.values() if not each.landed and each.seen != tips]:
            self._search(due, tips)
        return {task: each.landed for task, each in self._sought.items() if each.landed}

    def is_on(self, commit: str, tips: Sequence[str] = ()) -> bool:
        """Whether one of these tips contains it. By default, they are the checkout's and origin's default branch."""
        found, *kept = (self.clone.find(each, fetching=False) for each in (commit, *(tips or self._tips())))
        return any(self.clone.contains(tip, found) for tip in kept if tip and found)

    def _tips(self) -> Tips:
        """Origin's goes first, since everyone can get its commits. The checkout's own may have gone another way."""
        return tuple(dict.fromkeys(filter(None, [self.clone.fetched_tip(), *reversed(self.clone.source.tips())])))

    def _search(self, due: list[Sought], tips: Tips) -> None:
        kept, stretch = [tip for tip in tips if self.clone.find(tip, fetching=False)], cache(self._stretch)
        for sought in due:
            self.clone.watch()
            try:
                sought.landed = self._landing(sought, kept, stretch)
            except Problem:  # a commit that is too large to list, or an old git, must not hide the other landings
                sought.paths = None
            sought.seen = tips
        for sought in [each for each in due if each.landed]:
            self._pass_down(sought)

    def _landing(self, sought: Sought, tips: list[str], stretch: Callable[[str, Tips], Stretch]) -> str | None:
        seen = sought.seen
        if sought.paths is None:
            if not self.clone.find(sought.commit, fetching=False):
                return None
            sought.paths = sought.untouched = self._paths(sought)
            seen = (sought.base,) if sought.base else ()
            if sought.commit == sought.base and self.is_on(sought.commit):
                return sought.commit
        for tip in tips:
            if sought.commit in (new := stretch(tip, seen)).commits:
                return self._arrival(sought.commit, tip)
            if copy := self._copy(sought, new):
                return copy
            seen = (*seen, tip)
        return None

    def _paths(self, sought: Sought) -> frozenset[str]:
        if not sought.base:
            return frozenset()
        listed = self.clone.git.text("diff-tree", "-r", "-z", "--name-only", sought.base, sought.commit)
        return frozenset(listed.split("\0")[:-1])

    def _stretch(self, tip: str, seen: Tips) -> Stretch:
        git, new = self.clone.git, ("--ignore-missing", tip, *(f"^{each}" for each in seen), "--")
        options = "--first-parent", "-m", "--reverse", f"--max-count={NEWEST_COMMITS}", "--name-only", "--no-renames"
        log = git.text("log", *options, "-z", "--format=%x00%H", *new).strip("\0")
        entries = (each.replace("\0\n", "\0", 1).split("\0") for each in log.split("\0\0") if each)
        steps = [(commit, frozenset(paths)) for commit, *paths in entries]
        return Stretch(frozenset(git.text("rev-list", *new).split()), steps)

    def _arrival(self, commit: str, tip: str) -> str:
        """The commit itself after a fast-forward, and otherwise the merge."""
        git, since = self.clone.git, (tip, f"^{commit}", "--")
        later = set(git.text("rev-list", "--ancestry-path", *since).split())
        own = map(str.split, git.text("rev-list", "--first-parent", "--parents", "--reverse", *since).splitlines())
        first = next((ids for ids in own if ids[0] in later), None)
        return first[0] if first and first[1] != commit else commit

    def _copy(self, sought: Sought, new: Stretch) -> str | None:
        """A delivery that changes no file has no copy."""
        candidates = []
        for step, paths in new.steps:
            sought.untouched -= paths
            if not sought.untouched and not paths.isdisjoint(sought.paths or ()):
                candidates.append(step)
        for step in candidates[-TRIED_MERGES:]:
            tree, _ = merged_tree(self.clone, step, sought.commit)
            if tree == self.clone.git.text("rev-parse", f"{step}^{{tree}}"):
                return step
        return None

    def _pass_down(self, landed: Sought) -> None:
        """A squash also brings in the deliveries that this one was built on, even if it rewrote their lines."""
        beneath = self.clone.git.text("rev-list", landed.commit, f"^{landed.landed}", "--").split()
        for each in self._sought.values():
            if not each.landed and each.paths and each.commit in beneath:
                each.landed = landed.landed


def _sought(task: Unlanded) -> Sought:
    return Sought(task["commit"], task["base"])


def report_landing(home: Home, repo: Repo, task: str, commit: str) -> None:
    connect_with(home, repo.token).call(ReportLanding, "/checker/landed", {"task": task, "commit": commit})


class _Stopped(Exception):
    pass


class Lookout:
    """It looks in a thread of its own, so that a slow fetch holds up no call of the room."""

    def __init__(self, home: Home, repo: Repo, log: Callable[[str], None], supervised: Supervised) -> None:
        self._home, self._repo, self._log, self._supervised = home, repo, log, supervised
        self._unlanded: list[Unlanded] = []
        self._finder: Finder | None = None
        self._fetch_at = 0.0
        self._fetch_trouble: str | None = None
        self._news, self._over = Event(), Event()
        self._thread = Thread(target=self._keep_looking, name="landings", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """It waits, since the clone may be deleted next."""
        self._over.set()
        self._news.set()
        self._thread.join(STOP_S)

    def look_for(self, unlanded: list[Unlanded]) -> None:
        self._unlanded = unlanded
        self._news.set()

    def _keep_looking(self) -> None:
        trouble = None
        while not self._over.is_set():
            self._news.clear()
            before, trouble = trouble, self._supervised(self._look) or self._fetch_trouble
            if trouble and trouble != before:
                self._log(f"It may miss that a task has landed: {trouble}")
            if not self._over.is_set():
                self._news.wait(limits.CHECKER_BEAT_S)  # a checker that is at work gets no new list

    def _look(self) -> None:
        """What is here already does not wait for a fetch."""
        if not self._unlanded:
            return
        with suppress(_Stopped):
            folder, source = self._repo.folder(self._home), self._repo.source
            self._finder = finder = self._finder or Finder(Clone.open(folder, source, self._watch))
            self._report(finder)
            if self._unlanded and source.remote and time.monotonic() >= self._fetch_at:
                self._fetch(finder.clone)
                self._report(finder)

    def _fetch(self, clone: Clone) -> None:
        try:
            clone.fetch()
            self._fetch_trouble = None
        except GitFailed as failure:
            self._fetch_trouble = str(failure)
        self._fetch_at = time.monotonic() + FETCH_EVERY_S

    def _report(self, finder: Finder) -> None:
        for task, commit in reversed(finder.look(self._unlanded).items()):  # the oldest first
            report_landing(self._home, self._repo, task, commit)
            self._unlanded = [each for each in self._unlanded if each["task"] != task]

    def _watch(self) -> None:
        if self._over.is_set():
            raise _Stopped
