"""A room as separate processes: NATS, PostgreSQL, actor hosts behind a proxy each, edges and a dashboard."""

import asyncio
import itertools
import secrets
from contextlib import AsyncExitStack, asynccontextmanager

from bus.transport import topology
from bus.transport.connection import BUS_ERRORS, Connection
from ops.server.private.postgres import ignore_pg_variables
from tests.faults.checker import Stored
from tests.faults.clocks import WallClock
from tests.faults.databases import DISK_MB, Server
from tests.faults.network import Network
from tests.faults.nodes import nodes_in
from tests.faults.patience import eventually
from tests.faults.proxy import Proxy
from tests.faults.services import Service
from tests.processes import Machine

POINTERS = "SELECT identity::text, id, circle::text, seq FROM inbox"
RULINGS = """
    SELECT hash, ruling ->> 'verdict' AS verdict,
        (SELECT count(*) FROM audit WHERE action = 'allow_prompt' AND code IS NULL AND label = hash) AS allows
    FROM prompts
"""


class Deployment:
    """Only with `namespaces` can its links be cut, its clocks be moved and its database's disk be filled."""

    def __init__(self, folder, stack, nodes, namespaces):
        self._folder, self._stack, self._namespaces = folder, stack, namespaces
        self.network = namespaces and Network(namespaces)
        self._groups = self.network.groups() if namespaces else itertools.repeat(None)
        self.ahead_s = 0  # how far the room's true time is ahead of the test's
        password = secrets.token_hex(24)
        self.nodes = nodes_in(folder, nodes, password, self._groups)
        self.postgres, self.spare = (self._database(folder / name, password) for name in ("database", "spare"))
        self.nats_url = ",".join(node.url for node in self.nodes)
        self.machine = Machine(folder / "home", AGENT_ROOM_NATS_URL=self.nats_url, AGENT_ROOM_LIMITS="bench")
        self.services = []
        self.hosts = self.edges = self.dashboard = self.jetstream = None

    def service(self, role, variables=None, **options):
        log_file, env = self._folder / f"{role}-{len(self.services)}.log", self.machine.env | (variables or {})
        service = Service(role, log_file, env, group=next(self._groups), clock=self._clock(), **options)
        self.services.append(service)
        self._stack.callback(service.kill)
        return service

    async def host(self, module="ops"):
        proxy = await self._stack.enter_async_context(Proxy.before([self.postgres, self.spare]))
        variables = {"AGENT_ROOM_DATABASE_URL": proxy.url, "AGENT_ROOM_REPLICAS": str(len(self.nodes))}
        return self.service("actors", variables, module=module, proxy=proxy)

    def _database(self, folder, password):
        server = Server(folder, password, self._clock())
        if self._namespaces:
            self._stack.enter_context(self._namespaces.small_disk(server.folder, DISK_MB))
        self._stack.callback(server.stop)
        return server

    def _clock(self):
        return self._namespaces and WallClock(self.ahead_s)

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

    def sql(self):
        return self.postgres.sql()

    async def fetch(self, query):
        return await self.postgres.fetch(query)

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
                await sql.fetch(RULINGS),
            )


@asynccontextmanager
async def deployed(folder, namespaces=None, *, nodes=1, hosts=2, edges=2):
    ignore_pg_variables()
    async with AsyncExitStack() as stack:
        room = Deployment(folder, stack, nodes, namespaces)
        for node in room.nodes:
            stack.callback(node.kill)
            node.start()
        room.postgres.start()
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
