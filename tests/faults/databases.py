"""PostgreSQL as a server that can become the standby of another, and take over from it."""

import shutil
from contextlib import asynccontextmanager

import asyncpg

from ops.server.private.access import Login
from ops.server.private.account import lend
from ops.server.private.postgres import CLUSTER, Postgres
from tests.faults.clocks import preloading

DISK_MB = 256


class Server(Postgres):
    def __init__(self, data, password, clock=None):
        data.mkdir(mode=0o700, exist_ok=True)
        super().__init__(data)
        self.port, self.clock = Login.claim(self._access_file).port, clock
        self._access = Login(port=self.port, password=password)

    def start_as_standby_of(self, primary):
        shutil.rmtree(self._cluster, ignore_errors=True)
        with lend(self.folder) as loan:
            options = "--checkpoint=fast", "--write-recovery-conf", "--no-sync", "--no-manifest"
            program = self._build().path.with_name("pg_basebackup")
            self._run([program, "-d", primary.url, "-D", loan.path / CLUSTER, *options], **loan.popen_options)
        self.ready_line = "ready to accept read-only connections"
        self.start()
        del self.ready_line

    @asynccontextmanager
    async def sql(self):
        connection = await asyncpg.connect(self.url)
        try:
            yield connection
        finally:
            await connection.close()

    async def fetch(self, query):
        async with self.sql() as sql:
            return await sql.fetch(query)

    async def time(self):
        """By the server's own clock."""
        return (await self.fetch("SELECT clock_timestamp()"))[0][0].timestamp()

    def _spawn(self, command, **options):
        variables = preloading() | self.clock.variables if self.clock and command[0].name == "postgres" else {}
        super()._spawn(["env", *(f"{name}={value}" for name, value in variables.items()), *command], **options)
