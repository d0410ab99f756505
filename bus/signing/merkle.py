"""The Merkle tree of RFC 6962, over entries' hashes: growing it, choosing a proof's parts, and checking proofs."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from hashlib import sha256
from typing import NamedTuple

HASH_BYTES = 32


class Span(NamedTuple):
    """The leaves from `start` up to, but without, `end`."""

    start: int
    end: int

    def subtrees(self) -> Iterator["Span"]:
        """The perfect subtrees that it consists of, from the left."""
        start = self.start
        while start < self.end:
            width = 1 << (self.end - start).bit_length() - 1
            yield Span(start, start + width)
            start += width

    def halves(self) -> tuple["Span", "Span"]:
        middle = self.start + (1 << (self.end - self.start - 1).bit_length() - 1)
        return Span(self.start, middle), Span(middle, self.end)


def leaf(data: bytes) -> bytes:
    return sha256(b"\0" + data).digest()


def parent(left: bytes, right: bytes) -> bytes:
    return sha256(b"\1" + left + right).digest()


def joined(subtrees: Sequence[bytes]) -> bytes:
    """The hash of a span, from those of its perfect subtrees."""
    return reduce(lambda right, left: parent(left, right), reversed(subtrees)) if subtrees else sha256().digest()


class Tree:
    """Keeps only its right edge: one hash for each set bit of its size."""

    def __init__(self, size: int = 0, edge: Iterable[bytes] = ()) -> None:
        self.size = size
        self._edge = list(edge)

    @property
    def root(self) -> bytes:
        return joined(self._edge)

    def append(self, data: bytes) -> list[bytes]:
        """Returns the subtrees that this leaf completes, by height: the leaf itself, then 2 leaves, 4, and so on."""
        completed, carries = [leaf(data)], self.size
        while carries & 1:
            completed.append(parent(self._edge.pop(), completed[-1]))
            carries >>= 1
        self._edge.append(completed[-1])
        self.size += 1
        return completed


def inclusion_path(index: int, size: int) -> list[Span]:
    """The spans whose hashes prove a leaf, from the bottom up (section 2.1.1)."""
    path, span = [], Span(0, size)
    while span.end - span.start > 1:
        left, right = span.halves()
        span, sibling = (left, right) if index < left.end else (right, left)
        path.append(sibling)
    return path[::-1]


def consistency_path(old: int, new: int) -> list[Span]:
    """The spans whose hashes prove that a tree begins with an older one (section 2.1.2)."""
    path, span = [], Span(0, new)
    while span.end != old:
        left, right = span.halves()
        span, sibling = (left, right) if old <= left.end else (right, left)
        path.append(sibling)
    return ([span] if span.start else []) + path[::-1]


def includes(root: bytes, size: int, index: int, leaf_hash: bytes, proof: Sequence[bytes]) -> bool:
    if not 0 <= index < size or len(leaf_hash) != HASH_BYTES or len(proof) != len(path := inclusion_path(index, size)):
        return False
    reached = leaf_hash
    for span, sibling in zip(path, proof, strict=True):
        reached = parent(sibling, reached) if span.start < index else parent(reached, sibling)
    return reached == root


def extends(root: bytes, size: int, old_root: bytes, old_size: int, proof: Sequence[bytes]) -> bool:
    if not 0 < old_size <= size or len(proof) != len(path := consistency_path(old_size, size)):
        return False
    steps = list(zip(path, proof, strict=True))
    old = new = steps.pop(0)[1] if path and path[0].end == old_size else old_root
    for span, sibling in steps:
        if span.start < old_size:
            old, new = parent(sibling, old), parent(sibling, new)
        else:
            new = parent(new, sibling)
    return (old, new) == (old_root, root)
