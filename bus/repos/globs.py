"""Repo-relative globs: reading one as people type it, and deciding whether two can name the same file."""

import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import product
from typing import TypeVar

from bus import limits
from bus.refusals import Code, Refusal
from bus.repos.glob_sets import GlobSet, Subject, sets_of
from bus.repos.glob_syntax import CACHED_GLOBS, Name, OneOf, Path, is_plain, readings_of

T = TypeVar("T")

SPECIAL = re.compile(r"[*?[{]")
WILDCARD_COST = 20


def normal(typed: str) -> str:
    """With forward slashes and no `./`. A trailing slash means all in that folder."""
    glob = unicodedata.normalize("NFC", typed.strip()).replace("\\", "/")
    if re.match(r"[/~]|[A-Za-z]:/", glob) or ".." in glob.split("/"):
        raise ValueError("is not inside the repo: give it from the repo's root, as in src/**")
    parts = [part for part in glob.split("/") if part not in ("", ".")]
    glob = "/".join([*parts, "**"] if not parts or (glob.endswith("/") and parts[-1] != "**") else parts)
    _require_cheap(glob)
    return glob


def _require_cheap(glob: str) -> None:
    """Others' requests are compared with this glob, so its author is the one to refuse if that is costly."""
    if glob.count("/") > limits.GLOB_FOLDERS:
        raise ValueError(f"is over {limits.GLOB_FOLDERS} folders deep. Reserve a folder further up, as in src/**")
    readings = readings_of(glob)
    chars = (char for reading in readings for name in reading for char in name or ())
    if any(isinstance(char, OneOf) and len(char.ranges) > limits.GLOB_BRACKET_CHARS for char in chars):
        raise ValueError(
            f"has over {limits.GLOB_BRACKET_CHARS} characters between brackets. Use a range such as [a-z], or ?"
        )
    if _whole_cost(glob) > limits.GLOB_COST:
        raise ValueError("has too many wildcards, braces and brackets for its length. Give several simpler paths")


def wildcard_cost(globs: Iterable[str]) -> int:
    """What comparing these costs beyond their length. A plain path or a whole folder costs nothing."""
    return sum(max(_whole_cost(glob) - len(glob), 0) for glob in globs if SPECIAL.search(glob.removesuffix("/**")))


@lru_cache(maxsize=CACHED_GLOBS)
def _whole_cost(glob: str) -> int:
    return sum(_cost(char) for reading in readings_of(glob) for name in reading for char in name or [None])


def _cost(char: str | OneOf | None) -> int:
    if isinstance(char, str):
        return 1
    ranges = char.ranges if char else ()  # one outside ASCII compiles to several ranges of bytes
    return WILDCARD_COST + sum(1 if high.isascii() else WILDCARD_COST for _, high in ranges)


class Matcher:
    """Compares globs, in any letter case, for one request. It runs in the event loop, so its steps are counted."""

    def __init__(self) -> None:
        self._steps_left = limits.GLOB_STEPS
        self._sets: dict[tuple[tuple[str, ...], Subject], list[GlobSet]] = {}

    def overlapping(self, glob: str, others: Iterable[str]) -> str | None:
        """The first of the others such that some path matches both.

        A plain name or a whole folder takes no steps, so it is never refused for what others have reserved.
        """
        if not SPECIAL.search(name := glob.removesuffix("/**")):
            return self._first_to_meet(name, tuple(others), Subject.NAME if name == glob else Subject.FOLDER)
        stem, readings = _stem(glob), readings_of(glob)
        for other in others:
            near = stem.startswith(theirs := _stem(other)) or theirs.startswith(stem)
            if near and any(self._paths_meet(*pair) for pair in product(readings, readings_of(other))):
                return other
        return None

    def _first_to_meet(self, name: str, others: tuple[str, ...], subject: Subject) -> str | None:
        if (others, subject) not in self._sets:  # compiled once, however many paths the request has
            self._sets[others, subject] = list(sets_of(others, subject))
        return next(filter(None, (each.first(name) for each in self._sets[others, subject])), None)

    def _paths_meet(self, one: Path, other: Path) -> bool:
        """A plain name may be a folder's, so it also meets whatever is spelled out as lying inside it."""
        self._spend(1)
        short, long = sorted((one, other), key=len)
        return (long[: len(short)] == short and is_plain(short)) or _intersect(one, other, self._names_meet)

    def _names_meet(self, one: Name, other: Name) -> bool:
        self._spend(1)
        return one == other or _intersect(one, other, self._chars_meet)

    def _chars_meet(self, one: str | OneOf, other: str | OneOf) -> bool:
        ranges = sum(len(each.ranges) for each in (one, other) if isinstance(each, OneOf))
        self._spend(1 + (ranges if isinstance(one, str) or isinstance(other, str) else ranges**2))
        if isinstance(one, str):
            return one == other if isinstance(other, str) else one in other
        if isinstance(other, str):
            return other in one
        ends = {ord(end) + step for ends in (*one.ranges, *other.ranges) for end in ends for step in (-1, 0, 1)}
        chars = (chr(end) for end in ends if 0 <= end <= sys.maxunicode)
        return (one.negated and other.negated) or any(char in one and char in other for char in chars)

    def _spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise Refusal(
                Code.BLOCKED, "Comparing these with what is reserved takes too long. Give fewer or plainer paths."
            )


@lru_cache(maxsize=CACHED_GLOBS)
def _stem(glob: str) -> str:
    """What all that it matches begins with. Most pairs differ here, and need no closer look."""
    return SPECIAL.split(glob.lower(), maxsplit=1)[0].rstrip("/")


def _intersect(one: Sequence[T | None], other: Sequence[T | None], meet: Callable[[T, T], bool]) -> bool:
    """For sequences in which None is any run of items: characters in a name, and names in a path."""
    if None in one and None in other:  # each one's runs can take up the other's middle, so only the ends matter
        return _ends_agree(one, other, meet) and _ends_agree(one[::-1], other[::-1], meet)
    pattern, fixed = (one, other) if None in one else (other, one)
    at = used = 0
    run: tuple[int, int] | None = None  # after the last None, and how far it reaches
    while used < len(fixed):
        if at < len(pattern) and pattern[at] is None:
            at += 1
            run = at, used
        elif at < len(pattern) and _ends_agree(pattern[at : at + 1], fixed[used : used + 1], meet):
            at, used = at + 1, used + 1
        elif run:
            at, used = run = run[0], run[1] + 1
        else:
            return False
    return all(item is None for item in pattern[at:])


def _ends_agree(one: Sequence[T | None], other: Sequence[T | None], meet: Callable[[T, T], bool]) -> bool:
    for a, b in zip(one, other, strict=False):
        if a is None or b is None:
            break
        if not meet(a, b):
            return False
    return True
