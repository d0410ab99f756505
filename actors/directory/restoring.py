"""What a restore does to the rows of a backup. It cannot know which tokens were ended since, so it trusts none."""

import secrets
from datetime import datetime

from actors.chain import kinds
from actors.directory.issuing import LONG_AGO
from actors.rules import moderation
from actors.rules.batch import Batch
from actors.rules.model.turn import Turn
from actors.store import circles as store
from actors.store.database import Sql
from actors.store.statements import (
    AGENTS_WITH_TOKENS,
    END_ACCESS_OF_HUMANS,
    EVERY_CIRCLE,
    LEFT_OUT_OF_BACKUP,
    OWNER,
    STOP,
)
from bus.contract.directory import HELD_BY_RESTORE
from bus.contract.guardrails import ExpireQuarantine, Level
from bus.contract.references import References


async def fork_circles(db: Sql, now: datetime) -> None:
    """Also records the erasure of what was in quarantine, and so was left out of the backup."""
    for id_ in await db.column(EVERY_CIRCLE):
        [circle] = await store.load_circles(db, [id_])
        prepared = await store.prepare(db, id_, [])
        assert prepared
        left_out = await db.column(LEFT_OUT_OF_BACKUP, id_)
        lookup, _ = await store.look_up(db, id_, References(seqs=set(left_out)), now)
        batch = Batch(circle, now, secrets.token_bytes, lookup, brakes=prepared.brakes)
        turn = Turn(circle, None, now, lookup, batch.random)
        turn.record(kinds.CircleRestored(fork=turn.new_id()))
        for seq in left_out:
            moderation.expire_quarantine(turn, ExpireQuarantine(seq=seq))
        batch.adopt(turn)
        await store.commit(db, batch, commits=prepared.position[1])


async def end_access(db: Sql, made_at: datetime, now: datetime) -> None:
    """End every human's way in, and stop each agent by itself, so that resuming the server lets none back in.

    The stops are in the owner's name, as whoever holds the database's credentials can act.
    """
    await db.value(END_ACCESS_OF_HUMANS, LONG_AGO)
    if owner := await db.value(OWNER):
        reason = f"Restored from a backup of {made_at:%Y-%m-%d %H:%M:%S %Z}."
        for agent in await db.rows(AGENTS_WITH_TOKENS, now):
            target = agent["id"], agent["name"], agent["tenant"], agent["id"]
            await db.value(STOP, Level.IDENTITY, *target, HELD_BY_RESTORE, owner, None)
        await db.value(STOP, Level.SERVER, None, None, None, None, reason, owner, None)
