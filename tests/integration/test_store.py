import uuid

import anyio

from actors.store.database import Database
from actors.store.statements import COUNT_TRANSACTIONS, POINTERS_AT, STATEMENTS


async def test_postgresql_accepts_every_statement(room):
    assert len([await room.sql.prepare(sql) for sql in STATEMENTS.values()]) > 100


async def test_a_cancelled_transaction_leaves_nothing_for_the_pool_to_complain_of(room, caplog):
    async with Database.open(room.database_url, 1) as db:
        async with room.sql.transaction():
            await room.sql.execute("LOCK inbox")
            with anyio.CancelScope() as scope:
                async with db.transaction() as session:
                    scope.deadline = anyio.current_time() + 0.05
                    await session.rows(POINTERS_AT, str(uuid.uuid4()), [1])
        assert await db.value(COUNT_TRANSACTIONS) > 0
    assert [record.message for record in caplog.records if record.name == "asyncio"] == []
