"""The repositories that this machine checks: one private file for each, which holds its token too."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from uuid import UUID

from pydantic import TypeAdapter, ValidationError

from ops.client.checker.source import Source
from ops.common.credentials import save_token
from ops.common.home import Home
from ops.common.problem import Problem


@dataclass(frozen=True, slots=True)
class Grants:
    """What the human gave the sandbox with `repo add`. `path` is their PATH, and the rest is for `setup` alone."""

    path: str = field(default_factory=lambda: os.environ.get("PATH", os.defpath))
    variables: dict[str, str] = field(default_factory=dict, repr=False)
    files: tuple[Path, ...] = ()


@dataclass(frozen=True, slots=True)
class Repo:
    """One checkout, checked for one circle. `id` is the checker's in the room."""

    id: UUID
    circle: str
    repo_id: str
    source: Source
    grants: Grants
    token: str = field(repr=False)

    def folder(self, home: Home) -> Path:
        """For its clone, and the results of `setup`."""
        return home.clones / str(self.id)

    def file(self, home: Home) -> Path:
        return home.checkers / f"{self.id}.json"


def repo_files(home: Home) -> list[Path]:
    return sorted(home.checkers.glob("*.json"))


def read_repo(file: Path) -> Repo:
    try:
        return _format().validate_json(file.read_bytes())
    except ValidationError:
        raise Problem(f"{file} is damaged. Remove it, and run `agent-room repo add` in the checkout again.") from None


def saved_repos(home: Home) -> list[Repo]:
    """`doctor` names a file that cannot be read."""
    repos = []
    for file in repo_files(home):
        with suppress(Problem, FileNotFoundError):
            repos.append(read_repo(file))
    return repos


def checkers_of(home: Home, git_folder: Path) -> dict[str, Repo]:
    """Those of one checkout and its worktrees, by circle."""
    return {repo.circle: repo for repo in saved_repos(home) if repo.source.git_folder == git_folder}


def save_repo(home: Home, repo: Repo) -> None:
    save_token(home, repo.file(home), _format().dump_json(repo, indent=2).decode())


@cache
def _format() -> TypeAdapter[Repo]:
    return TypeAdapter(Repo)
