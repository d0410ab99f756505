"""Starting an actor host, and turning what stops it from starting into a `Problem`."""

from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path

import nats.js.errors

from actors.host import Host, run_host
from actors.store.database import Away, Contended, DiskFull, StoreError
from actors.store.migrate import TooNew, migrate
from bus.refusals import Refusal
from bus.transport import topology
from bus.transport.connection import BUS_ERRORS
from ops.common.home import Home
from ops.common.problem import Problem
from ops.server import unfinished_restore
from ops.server.connecting import NotUp, connected
from ops.server.settings import Settings

# The store calls these "away" too, but waiting would not mend them.
MISCONFIGURED = {
    "ClientConfigurationError",
    "FileNotFoundError",
    "InvalidAuthorizationSpecificationError",
    "InvalidCatalogNameError",
    "InvalidPasswordError",
    "SSLCertVerificationError",
}
NO_TLS = "ConnectionError"  # asyncpg raises this very class if asking for TLS fails, in either way
STREAM_DIFFERS = 10058  # JetStream's error for a stream that exists with another configuration
NO_CLUSTER = 10074


@asynccontextmanager
async def actor_host(
    nats_url: str, database_url: str, settings: Settings, home: Home, database_folder: Path | None = None
) -> AsyncIterator[Host]:
    with starting(settings):
        unfinished_restore.require_none(settings.signing_in(home))
        await _migrate(database_url)
    async with connected(nats_url, "actors", settings.nats_credentials) as bus, AsyncExitStack() as stack:
        hosting = run_host(
            bus,
            database_url,
            settings.signing_in(home),
            quotas=settings.quotas,
            rooms=settings.rooms,
            replicas=settings.replicas,
            public_url=settings.public_url,
            keeps_reserve=True,
            database_folder=database_folder,
        )
        with starting(settings):
            await topology.ensure_stream(bus.nats.jetstream(), settings.replicas)
            host = await stack.enter_async_context(hosting)
        yield host


@contextmanager
def starting(settings: Settings) -> Iterator[None]:
    try:
        yield
    except Exception as raised:
        if problem := _problem(first_of(raised), settings):
            raise problem from None
        raise


def first_of(error: BaseException) -> BaseException:
    """Each task group that an error leaves wraps it once more."""
    return first_of(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


async def _migrate(database_url: str) -> None:
    try:
        await migrate(database_url)
    except TooNew as error:
        raise Problem(f"{error} Nothing was changed. Upgrade agent-room.") from None
    except ValueError:
        raise Problem(_no_database("a malformed URL")) from None


def _problem(error: BaseException, settings: Settings) -> Problem | None:
    if isinstance(error, Away) and str(error) == NO_TLS:
        return NotUp("PostgreSQL hangs up, or offers no TLS. Check it, and sslmode in AGENT_ROOM_DATABASE_URL.")
    if isinstance(error, DiskFull):
        return NotUp("The database's disk is full. Free some space on it.")
    if isinstance(error, StoreError):
        passing = isinstance(error, Away | Contended) and str(error) not in MISCONFIGURED
        return (NotUp if passing else Problem)(_no_database(str(error)))
    if isinstance(error, Refusal):
        return Problem(error.message)
    if isinstance(error, OSError) and error.filename:
        return Problem(f"Cannot use {error.filename}: {error.strerror}. Check the owner and mode of its folder.")
    if (code := getattr(error, "err_code", None)) == NO_CLUSTER:
        return Problem(f"NATS is no cluster, so it cannot keep {settings.replicas} copies. Set AGENT_ROOM_REPLICAS=1.")
    if code == STREAM_DIFFERS:
        return Problem(
            "NATS holds the stream with other settings. Give every host the same AGENT_ROOM_REPLICAS. To change it, "
            f"stop all hosts, and delete the stream {topology.STREAM} and the bucket {topology.LEASES}."
        )
    if isinstance(error, (nats.js.errors.Error, *BUS_ERRORS)):  # also while a cluster elects its leader
        return NotUp(
            "NATS would not make the stream. It needs JetStream on, with 256 MB of memory, on as many nodes as "
            "AGENT_ROOM_REPLICAS says."
        )
    return None


def _no_database(why: str) -> str:
    return f"Cannot use PostgreSQL ({why}). Check AGENT_ROOM_DATABASE_URL and that user's rights."
