"""What a checker learns from a checkout when its human adds it. Later changes to `.git/config` do not move it."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from bus import limits
from bus.repos.origins import origin_of
from bus.text.cleaning import clean
from ops.client.checker.git import Git, GitFailed, bare
from ops.common.problem import Problem

USUAL_BRANCHES = ("main", "master", "trunk")


@dataclass(frozen=True, slots=True)
class Source:
    """`git_folder` is the one that all worktrees share. `remote` is the address of `origin`."""

    checkout: Path
    git_folder: Path
    branch: str
    remote: str | None
    object_format: str

    @property
    def name(self) -> str:
        origin = origin_of(self.remote or "")
        return " ".join(clean(origin.repo if origin else self.checkout.name).split())[: limits.TITLE_CHARS] or "repo"

    def tips(self) -> list[str]:
        """Where the checkout has the default branch: its own first, then what it last saw of origin's."""
        refs = _refs(bare(self.git_folder), self.branch)
        return [refs[name] for name in _spellings(self.branch) if name in refs]

    def repo_id(self) -> str:
        """From the first commit of the default branch. A shallow clone lacks that, so its remote stands in."""
        if (self.git_folder / "shallow").exists() and self.remote:
            seed = str(origin_of(self.remote) or self.remote)
        else:
            seed = Git(self.checkout).text("rev-list", "--first-parent", "--max-parents=0", self.tips()[0], "--")
        return hashlib.sha256(seed.encode(errors="replace")).hexdigest()[:16]


def git_folder_of(folder: Path) -> Path:
    try:
        return Path(Git(folder).text("rev-parse", "--path-format=absolute", "--git-common-dir")).resolve()
    except GitFailed as failure:
        raise Problem(f"Run this in a git checkout of your own. In {folder}, {failure}") from None


def source_at(folder: Path, branch: str | None = None) -> Source:
    git, git_folder = Git(folder), git_folder_of(folder)
    is_usual = git_folder.name == ".git"  # then the main worktree is beside it, and outlives a linked one
    checkout = git_folder.parent if is_usual else Path(git.text("rev-parse", "--show-toplevel")).resolve()
    branch = branch or _default_branch(git)
    if git.answer("check-ref-format", f"refs/heads/{branch}") is None or not _refs(git, branch):
        raise Problem(f"There is no commit on a branch `{branch}`. Make one, or name the default branch with --branch.")
    return Source(checkout, git_folder, branch, _remote(git, checkout), git.text("rev-parse", "--show-object-format"))


def _default_branch(git: Git) -> str:
    if named := git.answer("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"):
        return named.removeprefix("refs/remotes/origin/")
    if usual := next((name for name in USUAL_BRANCHES if _refs(git, name)), None):
        return usual
    return (git.answer("symbolic-ref", "--quiet", "HEAD") or "main").removeprefix("refs/heads/")


def _remote(git: Git, checkout: Path) -> str | None:
    if not (address := git.answer("config", "--get", "remote.origin.url")):
        return None
    is_folder = ":" not in address.partition("/")[0]
    return str((checkout / Path(address).expanduser()).resolve()) if is_folder else address


def _spellings(branch: str) -> tuple[str, str]:
    return f"refs/heads/{branch}", f"refs/remotes/origin/{branch}"


def _refs(git: Git, branch: str) -> dict[str, str]:
    listed = git.text("for-each-ref", "--format=%(refname) %(objectname)", *_spellings(branch))
    refs = (line.partition(" ") for line in listed.split("\n"))
    return {name: commit for name, _, commit in refs if name in _spellings(branch)}
