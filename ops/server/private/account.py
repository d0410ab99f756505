"""Lends a folder to the account that runs PostgreSQL, which refuses to run as root."""

import os
import pwd
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ops.common.problem import Problem

UNPRIVILEGED_ACCOUNTS = ("postgres", "nobody")
OWN_DESCRIPTORS = Path("/proc/self/fd")


@dataclass(frozen=True)
class Loan:
    path: Path  # the folder, as a child process must name it
    popen_options: dict[str, Any]


@contextmanager
def lend(folder: Path) -> Iterator[Loan]:
    """Let children use the folder: as ourselves, or as an unprivileged account if we are root.

    That account may be unable to walk down to the folder, as under /root. So it inherits the folder already open, and
    names it by its descriptor. No permission on the way there has to be loosened.
    """
    if os.geteuid() != 0:
        yield Loan(folder, {})
        return
    if not OWN_DESCRIPTORS.is_dir():
        raise Problem("PostgreSQL cannot be started by root on a system without /proc. Run this as an ordinary user.")
    account = _account()
    _hand_over(folder, account)
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        options = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": [], "pass_fds": [descriptor]}
        yield Loan(OWN_DESCRIPTORS / str(descriptor), options)
    finally:
        os.close(descriptor)


def _account() -> pwd.struct_passwd:
    for name in UNPRIVILEGED_ACCOUNTS:
        with suppress(KeyError):
            return pwd.getpwnam(name)
    raise Problem("PostgreSQL refuses to run as root. Give it an account, with: useradd --system postgres")


def _hand_over(folder: Path, account: pwd.struct_passwd) -> None:
    """The folder itself goes last, so that an interrupted hand-over is done again."""
    if folder.stat().st_uid != account.pw_uid:
        for path in [*folder.rglob("*"), folder.resolve()]:
            os.chown(path, account.pw_uid, account.pw_gid, follow_symlinks=False)
