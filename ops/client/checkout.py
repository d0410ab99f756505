"""From a folder to the repository and branch that it holds, spelled the same on every machine."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from bus.repos.origins import Origin, origin_of

GIT_S = 5
REDIRECTING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR")  # inherited, they would answer for every folder


@dataclass(frozen=True, slots=True)
class Checkout:
    origin: Origin | None = None
    branch: str | None = None


def checkout_at(folder: Path) -> Checkout:
    """Git is asked, since it alone knows worktrees, includes and `insteadOf`. What it cannot tell is None."""
    branch = os.fsencode(_git(folder, "branch", "--show-current")).decode(errors="replace")
    return Checkout(origin_at(folder), branch or None)


def origin_at(folder: Path) -> Origin | None:
    return origin_of(_git(folder, "remote", "get-url", "origin"))


def root_of(folder: Path) -> Path | None:
    """The top of the checkout or worktree that this folder is in."""
    return Path(root).resolve() if (root := _git(folder, "rev-parse", "--show-toplevel")) else None


def git_path(folder: Path, name: str) -> Path | None:
    """Where git keeps `HEAD` or `hooks` for this checkout, whatever worktrees and `core.hooksPath` make of that."""
    return (folder / path).resolve() if (path := _git(folder, "rev-parse", "--git-path", name)) else None


def git_would_track(file: Path) -> bool:
    """If git fails in a checkout, the answer is yes, which is the safe one."""
    file = file.resolve()
    if not any((folder / ".git").exists() for folder in file.parents):
        return False
    return not _git(file.parent, "check-ignore", "--", f"./{file.name}")


def _git(folder: Path, *arguments: str) -> str:
    environment = {name: value for name, value in os.environ.items() if name not in REDIRECTING}
    command = ["git", "-C", str(folder), *arguments]
    try:
        done = subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=GIT_S, check=True
        )
    except (OSError, ValueError, subprocess.SubprocessError):
        return ""
    return os.fsdecode(done.stdout).rstrip("\r\n")
