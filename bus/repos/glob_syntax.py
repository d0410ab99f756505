"""Parsing a glob into the simple patterns that it stands for."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, product

from bus import limits

# Brackets are a set of characters, and also stand for themselves, since `app/[id]/page.tsx` is a file's name.
CHOICE = re.compile(r"(\{[^{}]*,[^{}]*\})")
TOKEN = re.compile(r"\[[!^]?[^\[\]/]+\]|.", re.DOTALL)
RANGE = re.compile(r"(.)-(.)|.", re.DOTALL)
CACHED_GLOBS = 8 * limits.RESERVED_GLOBS


@dataclass(frozen=True, slots=True)
class OneOf:
    """One character: from these ranges, or with `negated` from outside them."""

    ranges: tuple[tuple[str, str], ...]
    negated: bool = False

    def __contains__(self, char: str) -> bool:
        return any(low <= char <= high for low, high in self.ranges) != self.negated


ANY = OneOf((), negated=True)
Name = tuple[str | OneOf | None, ...]  # None is `*`
Path = tuple[Name | None, ...]  # None is `**`


def is_plain(path: Path) -> bool:
    """Whether it has no wildcard."""
    return all(name is not None and all(isinstance(char, str) for char in name) for name in path)


@lru_cache(maxsize=CACHED_GLOBS)
def readings_of(glob: str) -> list[Path]:
    """The plain patterns that a glob stands for, once braces and brackets are spelled out."""
    pieces = [piece[1:-1].split(",") if odd % 2 else [piece] for odd, piece in enumerate(CHOICE.split(glob.lower()))]
    paths = (path for chosen in product(*pieces) for path in product(*map(_names, "".join(chosen).split("/"))))
    if len(readings := list(islice(paths, limits.GLOB_READINGS + 1))) > limits.GLOB_READINGS:
        raise ValueError("has too many braces and brackets. Give several simpler paths")
    return readings


def _names(text: str) -> list[Name | None]:
    if text == "**":
        return [None]
    names = (sum(chosen, ()) for chosen in product(*map(_meanings, TOKEN.findall(text))))
    return list(islice(names, limits.GLOB_READINGS + 1))


def _meanings(token: str) -> list[Name]:
    if len(token) == 1:
        return [({"*": None, "?": ANY}.get(token, token),)]
    negated = token[1] in "!^"
    ranges = tuple((found[1] or found[0], found[2] or found[0]) for found in RANGE.finditer(token[1 + negated : -1]))
    return [tuple(token), (OneOf(ranges, negated),)]
