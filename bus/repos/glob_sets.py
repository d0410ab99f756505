"""Matching a path that has no wildcards against many globs at once. RE2 reads the path once for a whole set."""

import unicodedata
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from itertools import takewhile

import re2

from bus.repos.glob_syntax import ANY, CACHED_GLOBS, Name, OneOf, Path, is_plain, readings_of

SET_CHARS = 32_000  # of the regular expressions in one set, which keeps compiling it short and within its memory
SET_BYTES = 16 * 1024 * 1024
CACHED_SETS = 64
NOTHING = r"[^\x00-\x{10ffff}]"


class Subject(Enum):
    """What the path stands for."""

    FILE = auto()  # a real file
    NAME = auto()  # a reserved name, which may be a file's or a folder's
    FOLDER = auto()  # all that is in a folder


class GlobSet:
    def __init__(self, globs: tuple[str, ...], subject: Subject) -> None:
        options = re2.Options()
        options.dot_nl, options.max_mem = True, SET_BYTES
        self._globs, self._set = globs, re2.Set.FullMatchSet(options)
        for glob in globs:
            self._set.Add(_expression(glob, subject))
        # RE2 reports a failed search as no match. This last expression always matches, so a failure raises instead.
        self._set.Add(".*")
        self._set.Compile()

    def first(self, path: str) -> str | None:
        """The first glob that meets the path, in any letter case. No character of the path is special."""
        index: int = min(self._set.Match(f"{unicodedata.normalize('NFC', path).lower()}/"))
        return self._globs[index] if index < len(self._globs) else None


_compiled = lru_cache(maxsize=CACHED_SETS)(GlobSet)


def sets_of(globs: tuple[str, ...], subject: Subject) -> Iterator[GlobSet]:
    """The globs in their order, in sets of a bounded size. Each set is compiled when it is reached."""
    start = size = 0
    for end, glob in enumerate(globs, 1):
        size += len(_expression(glob, subject))
        if size >= SET_CHARS or end == len(globs):
            yield _compiled(globs[start:end], subject)
            start, size = end, 0


@lru_cache(maxsize=CACHED_GLOBS)
def _expression(glob: str, subject: Subject) -> str:
    """It matches a path in which every name, the last one too, ends with a slash."""
    return "|".join(_reading(reading, subject) for reading in readings_of(glob))


def _reading(path: Path, subject: Subject) -> str:
    inside = ".*" if is_plain(path) else ""  # a plain name may be a folder's
    if subject is Subject.FOLDER:
        fixed = tuple(takewhile(lambda name: name is not None, path))
        return _any_start(fixed, then=".*" if fixed != path else inside)
    whole = "".join(map(_name, path)) + inside
    if subject is Subject.FILE:
        return whole
    return f"{whole}|{_any_start(tuple(takewhile(lambda name: is_plain((name,)), path)), then='')}"


def _any_start(path: Path, then: str) -> str:
    """Matches the first name, the first two, and so on. `then` may follow the last."""
    return "".join(f"(?:{_name(name)}" for name in path) + then + ")?" * len(path)


def _name(name: Name | None) -> str:
    return "(?:.*/)?" if name is None else "".join(map(_char, name)) + "/"


@lru_cache(maxsize=CACHED_GLOBS)
def _char(char: str | OneOf | None) -> str:
    if isinstance(char, str):
        return str(re2.escape(char))
    if char is None:
        return _char(ANY) + "*"
    # A range may span the slash, which is no part of a name.
    parts = [part for low, high in char.ranges for part in ((low, min(high, ".")), (max(low, "0"), high))]
    ranges = "".join(f"{_char(low)}-{_char(high)}" for low, high in parts if low <= high)
    if char.negated:
        return f"[^/{ranges}]"
    return f"[{ranges}]" if ranges else NOTHING
