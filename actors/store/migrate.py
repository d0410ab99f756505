"""Bringing the database up to this version. Every host does it on start; a lock lets one at a time."""

from importlib.resources import files
from typing import Any

from actors.store.database import connect, translated

MIGRATIONS = sorted((files("actors.store") / "migrations").iterdir(), key=lambda file: file.name)
ROUTINES = sorted((files("actors.store") / "routines").iterdir(), key=lambda file: file.name)
SCHEMA = len(MIGRATIONS)
# The digest of each revision of the routines, oldest first. `make promises` adds a line when they have changed.
REVISIONS = (files("actors.store") / "routine_revisions.txt").read_text("utf-8").split()
LOCK = 0x524F4F4D  # "ROOM"


class TooNew(Exception):
    """A later version of Agent Room has migrated this database."""


async def migrate(url: str) -> None:
    with translated():
        connection = await connect(url, {"jit": "off"})  # without the pool's time limits
        try:
            async with connection.transaction():
                await connection.execute("SELECT pg_advisory_xact_lock($1)", LOCK)
                await migrate_to(connection, SCHEMA)
        finally:
            connection.terminate()


async def migrate_to(connection: Any, schema: int) -> None:
    """Inside a transaction that holds the lock. The routines fit only this version's own schema."""
    await connection.execute(
        "CREATE TABLE IF NOT EXISTS migrations"
        " (version integer PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())"
    )
    if (applied := await connection.fetchval("SELECT coalesce(max(version), 0) FROM migrations")) > SCHEMA:
        raise TooNew(f"The database has schema {applied}, and this version knows {SCHEMA}.")
    for version, file in enumerate(MIGRATIONS[applied:schema], applied + 1):
        await connection.execute(file.read_text("utf-8"))
        await connection.execute("INSERT INTO migrations VALUES ($1)", version)
    if schema == SCHEMA:
        await _replace_routines(connection)


async def _replace_routines(connection: Any) -> None:
    """They hold no data, so they are replaced on every start instead of being migrated, but never by older ones."""
    revision = len(REVISIONS)
    if await connection.fetchval("SELECT to_regproc('routines_revision') IS NOT NULL"):
        installed = await connection.fetchval("SELECT routines_revision()")
        if installed > revision:
            raise TooNew(f"The database has revision {installed} of the SQL routines, and this version has {revision}.")
    for file in ROUTINES:
        await connection.execute(file.read_text("utf-8"))
    await connection.execute(f"CREATE OR REPLACE FUNCTION routines_revision() RETURNS integer RETURN {revision}")
