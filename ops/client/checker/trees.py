"""Handling folders that an agent or a sandbox has written. Nothing here follows a link."""

import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from ops.client.checker.processes import Watch, tail_of, unwatched
from ops.common.problem import Problem

FILES_S = 600
BUILT_BY_NODE = ("dist", "build", "lib", "out", "esm", "cjs")  # beside a package.json


def remove(path: Path) -> None:
    """`rm` copes with any depth, and `chmod` with folders that a check has locked."""
    if os.path.lexists(path):
        try:
            _run("rm", "-rf", "--", str(path))
        except Problem:
            _unlock(path)
            _run("rm", "-rf", "--", str(path))


def keep_only_made(tree: Path, tracked: Iterable[str]) -> None:
    """Leave only what `setup` added to a checkout, so that none of its files can stand in for a delivery's."""
    _unlock(tree)
    remove(tree / ".git")
    files = set(tracked)
    folders = {str(folder) for path in files for folder in PurePosixPath(path).parents}
    entered = [tree]
    for folder in entered:
        for entry in list(folder.iterdir()):
            if (name := entry.relative_to(tree).as_posix()) in folders and _is_folder(entry):
                entered.append(entry)
            elif not _is_folder(entry) and (name in files or name in folders):
                entry.unlink()
            elif name in files or _is_built(PurePosixPath(name), files):
                remove(entry)
    for folder in reversed(entered[1:]):
        if not any(folder.iterdir()):
            folder.rmdir()


def add_missing(made: Path, tree: Path, watch: Watch) -> None:
    """Copy into the tree what it lacks of `made`. Where both have a name, the tree's stays, unless both are folders."""
    pairs = [(made, tree)]
    for source, target in pairs:
        missing = []
        for entry in source.iterdir():
            if not os.path.lexists(twin := target / entry.name):
                missing.append(str(entry))
            elif _is_folder(entry) and _is_folder(twin):
                pairs.append((entry, twin))
        for start in range(0, len(missing), 100):
            _run("cp", "-RPp", "--", *missing[start : start + 100], str(target), watch=watch)


def files_named(name: str, tree: Path) -> Iterator[Path]:
    for folder, _, names in os.walk(tree):
        if name in names and stat.S_ISREG((file := Path(folder, name)).lstat().st_mode):
            yield file


def _is_built(made: PurePosixPath, tracked: set[str]) -> bool:
    """Whether it is the default branch's code in another form. `npm ci` builds that if there is a `prepare` script."""
    sources = [made.with_name("package.json")] if made.name in BUILT_BY_NODE else []
    sources += [made.with_suffix(each) for each in (".ts", ".tsx")] if made.suffix == ".js" else []
    is_cache = made.name == "__pycache__" or made.suffix == ".tsbuildinfo"
    return is_cache or not tracked.isdisjoint(map(str, sources))


def _is_folder(path: Path) -> bool:
    return stat.S_ISDIR(path.lstat().st_mode)


def _unlock(folder: Path) -> None:
    if _is_folder(folder):  # chmod follows a link that it is given, though none that it finds
        _run("chmod", "-R", "u+rwX", str(folder))


def _run(*command: str, watch: Watch = unwatched) -> None:
    if (ran := tail_of(command, {"PATH": os.environ.get("PATH", os.defpath)}, FILES_S, watch=watch)).exit_code != 0:
        raise Problem(f"`{command[0]}` failed in the checker's folder: {ran.output[-300:].decode(errors='replace')}")
