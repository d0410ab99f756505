"""A TCP proxy between one host and PostgreSQL, which can hold a commit back or lose its answer."""

import asyncio
from contextlib import asynccontextmanager, suppress
from functools import partial

from ops.server.private.access import HOST

POST = b"fault-post"  # in the words of every post of the workload, which only a commit carries to the database
FENCED = b"the head has moved"
DISK_FULL = b"C53100\0"
DONE, READY = b"SELECT 1\0", b"Z\0\0\0\x05I"  # the ends of PostgreSQL's CommandComplete and ReadyForQuery
CHUNK_BYTES = 1 << 16


class Proxy:
    """It has a port for each of the servers, and its URL names them all."""

    def __init__(self):
        self._links = set()
        self._let_through = asyncio.Event()
        self._let_through.set()
        self.url, self.ports = None, {}
        self.commits = self.held = self.fenced = self.answers_lost = self.out_of_space = 0
        self.answers_to_lose = 0

    @classmethod
    @asynccontextmanager
    async def before(cls, servers):
        self = cls()
        listeners = [await asyncio.start_server(partial(self._link, server.port), HOST, 0) for server in servers]
        self.ports = {server: each.sockets[0].getsockname()[1] for server, each in zip(servers, listeners, strict=True)}
        addresses = ",".join(f"{HOST}:{port}" for port in self.ports.values())
        self.url = servers[0].url.replace(f"{HOST}:{servers[0].port}", addresses) + "&target_session_attrs=primary"
        try:
            yield self
        finally:
            for listener in listeners:
                listener.close()
            for link in self._links:
                link.cancel()
            await asyncio.gather(*self._links, return_exceptions=True)

    def hold_commits(self):
        self.held = 0
        self._let_through.clear()

    def release_commits(self):
        self._let_through.set()

    async def _link(self, port, from_host, to_host):
        self._links.add(link := asyncio.current_task())
        link.add_done_callback(self._links.discard)
        with suppress(OSError, asyncio.CancelledError):
            try:
                await self._relay(port, from_host, to_host)
            finally:
                to_host.close()

    async def _relay(self, port, from_host, to_host):
        from_database, to_database = await asyncio.open_connection(HOST, port)
        committing = asyncio.Event()
        asking = asyncio.create_task(self._ask(from_host, to_database, committing))
        try:
            await self._answer(from_database, to_host, committing)
        finally:
            asking.cancel()
            to_database.close()

    async def _ask(self, from_host, to_database, committing):
        with suppress(OSError):
            while chunk := await from_host.read(CHUNK_BYTES):
                if POST in chunk:
                    self.held += not self._let_through.is_set()
                    await self._let_through.wait()
                    committing.set()
                to_database.write(chunk)
        to_database.close()

    async def _answer(self, from_database, to_host, committing):
        while chunk := await from_database.read(CHUNK_BYTES):
            self.out_of_space += DISK_FULL in chunk
            if committing.is_set():
                while not chunk.endswith(READY) and (more := await from_database.read(CHUNK_BYTES)):
                    chunk += more
                committing.clear()
                self.fenced += FENCED in chunk
                if chunk.endswith(DONE + READY):
                    self.commits += 1
                    if self.answers_lost < self.answers_to_lose:
                        self.answers_lost += 1
                        return
            if to_host.is_closing():
                return
            to_host.write(chunk)
