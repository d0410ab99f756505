"""`agent-room restore`: a backup into an empty home or database, in one transaction."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from actors.directory.restoring import end_access, fork_circles
from actors.runtime.clock import system_clock
from actors.store.backup import Loader
from actors.store.database import Rejected
from actors.store.migrate import SCHEMA
from actors.verifier.keyring import Keyring
from bus.system import files
from ops.common.home import Home
from ops.common.problem import Problem
from ops.server import unfinished_restore as unfinished
from ops.server.backup import Progress, using_postgres
from ops.server.backup_file import BackupReader, Manifest
from ops.server.private import private_servers
from ops.server.settings import Settings, revealed
from ops.server.unfinished_restore import Begun

UNCHANGED = "Nothing was restored."


@dataclass(frozen=True, slots=True)
class Restored:
    manifest: Manifest
    left_out: list[str]  # tables that shared the room's database, and are not the room's


def restore(home: Home, settings: Settings, path: Path, progress: Progress, *, install: bool) -> Restored:
    url, keyring = revealed(settings.database_url), Keyring(settings.signing_in(home))
    with BackupReader.of(path) as reader:
        for table in reader.manifest.tables:  # so that damage is named as such, before anything is made
            for _ in _chunks(reader, table, "Checking", progress):
                pass
        with private_servers(home.data, nats=False, postgres=not url, install=install) as own:
            elsewhere = "AGENT_ROOM_DATABASE_URL to a new database" if url else "AGENT_ROOM_HOME to a new folder"
            with using_postgres(UNCHANGED):
                return asyncio.run(_restore(url or own.database_url or "", reader, keyring, progress, elsewhere))


async def _restore(url: str, reader: BackupReader, keyring: Keyring, progress: Progress, elsewhere: str) -> Restored:
    earlier, this = (
        unfinished.begun(keyring.folder),
        Begun(file=reader.path.absolute(), made_at=reader.manifest.made_at),
    )
    async with Loader.open(url) as db:
        if await db.is_empty():
            _require_unused(keyring, reader.keys, own_key=earlier is not None)
            unfinished.begin(keyring.folder, this)
            try:
                left_out = await _fill(db, reader, keyring, progress)
            except Problem:
                if not keyring.file.exists():  # nothing at all is left of it, so `up` may make a new room
                    unfinished.end(keyring.folder)
                raise
        elif earlier and earlier.made_at == this.made_at:  # only the note was left to remove
            left_out = await _foreign_tables(db, reader) if reader.manifest.schema_version == SCHEMA else []
        else:
            raise Problem(f"The database is not empty, and a restore never overwrites. Set {elsewhere}.")
        await db.commit()
    unfinished.end(keyring.folder)
    return Restored(reader.manifest, left_out)


async def _fill(db: Loader, reader: BackupReader, keyring: Keyring, progress: Progress) -> list[str]:
    """Returns the tables that it left out."""
    await db.migrate_to(reader.manifest.schema_version)
    left_out = await _foreign_tables(db, reader)
    try:
        await _load(db, reader, progress)
        await db.migrate_to(SCHEMA)
        await fork_circles(db, system_clock())
    except (Rejected, ValueError) as error:
        raise _misfit(str(error) if isinstance(error, Rejected) else "a circle's state") from None
    await end_access(db, reader.manifest.made_at, system_clock())
    if reader.keys:
        files.save(keyring.file, reader.keys.encode())
    else:
        keyring.file.unlink(missing_ok=True)  # that of an earlier try, with another backup
    return left_out


async def _foreign_tables(db: Loader, reader: BackupReader) -> list[str]:
    """The database must be at the backup's schema, since a later migration may rename a table."""
    return sorted(reader.manifest.tables.keys() - {table.name for table in await db.tables()})


async def _load(db: Loader, reader: BackupReader, progress: Progress) -> None:
    tables, saved = await db.tables(), reader.manifest.tables
    async with db.filling(tables):
        for table in tables:
            if (copied := saved.get(table.name)) is None or sorted(copied.columns) != sorted(table.columns):
                raise _misfit(f"the table {table.name}")
            rows = await db.copy(table.name, copied.columns, _chunks(reader, table.name, "Loading", progress))
            if rows != copied.rows:
                raise _misfit(f"the rows of {table.name}")
    await db.set_sequences(reader.manifest.sequences)


def _chunks(reader: BackupReader, table: str, step: str, progress: Progress) -> Iterator[bytes]:
    for chunk in reader.chunks(table):
        yield chunk
        progress(step, len(chunk), reader.size_bytes)


def _require_unused(keyring: Keyring, keys: str | None, *, own_key: bool) -> None:
    """Another key would be lost, and a checkpoint signed after the backup would fail every check."""
    another_key = not own_key and keyring.file.exists() and keyring.file.read_bytes() != (keys or "").encode()
    if another_key or any(keyring.folder.glob("signed/*")):
        raise Problem(f"{keyring.folder} holds a room's key or checkpoints. Move it away, and keep it. {UNCHANGED}")


def _misfit(what: str) -> Problem:
    return Problem(f"The backup does not fit its own schema ({what}). {UNCHANGED} Use another backup.")
