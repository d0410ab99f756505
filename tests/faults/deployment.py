"""A room as separate processes: NATS, PostgreSQL, actor hosts behind a proxy each, edges and a dashboard."""

import asyncio
import re
import subprocess
import sys
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import asyncpg

from bus.transport import topology
from bus.transport.connection import BUS_ERRORS, Connection
from ops.server.private import private_servers
from tests.faults.checker import Stored
from tests.faults.nodes import nodes_in
from tests.faults.proxy import Proxy
from tests.processes import Machine
from tests.waiting import eventually

ROOT = Path(__file__).parents[2]
START_S = 120  # five programs start at once, on what may be a busy machine
ADDRESS = re.compile(r"http://[\d.]+:\d+")
POINTERS = "SELECT identity::text, id, circle::text, seq FROM inbox"


class Service:
    """One `agent-room serve`, which can be killed and started again."""

    def __init__(self, role, log_file, env, module="ops", proxy=None):
        self.log_file, self.proxy = log_file, proxy
        self.process = self.url = None
        self._command = [sys.executable, "-m", module, "serve", role, "--port", "0"]
        self._env = env

    async def start(self):
        with self.log_file.open("a") as log:
            old = log.tell()
            self.process = self._spawn(log)

        def address():
            assert self.process.poll() is None, self.log_file.read_text()
            return ADDRESS.search(self.log_file.read_bytes()[old:].decode())

        self.url = (await eventually(address, START_S))[0]

    def kill(self):
        """Whether it was still running."""
        self.url = None
        if running := self.process and self.process.poll() is None:
            self.process.kill()
            self.process.wait()
        return running

    def _spawn(self, log):
        return subprocess.Popen(
            self._command, cwd=ROOT, env=self._env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )


class Deployment:
    def __init__(self, folder, stack, nodes, postgres):
        self.nodes, self.postgres = nodes, postgres
        self.nats_url = ",".join(node.url for node in nodes)
        self.machine = Machine(folder / "home", AGENT_ROOM_NATS_URL=self.nats_url, AGENT_ROOM_LIMITS="bench")
        self.services = []
        self.hosts = self.edges = self.dashboard = self.jetstream = None
        self._folder, self._stack = folder, stack

    def service(self, role, variables=None, **options):
        log_file = self._folder / f"{role}-{len(self.services)}.log"
        self.services.append(service := Service(role, log_file, self.machine.env | (variables or {}), **options))
        self._stack.callback(service.kill)
        return service

    async def host(self, module="ops"):
        proxy = await self._stack.enter_async_context(Proxy.before(self.postgres.url))
        variables = {"AGENT_ROOM_DATABASE_URL": proxy.url, "AGENT_ROOM_REPLICAS": str(len(self.nodes))}
        return self.service("actors", variables, module=module, proxy=proxy)

    def tracebacks(self):
        """The logs that show a bug."""
        return [log for service in self.services if ", line " in (log := service.log_file.read_text())]

    async def stream(self):
        """What NATS says of the commands' stream, once it has one."""
        return await eventually(lambda: _if_answered(self.jetstream.stream_info(topology.STREAM)))

    async def leader(self):
        return (await self.stream()).cluster.leader

    async def replicated(self):
        return all(replica.current for replica in (await self.stream()).cluster.replicas)

    @asynccontextmanager
    async def sql(self):
        connection = await asyncpg.connect(self.postgres.url)
        try:
            yield connection
        finally:
            await connection.close()

    async def fetch(self, query):
        async with self.sql() as sql:
            return await sql.fetch(query)

    async def stored(self):
        async with self.sql() as sql, sql.transaction(isolation="repeatable_read"):
            return Stored(
                await sql.fetch("SELECT id::text, head, head_hash FROM circles"),
                await sql.fetch(
                    "SELECT circle::text, seq, entry, hash, salt, words"
                    " FROM entries LEFT JOIN contents USING (circle, seq)"
                ),
                await sql.fetch(POINTERS),
                {row[0] for row in await sql.fetch("SELECT identity::text FROM inbox_losses")},
            )


@asynccontextmanager
async def deployed(folder, *, nodes=1, hosts=2, edges=2):
    async with AsyncExitStack() as stack:
        nodes = nodes_in(folder, nodes)
        for node in nodes:
            stack.callback(node.kill)
            node.start()
        postgres = stack.enter_context(private_servers(folder / "database", nats=False)).postgres
        room = Deployment(folder, stack, nodes, postgres)
        bus = await stack.enter_async_context(Connection.open(room.nats_url, "faults"))
        room.jetstream = bus.nats.jetstream(timeout=0.5)
        room.hosts = [await room.host() for _ in range(hosts)]
        room.edges = [room.service("edge") for _ in range(edges)]
        room.dashboard = room.service("dashboard")
        await eventually(lambda: _if_answered(room.jetstream.account_info()))
        async with asyncio.TaskGroup() as starting:
            for service in room.services:
                starting.create_task(service.start())
        yield room


async def _if_answered(request):
    try:
        return await request
    except BUS_ERRORS:
        return None
