"""From a folder to the repository and branch that it holds, spelled the same on every machine."""

import os
from dataclasses import dataclass
from pathlib import Path

from bus.repos.origins import Origin, origin_of, ssh_host
from ops.client.ssh_hosts import real_host
from ops.client.users_git import UsersGit
from ops.common.problem import Problem

GIT_S = 5


@dataclass(frozen=True, slots=True)
class Checkout:
    origin: Origin | None = None
    branch: str | None = None


def checkout_at(folder: Path) -> Checkout:
    """Git is asked, since it alone knows worktrees, includes and `insteadOf`. What it cannot tell is None."""
    branch = os.fsencode(_git(folder, "branch", "--show-current")).decode(errors="replace")
    return Checkout(origin_at(folder), branch or None)


def origin_at(folder: Path) -> Origin | None:
    """A full address counts as it is written, since `insteadOf` may lead to a mirror that only this machine uses."""
    listed = _git(folder, "config", "--null", "--get-regexp", r"^(remote\.origin\.url|core\.sshcommand)$")
    settings = [setting.partition("\n")[::2] for setting in listed.split("\0")]
    remote = next((value for name, value in settings if name == "remote.origin.url"), "")  # git fetches from the first
    if remote and not ((written := origin_of(remote)) and "." in written.host):
        remote = _git(folder, "remote", "get-url", "origin")
    return origin_behind(remote, dict(settings).get("core.sshcommand", ""))


def origin_behind(remote: str, ssh_command: str = "") -> Origin | None:
    """With the real host, if the remote names an alias of the SSH config."""
    host = ssh_host(remote)
    return origin_of(remote, host and real_host(host, os.environ.get("GIT_SSH_COMMAND") or ssh_command))


def root_of(folder: Path) -> Path | None:
    """The top of the checkout or worktree that this folder is in."""
    return Path(root).resolve() if (root := _git(folder, "rev-parse", "--show-toplevel")) else None


def with_superprojects(root: Path) -> list[Path]:
    """A checkout, then each that holds it as a submodule. Git is asked only if a folder above is a checkout."""
    outer = _git(root, "rev-parse", "--show-superproject-working-tree") if looks_checked_out(root) else ""
    return [root, *with_superprojects(above)] if outer and (above := Path(outer).resolve()) in root.parents else [root]


def looks_checked_out(path: Path) -> bool:
    """Whether a folder above this path has a `.git`, even one that git refuses to read."""
    return any(os.path.lexists(folder / ".git") for folder in path.parents)


def own_setting(folder: Path, name: str) -> str:
    """From the repository's own config, which its worktrees share."""
    return _git(folder, "config", "--local", "--get", name)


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
    """For reading only. No setting is overruled, since `core.hooksPath` is among what is asked."""
    try:
        return UsersGit(folder, GIT_S, settings=()).text(*arguments)
    except (Problem, OSError, ValueError):
        return ""
