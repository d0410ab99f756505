"""An agent's own worktree and branch. Nothing here deletes a file, or moves a branch that exists."""

import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from ops.client.checker.repos import checkers_of
from ops.client.checker.source import Source, git_folder_of, source_at
from ops.client.guards.private_files import private_paths
from ops.client.users_git import UsersGit
from ops.common.home import Home
from ops.common.problem import Problem

ENDING = ".worktrees"  # of the folder beside the checkout. Inside it, test runners and searches would find them


@dataclass(frozen=True, slots=True)
class Worktree:
    """`branch` is None while no branch is checked out."""

    folder: Path
    branch: str | None
    commit: str

    def __str__(self) -> str:
        return f"{self.folder}, " + (f"on the branch {self.branch}" if self.branch else f"at {self.commit[:12]}")


def worktree_for(home: Home, agent: str, started_in: Path) -> Worktree:
    source = _source(home, started_in)
    git, branch = UsersGit(source.checkout), f"agent/{agent}"
    place = source.checkout.with_name(source.checkout.name + ENDING) / agent
    known = _agents_own(git, agent, branch)
    if known and not known.folder.exists() and (place / ".git").is_file():  # the user moved both folders
        git.text("worktree", "repair", str(place))
        known = _agents_own(git, agent, branch)
    if known and (known.folder / ".git").exists():
        _require_linked(known.folder, source)
        return known
    _prepare(home, place)
    if known:  # its folder was deleted
        git.text("worktree", "remove", "--", str(known.folder))
    if known and (not known.branch or _has_branch(git, known.branch)):
        git.text("worktree", "add", "--quiet", "--", str(place), known.branch or known.commit)
    elif _has_branch(git, branch):
        git.text("worktree", "add", "--quiet", "--", str(place), branch)
    else:
        git.text("worktree", "add", "--quiet", "-b", branch, "--", str(place), _newest(git, source))
    return next(each for each in _listed(git) if each.folder == place.resolve())


def _source(home: Home, folder: Path) -> Source:
    """A checker of this repository may have been told which branch is the default."""
    if sys.platform == "win32":
        raise Problem("--worktree needs Linux or macOS. Run `git worktree add`, and start the session there.")
    git = UsersGit(folder)
    if git.answer("rev-parse", "--is-inside-work-tree") != "true":
        raise Problem(f"--worktree needs a git checkout, and {folder} is in none. Start the session in your project.")
    if not git.text("for-each-ref", "--count=1", "refs/heads", "refs/remotes"):
        raise Problem("This repository has no commit yet, so a worktree has nothing to start from. Commit first.")
    told = (each.source.branch for each in checkers_of(home, git_folder_of(folder)).values())
    return source_at(folder, next(told, None))


def _agents_own(git: UsersGit, agent: str, branch: str) -> Worktree | None:
    """It is known by its folder, since the agent may have switched branches. One that was moved has its branch."""
    main, *linked = _listed(git)
    placed = (each for each in linked if each.folder.name == agent and each.folder.parent.name.endswith(ENDING))
    own = next(placed, None) or next((each for each in linked if each.branch == branch), None)
    if not own and main.branch == branch:
        raise Problem(f"{main.folder} has {agent}'s branch {branch} checked out. Switch to another branch there.")
    return own


def _listed(git: UsersGit) -> list[Worktree]:
    worktrees = []
    for entry in git.text("worktree", "list", "--porcelain").strip("\n").split("\n\n"):
        fields = {name: value for name, _, value in (each.partition(" ") for each in entry.split("\n"))}
        branch = fields.get("branch", "").removeprefix("refs/heads/") or None
        worktrees.append(Worktree(Path(fields["worktree"]), branch, fields.get("HEAD", "")))
    return worktrees


def _require_linked(folder: Path, source: Source) -> None:
    shared = UsersGit(folder).answer("rev-parse", "--path-format=absolute", "--git-common-dir")
    if not shared or Path(shared).resolve() != source.git_folder:
        raise Problem(
            f"The worktree {folder} is not linked to {source.checkout}, perhaps since that was moved or copied. "
            f"To link it, run there: git worktree repair {shlex.quote(str(folder))}"
        )


def _prepare(home: Home, place: Path) -> None:
    if any(place.resolve().is_relative_to(each.resolve()) for each in private_paths(home)):
        raise Problem(f"{place} is among the room's private files, which no session may read. Move the checkout.")
    try:
        place.parent.mkdir(exist_ok=True)
        (place.parent / ".gitignore").write_text("*\n")  # the checkout may itself lie in another one
        if place.is_dir() and not any(place.iterdir()):
            place.rmdir()
    except OSError as error:
        raise Problem(f"The worktrees go into {place.parent}, which cannot be written: {error.strerror}.") from None
    if place.exists():
        raise Problem(f"{place} is not a worktree of this repository, and may hold work. Move it away.")


def _has_branch(git: UsersGit, branch: str) -> bool:
    return git.answer("rev-parse", "--verify", "--quiet", f"refs/heads/{branch}") is not None


def _newest(git: UsersGit, source: Source) -> str:
    """The checkout's own default branch, unless what it last saw of origin's is ahead of it."""
    own, origins = (tips := source.tips())[0], tips[-1]
    return own if git.answer("merge-base", "--is-ancestor", own, origins) is None else origins
