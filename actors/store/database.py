"""Running named statements on PostgreSQL. The driver's errors are translated here, and nowhere else."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import anyio
import asyncpg

from actors.store.dialing import dial, end_when_silent
from actors.store.statements import Statement
from bus.wire import Json, dumps, loads

T = TypeVar("T")

STATEMENT_S = 8.0
ACQUIRE_S = 5.0
LOCK_ATTEMPTS = 4  # of 1 s each: longer than a frozen host can keep a lock
RACED = ("receipts_pkey", "receipts_key", "circles_tenant_name_key", "one_name_at_a_time")  # unique indexes
SESSION_SETTINGS = {
    "application_name": "agent-room",
    "idle_in_transaction_session_timeout": "2s",  # a frozen host must not keep its locks
    "lock_timeout": "1s",
    "statement_timeout": f"{STATEMENT_S - 1:.0f}s",
    "synchronous_commit": "on",
    "plan_cache_mode": "force_generic_plan",  # every statement is written for one index
    "enable_seqscan": "off",  # or a plan made while a table was empty would outlive that
    "jit": "off",
    "timezone": "UTC",
}
JIT_IS_OURS = "SELECT FROM pg_settings WHERE name = 'jit' AND source = 'client'"
POOLED = "the URL leads to a pooler such as PgBouncer, which drops session settings; give the database's direct address"


class StoreError(Exception):
    """Its message is an error class or a constraint's name, never a value."""


class Away(StoreError):
    """The database cannot be reached or did not answer. A write may or may not have happened."""


class DiskFull(Away):
    """The database's disk is full. PostgreSQL crashes if it cannot write WAL, so the outcome of a write is unknown."""


class Contended(StoreError):
    """Someone else got there first. Nothing was written; look again and retry."""


class Rejected(StoreError):
    """The database will not take this. Nothing was written, and a retry would fare no better."""


class Unsuitable(StoreError):
    """The URL leads to something that the store cannot work with. This message is a sentence for the operator."""


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except asyncpg.DataError as error:
        raise Rejected(type(error).__name__) from None
    except asyncpg.PostgresError as error:
        raise _translate(error) from None
    except (asyncpg.InterfaceError, asyncpg.InternalClientError, OSError) as error:
        raise Away(type(error).__name__) from None


def _translate(error: asyncpg.PostgresError) -> StoreError:
    name = getattr(error, "constraint_name", None) or type(error).__name__
    state: str = getattr(error, "sqlstate", "")
    if state.startswith("40") or state == "55P03" or name in RACED:
        return Contended(name)
    if state == "53100":
        return DiskFull(name)
    if state[:2] in ("08", "25", "28", "3D", "53", "57", "58"):  # connection, session, resources, operator, system
        return Away(name)
    return Rejected(name)


async def retry_if_contended(transaction: Callable[[], Awaitable[T]]) -> T:
    """Run a whole transaction again when it waited too long for a lock, or lost a deadlock."""
    for _ in range(LOCK_ATTEMPTS - 1):
        with suppress(Contended):
            return await transaction()
    return await transaction()


@dataclass(slots=True)
class Disk:
    """What the pools of one host know of the database's disk. Only `DiskWatch` finds that it has space again."""

    full: bool = False

    def require_space(self) -> None:
        if self.full:
            raise DiskFull

    @contextmanager
    def watched(self) -> Iterator[None]:
        """While the disk is full, that is also the reason why the database is away."""
        try:
            with translated():
                yield
        except Away as error:
            self.full |= isinstance(error, DiskFull)
            raise DiskFull(str(error)) if self.full else error from None


class Sql:
    """Runs statements on one connection."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection

    async def rows(self, statement: Statement, *arguments: object) -> list[Json]:
        return [dict(row) for row in await self._fetch(statement, arguments)]

    async def row(self, statement: Statement, *arguments: object) -> Json | None:
        return next(iter(await self.rows(statement, *arguments)), None)

    async def column(self, statement: Statement, *arguments: object) -> list[Any]:
        return [row[0] for row in await self._fetch(statement, arguments)]

    async def value(self, statement: Statement, *arguments: object) -> Any:
        return next(iter(await self.column(statement, *arguments)), None)

    async def _fetch(self, sql: str, arguments: tuple[object, ...]) -> list[asyncpg.Record]:
        with translated():
            records: list[asyncpg.Record] = await self._connection.fetch(sql, *arguments)
            return records


class Database(Sql):
    """A pool. Each statement run on it is a transaction of its own."""

    def __init__(self, pool: Any, disk: Disk) -> None:
        super().__init__(pool)
        self.disk = disk

    @classmethod
    @asynccontextmanager
    async def open(
        cls, url: str, connections: int, disk: Disk | None = None, *, kept: bool = False
    ) -> AsyncIterator[Self]:
        """With `kept`, its connections stay open while idle, so that they are there when the database is busiest."""
        pool = await asyncpg.create_pool(  # type: ignore[call-overload]  # its stubs want `dial` to need no URL
            url,
            min_size=connections if kept else 0,
            max_inactive_connection_lifetime=0 if kept else 300,
            max_size=connections,
            timeout=ACQUIRE_S,
            command_timeout=STATEMENT_S,
            server_settings=SESSION_SETTINGS,
            connect=dial,
            init=_prepare,
            reset=_keep_session,
        )
        try:
            yield cls(pool, disk or Disk())
        finally:
            with anyio.move_on_after(2, shield=True):
                await pool.close()
            pool.terminate()

    @asynccontextmanager
    async def transaction(self, *, snapshot: bool = False) -> AsyncIterator[Sql]:
        """With `snapshot`, it only reads, and all its statements see the same moment."""
        options = {"isolation": "repeatable_read", "readonly": True} if snapshot else {}
        with self.disk.watched():
            async with self._connection.acquire(timeout=ACQUIRE_S) as connection:
                try:
                    async with connection.transaction(**options):
                        yield Sql(connection)
                except anyio.get_cancelled_exc_class():
                    connection.terminate()  # the rollback was cancelled too
                    raise

    async def _fetch(self, sql: str, arguments: tuple[object, ...]) -> list[asyncpg.Record]:
        with self.disk.watched():
            async with self._connection.acquire(timeout=ACQUIRE_S) as connection:
                records: list[asyncpg.Record] = await connection.fetch(sql, *arguments)
                return records


async def connect(url: str, settings: dict[str, str]) -> Any:
    """A connection outside any pool. Locks and durability rest on session settings, so they must have arrived."""
    with translated():
        try:
            connection = await dial(url, timeout=ACQUIRE_S, server_settings=settings)
        except asyncpg.ProtocolViolationError as error:  # PgBouncer gives all its refusals this code
            raise Unsuitable(POOLED) if "startup parameter" in str(error) else error from None
        except asyncpg.UndefinedObjectError:
            raise Unsuitable("the URL has an option that PostgreSQL does not know") from None
        # The simple protocol, since a pooler may break prepared statements.
        if await connection.execute(JIT_IS_OURS) != "SELECT 1":
            connection.terminate()
            raise Unsuitable(POOLED)
    return connection


async def set_codecs(connection: Any) -> None:
    await connection.set_type_codec("uuid", schema="pg_catalog", encoder=str, decoder=str)
    await connection.set_type_codec(
        "jsonb", schema="pg_catalog", encoder=lambda value: dumps(value).decode(), decoder=loads
    )


async def _prepare(connection: Any) -> None:
    end_when_silent(connection)
    await set_codecs(connection)


async def _keep_session(_: object) -> None:
    """No statement leaves anything behind, so the pool's usual reset would only cost a round trip."""
