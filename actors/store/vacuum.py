"""Removing the dead rows that an erasure leaves. Autovacuum would wait until a fifth of the table is dead."""

from actors.store.database import ACQUIRE_S, SESSION_SETTINGS, Database, Sql, translated
from actors.store.dialing import dial
from actors.store.statements import VACUUM, VACUUMS_DONE, VACUUMS_DUE

LOOK_S = 15.0
ERASURES_PER_VACUUM = 10_000
VACUUM_S = 3_600
SETTINGS = SESSION_SETTINGS | {
    "application_name": "agent-room vacuum",
    "statement_timeout": f"{VACUUM_S}s",
    "lock_timeout": "30s",  # long enough for an autovacuum of the same table to give way
    "vacuum_cost_delay": "2ms",  # the pace of autovacuum, which leaves the disk to commits
}


async def vacuum_erased(db: Database, url: str) -> None:
    """The vacuum has a connection of its own, since the pool's time limits are made for commits."""
    if not (due := await db.column(VACUUMS_DUE, ERASURES_PER_VACUUM)):
        return
    with translated():
        connection = await dial(url, timeout=ACQUIRE_S, command_timeout=VACUUM_S, server_settings=SETTINGS)
    try:
        await Sql(connection).value(VACUUM)
    finally:
        connection.terminate()
    await db.value(VACUUMS_DONE, due)
