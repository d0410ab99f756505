"""The NATS and PostgreSQL that tests run on: private instances, or containers if AGENT_ROOM_TEST_SERVERS says so."""

import os
import secrets
import shutil
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ops.server.private import private_servers

NATS_PORT = 4222
MEMORY, MEMORY_BYTES = Path("/dev/shm"), 6 * 2**30  # each test copies a database, which is quicker there


@dataclass(frozen=True)
class Containers:
    nats_url: str
    database_url: str


def running_servers():
    """A context manager that yields an object with `nats_url` and `database_url`."""
    match os.environ.get("AGENT_ROOM_TEST_SERVERS") or "private":
        case "private":
            return _private()
        case "containers":
            return _containers()
        case other:
            raise ValueError(f"AGENT_ROOM_TEST_SERVERS must be `private` or `containers`, not `{other}`.")


@contextmanager
def _private():
    in_memory = MEMORY if MEMORY.is_dir() and shutil.disk_usage(MEMORY).free > MEMORY_BYTES else None
    with (
        tempfile.TemporaryDirectory(prefix="agent-room-test-", dir=in_memory) as folder,
        private_servers(Path(folder)) as servers,
    ):
        yield servers
        servers.postgres.kill()  # a clean stop would first sync every test's database to disk


@contextmanager
def _containers():
    from testcontainers.community.postgres import PostgresContainer
    from testcontainers.core.container import DockerContainer
    from testcontainers.core.wait_strategies import LogMessageWaitStrategy

    password = secrets.token_hex(24)
    postgres = PostgresContainer("postgres:15", password=password, dbname="postgres", driver=None)
    # The library's NatsContainer waits in a way that it has itself deprecated, and warnings are errors here.
    nats = (
        DockerContainer("nats:2.9")
        .with_command(f"--jetstream --user test --pass {password}")
        .with_exposed_ports(NATS_PORT)
        .waiting_for(LogMessageWaitStrategy("Server is ready"))
    )
    with postgres, nats:
        address = f"{nats.get_container_host_ip()}:{nats.get_exposed_port(NATS_PORT)}"
        yield Containers(f"nats://test:{password}@{address}", postgres.get_connection_url())
