"""One check of one circle, on one snapshot: of what is new since the last checkpoint, or of everything."""

from collections.abc import AsyncIterator, Sequence

from actors.chain.export import entry_line
from actors.chain.verify import Broken, Chain
from actors.runtime.metrics import VERIFIED
from actors.store.database import Sql
from actors.store.statements import LINKS_AFTER
from actors.verifier import subtrees
from actors.verifier.replay import Replay
from bus.signing.checkpoints import Checkpoint
from bus.signing.merkle import Tree
from bus.wire import Json

PAGE = 256  # entries between two chances for the host's other work


async def check(snapshot: Sql, writes: Sql, circle: Json, signed: Sequence[Checkpoint], *, full: bool) -> Tree:
    """The tree at the circle's head, if that extends every checkpoint given. Raises `Broken` if anything is wrong."""
    id_, roots = circle["circle"], {checkpoint.size: checkpoint.root for checkpoint in signed}
    chain, tree, replay = Chain(id_), Tree(), Replay(snapshot, id_) if full else None
    if signed and not full:
        tree, last = await subtrees.resume(snapshot, id_, min(roots))
        chain = Chain(id_, tree.size, last)
    changed_from = None
    _hold_against(tree, signed, changed_from)
    async for page in _pages(snapshot, id_, tree.size, stops=roots):
        grown: subtrees.Grown = []
        for row in page:
            link = chain.extend(entry_line(row["entry"], row["hash"], row["salt"], row["words"]))
            if row["seq"] != chain.size:
                raise Broken(chain.size, "the entry is stored under another seq")
            grown += subtrees.grow(tree, row["hash"])
            if replay:
                replay.take(link)
        changed = await subtrees.save(writes, id_, grown)
        changed_from = changed_from or changed
        _hold_against(tree, signed, changed_from)
        if replay:
            await replay.compare_closed_tasks()
        VERIFIED.inc(len(page))
    if tree.size < max(roots, default=0):
        raise Broken(tree.size + 1, f"the log ends before this entry, but was signed with {max(roots)}: it was cut")
    chain.finish(circle["head"], circle["head_hash"])
    if replay:
        await replay.finish(chain.size)
    return tree


def _hold_against(tree: Tree, signed: Sequence[Checkpoint], changed_from: int | None) -> None:
    if any(checkpoint.size == tree.size and checkpoint.root != tree.root for checkpoint in signed):
        raise Broken(changed_from or 1, f"somewhere from here to seq {tree.size}, signed history was rewritten")


async def _pages(db: Sql, circle: str, after: int, stops: dict[int, bytes]) -> AsyncIterator[list[Json]]:
    """A page ends at each signed size."""
    while page := await db.rows(LINKS_AFTER, circle, after, min([PAGE, *(n - after for n in stops if n > after)])):
        yield page
        after = page[-1]["seq"]
