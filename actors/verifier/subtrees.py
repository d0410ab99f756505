"""A circle's Merkle tree in the database. Any span's hash takes a number of rows that grows only with its logarithm."""

from collections.abc import Sequence

from actors.chain.verify import Broken
from actors.store.database import Sql
from actors.store.statements import SAVE_SUBTREES, SUBTREES
from bus.signing.merkle import Span, Tree, joined

STORED_HEIGHT = 4
STORED_WIDTH = 1 << STORED_HEIGHT

Grown = list[tuple[int, int, bytes]]  # start, width and hash


def grow(tree: Tree, hash_: str) -> Grown:
    """Append an entry, and return what is to be stored."""
    completed = enumerate(tree.append(bytes.fromhex(hash_))[STORED_HEIGHT:], STORED_HEIGHT)
    return [(tree.size - (1 << height), 1 << height, subtree) for height, subtree in completed]


async def save(db: Sql, circle: str, grown: Grown) -> int | None:
    """Returns the first seq under a subtree that was not stored just so."""
    start = await db.value(SAVE_SUBTREES, circle, *map(list, zip(*grown, strict=True))) if grown else None
    return None if start is None else int(start) + 1


async def resume(db: Sql, circle: str, size: int) -> tuple[Tree, str]:
    """The tree at this size, and its last entry's hash. That is made a part of the root, so the root vouches for it."""
    edge = list(Span(0, size - 1).subtrees())
    stored = await _load(db, circle, [*edge, Span(size - 1, size)])
    tree, last = Tree(size - 1, (_hash(stored, span) for span in edge)), _stored(stored, size - 1, 0)
    tree.append(last)
    return tree, last.hex()


async def hashes(db: Sql, circle: str, spans: Sequence[Span]) -> list[bytes]:
    stored = await _load(db, circle, [subtree for span in spans for subtree in span.subtrees()])
    return [joined([_hash(stored, subtree) for subtree in span.subtrees()]) for span in spans]


async def _load(db: Sql, circle: str, subtrees: list[Span]) -> dict[tuple[int, int], bytes]:
    wide = {span for span in subtrees if span.end - span.start >= STORED_WIDTH}
    seqs = {index + 1 for span in set(subtrees) - wide for index in range(*span)}
    starts, widths = [span.start for span in wide], [span.end - span.start for span in wide]
    return {
        (row["start"], row["width"]): row["hash"] for row in await db.rows(SUBTREES, circle, starts, widths, list(seqs))
    }


def _hash(stored: dict[tuple[int, int], bytes], subtree: Span) -> bytes:
    if (width := subtree.end - subtree.start) >= STORED_WIDTH:
        return _stored(stored, subtree.start, width)
    small = Tree()
    for index in range(*subtree):
        small.append(_stored(stored, index, 0))
    return small.root


def _stored(stored: dict[tuple[int, int], bytes], start: int, width: int) -> bytes:
    if (start, width) not in stored:
        raise Broken(start + 1, "the entry, or the tree over it, is missing")
    return stored[start, width]
