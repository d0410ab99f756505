"""Filling a circle with a long log: real entries through the real store, but without a command for each."""

import random
import secrets

from actors.chain import kinds
from actors.chain.words import Body
from actors.rules.batch import Batch
from actors.rules.model.allowances import Quotas
from actors.rules.model.turn import Turn
from actors.runtime.clock import system_clock
from actors.store import circles as store
from actors.store.database import Database
from bus.access.identity import Kind, Principal

BATCH = 2_000
VOCABULARY = [f"word{number}" for number in range(5_000)]
WORDS_PER_POST = 12
RARE_WORD, RARE_POSTS = "axolotl", 20


async def seed(database_url: str, circle_id: str, entries: int) -> None:
    """Notes by the circle's first agent, until its log has this many entries. Twenty hold `RARE_WORD`."""
    dice = random.Random(entries)
    async with Database.open(database_url, 1) as db:
        [circle] = await store.load_circles(db, [circle_id])
        agent = next(member for member in circle.members.values() if member.kind is Kind.AGENT)
        author = Principal(agent.id, agent.name, agent.kind, circle.tenant, agent.id, frozenset())
        while circle.head < entries:
            prepared = await store.prepare(db, circle_id, [])
            assert prepared
            batch = Batch(circle, system_clock(), secrets.token_bytes, quotas=Quotas.out_of_reach())
            turn = Turn(circle, author, batch.now, batch.lookup, batch.random)
            for seq in range(circle.head + 1, min(circle.head + BATCH, entries) + 1):
                words = dice.choices(VOCABULARY, k=WORDS_PER_POST) + [RARE_WORD] * (seq % (entries // RARE_POSTS) == 0)
                turn.record(kinds.Noted(to=[]), Body(body=" ".join(words)))
            batch.adopt(turn)
            await store.commit(db, batch, prepared.position[1])
            circle = batch.circle
