"""Replacing a private file in one step, so that an interruption leaves either the old one or the new one."""

import errno
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import psutil

if sys.platform == "win32":
    from bus.system import windows
elif sys.platform == "darwin":
    import fcntl

DRAFTS = ".agent-room-draft-"  # then the writer's process id


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """A private file that takes the place of `path` once the block has ended.

    A durable one is on the disk before it has its name. State that is written often and can be rebuilt needs less.
    """
    if durable:
        remove_drafts(path.parent)
    with TemporaryDirectory(dir=path.parent, prefix=f"{DRAFTS}{os.getpid()}-") as folder:
        make_private(Path(folder))
        if durable:
            keep_from_git(Path(folder))
        draft = Path(folder, "draft")
        draft.touch()
        make_private(draft)
        with draft.open("wb") as file:
            yield file
            if durable:
                _write_through(file)
        if sys.platform == "win32":
            windows.move_over(draft, path)
        else:
            draft.replace(path)


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def make_private(path: Path) -> None:
    """Only this user may open the file or folder."""
    if sys.platform == "win32":
        windows.make_private(path)
    else:
        path.chmod(0o700 if path.is_dir() else 0o600)


def _write_through(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())
    if sys.platform == "darwin":  # there, fsync leaves the data in the drive's own cache
        with suppress(OSError):  # a network volume cannot do more
            fcntl.fcntl(file, fcntl.F_FULLFSYNC)


def save(path: Path, data: bytes, *, durable: bool = True) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with replacing(path, durable=durable) as file:
        file.write(data)


def remove_drafts(folder: Path) -> None:
    """A process that was killed leaves its draft behind, and a draft may hold a token or a key."""
    for drafts in folder.glob(f"{DRAFTS}[0-9]*-*"):
        if not psutil.pid_exists(int(drafts.name.removeprefix(DRAFTS).partition("-")[0])):
            shutil.rmtree(drafts, ignore_errors=True)


def keep_from_git(folder: Path, patterns: str = "*") -> None:
    """In case the folder is inside a checkout, such as one of dotfiles. A user's own `.gitignore` stays as it is."""
    if not (file := folder / ".gitignore").exists() or not file.stat().st_size:
        file.write_text(f"{patterns}\n", encoding="utf-8")
