"""`agent-room backup`: one snapshot of a room that may be running, with its signing key."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

from actors.runtime.clock import system_clock
from actors.store.backup import Snapshot, Table
from actors.store.database import StoreError
from actors.verifier.keyring import Keyring
from ops.common.home import Home
from ops.common.problem import Problem
from ops.server.backup_file import FORMAT, BackupWriter, Copied, Manifest
from ops.server.private import private_servers, processes
from ops.server.private.postgres import CLUSTER, Postgres, ignore_pg_variables
from ops.server.settings import Settings, revealed

Progress = Callable[[str, int, int], None]  # a step, how much more of it is done, and about how much there is in all

NO_ROOM = "Run this on the server's machine, with the AGENT_ROOM_HOME and AGENT_ROOM_DATABASE_URL that `up` has."


def back_up(home: Home, settings: Settings, file: BinaryIO, progress: Progress) -> Manifest:
    with own_database(home, settings) as url, BackupWriter.to(file) as writer, using_postgres("No backup was made."):
        return asyncio.run(_write(url, Keyring(settings.signing_in(home)), writer, progress))


@contextmanager
def using_postgres(outcome: str) -> Iterator[None]:
    try:
        yield
    except (StoreError, ValueError) as error:
        why = error if isinstance(error, StoreError) else "a malformed URL"
        advice = "Check its disk and, if you set it, AGENT_ROOM_DATABASE_URL and that user's rights; then try again."
        raise Problem(f"Cannot use PostgreSQL ({why}). {outcome} {advice}") from None


@contextmanager
def own_database(home: Home, settings: Settings) -> Iterator[str]:
    """A private server that is not running is started for the length of the block."""
    if url := revealed(settings.database_url):
        yield url
    elif not (home.data / Postgres.name / CLUSTER).exists():
        raise Problem(f"There is no room in {home.data}. {NO_ROOM}")
    elif processes.find(processes.tag_of(home.data), Postgres.process_names):
        ignore_pg_variables()
        yield Postgres(home.data).recorded_url
    else:
        with private_servers(home.data, nats=False) as own:
            yield own.database_url or ""


async def _write(url: str, keyring: Keyring, writer: BackupWriter, progress: Progress) -> Manifest:
    async with Snapshot.open(url) as snapshot:
        made_at, tables = system_clock(), await snapshot.tables()
        if not (names := {table.name for table in tables}) >= {"circles", "entries"}:
            raise Problem(f"The database holds no room. {NO_ROOM}")
        await snapshot.hold(tables)
        # After the snapshot began, so that it lists every key which signed something in there.
        keys = keyring.file.read_bytes() if "signer" in names and keyring.listing() else None
        total = sum(table.estimated_rows for table in tables)
        manifest = Manifest(
            format=FORMAT,
            schema_version=await snapshot.schema(),
            made_at=made_at,
            has_key=keys is not None,
            tables={table.name: await _copy(snapshot, table, writer, progress, total) for table in tables},
            sequences=await snapshot.sequences(),
        )
    writer.finish(manifest, keys)
    return manifest


async def _copy(snapshot: Snapshot, table: Table, writer: BackupWriter, progress: Progress, total: int) -> Copied:
    copied = Copied(columns=table.columns, rows=0)
    with writer.table(table.name) as write:

        def take(chunk: bytes) -> None:
            write(chunk)
            copied.rows += (rows := chunk.count(b"\n"))
            progress("Copying", rows, total)

        await snapshot.copy(table, take)
    return copied
