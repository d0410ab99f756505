"""The checker's own clone. It takes commits from the user's checkout and from `origin`, and changes neither.

It never fetches from the checkout itself, whose config an agent can write. It fetches from a window: an empty
repository of ours that borrows the checkout's objects. So a commit of any worktree is found, on a branch or not, and
git hashes each object again on its way in.
"""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from filelock import FileLock, Timeout

from bus.system.files import save
from ops.client.checker.git import Git, GitFailed, bare
from ops.client.checker.processes import LOOK_S, Watch, unwatched
from ops.client.checker.source import Source
from ops.common.problem import Problem

HASH = re.compile(r"[0-9a-f]{7,64}")
FILE_MODES = ("100644", "100755")
CHECKOUT_BYTES = 4 * 1024**3
KEPT_COMMITS = 1_000
SHALLOW_BYTES = 1024 * 1024
ATTRIBUTES = "* -filter -ident -working-tree-encoding !diff !merge\n"  # this overrules a commit's .gitattributes


@dataclass(frozen=True, slots=True)
class TreeFile:
    """A file of a commit."""

    mode: str
    id: str


class Clone:
    """Its methods take full ids, as `find` and `default_tip` return them."""

    def __init__(self, folder: Path, source: Source, watch: Watch) -> None:
        self.folder, self.source, self.watch = folder, source, watch
        self.git, self._window = bare(folder / "clone.git"), bare(folder / "window.git")

    @classmethod
    def open(cls, folder: Path, source: Source, watch: Watch = unwatched) -> Self:
        """`watch` can end a fetch, or the wait for one, by raising."""
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        clone = cls(folder, source, watch)
        for git, lenders in ((clone.git, []), (clone._window, [source.git_folder, clone.git.folder])):
            if not git.folder.exists():
                clone._create(git.folder, lenders)
        return clone

    def default_tip(self) -> str:
        """The checkout's own default branch, unless origin's is ahead of it."""
        if not (tips := list(dict.fromkeys(filter(None, [*self.source.tips(), self.fetched_tip()])))):
            raise Problem(f"{self.source.checkout} has no branch `{self.source.branch}`. Run `agent-room repo add`.")
        newest = tips[0]
        for tip in tips:
            self._keep(tip)
            if tip != newest and self.contains(tip, newest):
                newest = tip
        return newest

    def fetched_tip(self) -> str | None:
        """Origin's default branch, as of the last fetch."""
        return self.git.answer("rev-parse", "--verify", "--quiet", f"refs/remotes/origin/{self.source.branch}")

    def find(self, named: str, *, fetching: bool = True) -> str | None:
        """The one commit whose id starts like this. A fetch that fails raises, since the commit may well exist."""
        if not HASH.fullmatch(named := named.lower()):
            return None
        if not (commits := self._starting_with(named)) and fetching and self.source.remote:
            self.fetch()
            commits = self._starting_with(named)
        if len(commits) != 1:
            return None
        self._keep(commits[0])
        return commits[0]

    def fetch(self) -> None:
        """All of origin's branches, if there is an origin."""
        if self.source.remote:
            self._fetch(self.source.remote, "+refs/heads/*:refs/remotes/origin/*")

    def contains(self, commit: str, ancestor: str) -> bool:
        return self.git.answer("merge-base", "--is-ancestor", ancestor, commit) is not None

    def merge_base(self, one: str, other: str) -> str | None:
        return self.git.answer("merge-base", one, other)

    def files(self, tree: str) -> dict[str, TreeFile]:
        return dict(self._entries(tree))

    def file(self, tree: str, path: str) -> TreeFile | None:
        listed = self.git.text("ls-tree", "-z", tree, "--", path).split()
        return TreeFile(listed[0], listed[2]) if listed else None

    def require_bounded(self, commit: str) -> None:
        """A few small objects can name each other so often that they unpack to more than any disk holds."""
        try:
            listed = self.git.read("ls-tree", "-r", "-t", "-l", "-z", commit)
        except GitFailed as failure:
            raise Problem(f"The commit's files cannot be listed, so it was not checked. {failure}") from None
        if sum(int(size[1]) for size in re.finditer(rb"(?:^|\0)\d+ blob \w+ +(\d+)\t", listed)) > CHECKOUT_BYTES:
            raise Problem(f"The commit's files have over {CHECKOUT_BYTES // 1024**3} GB, so it was not checked.")

    def tree_with(self, tree: str, files: Mapping[str, TreeFile | None]) -> str:
        """A new tree: this one with some files replaced, and those that are None removed."""
        gone = TreeFile("0", "0" * len(tree))
        lines = "".join(f"{(new or gone).mode} {(new or gone).id}\t{path}\0" for path, new in files.items())
        with TemporaryDirectory(dir=self.folder) as folder:
            git = bare(self.git.folder, GIT_INDEX_FILE=f"{folder}/index")
            git.read("read-tree", tree)
            git.read("update-index", "-z", "--index-info", stdin=os.fsencode(lines))
            return git.text("write-tree")

    def check_out(self, tree: str, head: str, into: Path) -> None:
        """Into a new folder, with a `.git` for the tools that ask git for a version or a list of files.

        That `.git` is the sandbox's to write, so no git of ours may ever use it.
        """
        into.mkdir()
        self._init(own := into / ".git", [self.git.folder])
        (own / "HEAD").write_text(f"{head}\n")
        Git(own).read("config", "--file", "config", "core.bare", "false")
        git = bare(self.git.folder, GIT_INDEX_FILE=str(own / "index"), GIT_WORK_TREE=str(into))
        git.read("read-tree", "--reset", "-u", "--no-recurse-submodules", tree)

    def tidy(self) -> None:
        listed = self.git.text("for-each-ref", "--sort=-committerdate", "--format=delete %(refname)", "refs/kept")
        with taking_turns(self.folder / "fetch.lock", self.watch):
            if old := listed.splitlines()[KEPT_COMMITS:]:
                self.git.read("update-ref", "--stdin", stdin="".join(f"{line}\n" for line in old).encode())
            self.git.read("gc", "--auto", "--quiet")

    def _create(self, folder: Path, lenders: list[Path]) -> None:
        with taking_turns(self.folder / "fetch.lock", self.watch), TemporaryDirectory(dir=self.folder) as drafts:
            if not folder.exists():
                self._init(draft := Path(drafts, "draft"), lenders)
                (draft / "info").mkdir()
                (draft / "info/attributes").write_text(ATTRIBUTES)
                draft.rename(folder)

    def _init(self, folder: Path, lenders: list[Path]) -> None:
        options = "--quiet", "--bare", "--template=", f"--object-format={self.source.object_format}"
        # `check_out` writes HEAD as a file, and git 3.0 is to keep references in a table by default.
        Git(self.folder, {"GIT_DEFAULT_REF_FORMAT": "files"}).read("init", *options, "--", str(folder))
        (folder / "objects/info/alternates").write_bytes(b"".join(bytes(each / "objects") + b"\n" for each in lenders))
        if (shallow := self.git.folder / "shallow").exists():
            shutil.copy(shallow, folder)

    def _starting_with(self, digits: str) -> list[str]:
        """This looks at objects only, so a branch or a tag with such a name cannot stand in for one."""
        ids = self._window.read("rev-parse", f"--disambiguate={digits}")
        typed = self._window.text("cat-file", "--batch-check=%(objecttype) %(objectname)", stdin=ids).splitlines()
        return sorted({line.split()[1] for line in typed if line.startswith(f"commit {digits}")})

    def _keep(self, commit: str) -> None:
        if self.git.answer("rev-parse", "--verify", "--quiet", f"refs/kept/{commit}"):
            return
        if (shallow := self.source.git_folder / "shallow").is_file():  # it says where the checkout's history ends
            save(self._window.folder / "shallow", b"\n".join([*_ids_in(shallow), b""]), durable=False)
        else:
            (self._window.folder / "shallow").unlink(missing_ok=True)
        self._fetch(str(self._window.folder), f"+{commit}:refs/kept/{commit}")

    def _fetch(self, address: str, refspec: str) -> None:
        with taking_turns(self.folder / "fetch.lock", self.watch):
            self.git.fetch(address, refspec, watch=self.watch)

    def _entries(self, tree: str) -> Iterator[tuple[str, TreeFile]]:
        for line in self.git.text("ls-tree", "-r", "-z", tree).split("\0")[:-1]:
            about, _, path = line.partition("\t")
            mode, _, id_ = about.split()
            yield path, TreeFile(mode, id_)


def _ids_in(file: Path) -> list[bytes]:
    with file.open("rb") as opened:
        return re.findall(rb"(?m)^[0-9a-f]{40,64}$", opened.read(SHALLOW_BYTES))


@contextmanager
def taking_turns(file: Path, watch: Watch) -> Iterator[None]:
    """A lock among threads and processes. Whoever holds it has a time limit, and `watch` can end the wait."""
    lock = FileLock(file)
    while not lock.is_locked:
        try:
            lock.acquire(LOOK_S)
        except Timeout:
            watch()
    try:
        yield
    finally:
        lock.release()
