"""A whole room inside the test's process: real NATS, PostgreSQL and HTTP, and a clock that can be moved."""

import json
import shutil
import time
import uuid
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from urllib.parse import urlsplit

import anyio
import asyncpg
import httpx2
import pytest
from mcp import MCPError

from actors.chain.export import entry_line, header_line
from actors.chain.verify import verify_export
from actors.host import run_host
from actors.runtime.clock import system_clock
from actors.store.migrate import migrate
from bus.refusals import Refusal
from bus.transport import topology
from bus.transport.connection import Connection
from ops.client.link.http import client_options
from ops.server.doors import doors
from ops.server.web import listen, url_of
from tests.results import checked

PROTOCOL = "2026-07-28"
META = {"io.modelcontextprotocol/protocolVersion": PROTOCOL, "io.modelcontextprotocol/clientCapabilities": {}}

_templates = {}


@contextmanager
def refused(code, match=None):
    with pytest.raises(Refusal, match=match) as caught:
        yield caught
    assert caught.value.code == code, caught.value.message


def pg_dump():
    return shutil.which("pg_dump") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_dump"))


class Clock:
    def __init__(self):
        self._ahead = self._passed = timedelta()

    def __call__(self):
        return system_clock() + self._ahead

    def steady(self):
        return time.monotonic() + self._passed.total_seconds()

    def advance(self, **by):
        """Time passes."""
        self._passed += max(timedelta(**by), timedelta())
        self.step(**by)

    def step(self, **by):
        """Someone sets the clock, and no time passes."""
        self._ahead += timedelta(**by)


class Someone:
    """Any attribute is an operation: `agent.post(...)` calls the tool room_post, `human.post(...)` the API."""

    def __init__(self, http, name, token, id_=None):
        self.http, self.name, self.token, self.id = http, name, token, id_
        self.headers = {"Authorization": f"Bearer {token}"}

    def __getattr__(self, op):
        return lambda **arguments: self.call(op, arguments)


class Human(Someone):
    async def call(self, op, arguments):
        response = await self.http.post(f"/api/{op}", json=arguments, headers=self.headers)
        if not response.is_success:
            raise Refusal.from_json(response.json())
        return checked(op, response.json())


class Agent(Someone):
    async def call(self, op, arguments):
        name = f"room_{op}"
        routing = {"MCP-Protocol-Version": PROTOCOL, "Mcp-Method": "tools/call", "Mcp-Name": name}
        params = {"name": name, "arguments": arguments, "_meta": META}
        response = await self.http.post(
            "/mcp",
            json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params},
            headers=self.headers | routing | {"Accept": "application/json, text/event-stream"},
        )
        if error := response.json().get("error"):
            raise MCPError(error["code"], error["message"])
        if not response.is_success:
            raise Refusal.from_json(response.json())
        result = response.json()["result"]
        text = json.loads(result["content"][0]["text"])
        if result.get("isError"):
            raise Refusal.from_json(text)
        assert result["structuredContent"] == text
        return checked(op, text)

    async def reasons(self):
        return [pointer["reason"] for pointer in (await self.inbox(limit=200))["pointers"]]


class Room:
    def __init__(self, nats_url, database_url, bus, sql, http, url, quotas, signing):
        self.signing = signing
        self.nats_url, self.database_url, self.url = nats_url, database_url, url
        self.bus, self.sql, self.http, self.quotas = bus, sql, http, quotas
        self.clock = Clock()
        self.rooms = None  # the settings that the next host starts with
        self.host = self.lead = None
        self.tampered = False  # a test that breaks a chain on purpose says so

    @asynccontextmanager
    async def another_host(self):
        options = {"clock": self.clock, "steady": self.clock.steady, "quotas": self.quotas, "rooms": self.rooms}
        async with (
            Connection.open(self.nats_url, "host") as bus,
            run_host(bus, self.database_url, self.signing, **options) as host,
        ):
            yield host

    @asynccontextmanager
    async def hosted(self):
        """The host runs in a task of its own, so that any test can restart it."""
        async with anyio.create_task_group() as self._hosting:
            await self._hosting.start(self._keep_hosting)
            yield
            self._stop.set()

    async def restart_host(self):
        async with self.host_down():
            pass

    @asynccontextmanager
    async def host_down(self):
        self._stop.set()
        await self._stopped.wait()
        yield
        await self._hosting.start(self._keep_hosting)

    async def _keep_hosting(self, task_status):
        self._stop, self._stopped = anyio.Event(), anyio.Event()
        async with self.another_host() as self.host:
            task_status.started()
            await self._stop.wait()
        self._stopped.set()

    async def queued_commands(self, at_least):
        return (await self.bus.nats.jetstream().stream_info(topology.STREAM)).state.messages >= at_least

    async def dump(self, without=None):
        """Every row of every table, as pg_dump gives them."""
        options = [f"--exclude-table={without}"] if without else []
        return (await anyio.run_process([pg_dump(), "--data-only", *options, self.database_url])).stdout.decode()

    async def agent(self, name, circle="shop", role="contributor", *, by=None, **options):
        return await self._identity(Agent, by or self.lead, name, circle, role, options)

    async def human(self, name, circle="shop", role="lead-link", *, by=None, **options):
        return await self._identity(Human, by or self.lead, name, circle, role, options | {"kind": "human"})

    async def colleague(self, name, circle="shop", role="contributor", *, by=None):
        """A human who has pasted her invite."""
        invite = (await (by or self.lead).invite_human(name=name))["invite"]
        joined = await self.http.post("/join", json={}, headers={"Authorization": f"Bearer {invite}"})
        if circle:
            await (by or self.lead).assign_role(circle=circle, identity=name, role=role)
        return Human(self.http, name, joined.json()["login"])

    async def tenant(self, name, admin="admin"):
        return Human(self.http, admin, (await self.lead.create_tenant(name=name, admin=admin))["token"])

    async def team(self):
        """The circle `shop`, led by `lead`, with the contributors asker, worker and other."""
        circle = await self.lead.create_circle(name="shop")
        agents = {name: await self.agent(name) for name in ("asker", "worker", "other")}
        return Team(circle=circle["id"], lead=self.lead, **agents)

    async def verify_every_chain(self):
        for circle in [] if self.tampered else await self.sql.fetch("SELECT id::text, head, head_hash FROM circles"):
            links = await self.sql.fetch(
                "SELECT entry, encode(hash, 'hex'), encode(salt, 'hex'), words"
                " FROM entries LEFT JOIN contents USING (circle, seq) WHERE circle = $1 AND seq <= $2 ORDER BY seq",
                *circle[:2],
            )
            verify_export([header_line(*circle), *(entry_line(*link) for link in links)])
            outcome = await self.host.verifier.verify(circle["id"], full=True)  # this compares the state tables too
            assert not isinstance(outcome, Refusal), outcome

    async def _identity(self, type_, by, name, circle, role, options):
        made = await by.create_identity(name=name, **options)
        if circle:
            await by.assign_role(circle=circle, identity=name, role=role)
        return type_(self.http, name, made["token"], made["id"])


class Team(SimpleNamespace):
    async def proposed(self, **spec):
        usual = {"type": "work", "title": "Fix the cart", "requirement": "Totals are off by one cent."}
        return await self.asker.create_task(**usual | {"criteria": ["Tests pass"], "suggested": ["worker"]} | spec)

    async def approved(self, **spec):
        task = await self.proposed(**spec)
        await self.lead.approve_task(task=task["task"], spec_hash=task["spec_hash"], ok=True)
        return task["task"]

    async def claimed(self, **spec):
        await self.worker.claim_task(task=(task := await self.approved(**spec)))
        return task

    async def submitted(self, **spec):
        await self.worker.complete_task(task=(task := await self.claimed(**spec)), evidence=["12 passed"])
        return task


@asynccontextmanager
async def fresh_database(servers, like="template1"):
    name = f"room_{uuid.uuid4().hex}"
    admin = await asyncpg.connect(servers.database_url)
    try:
        await admin.execute(f"CREATE DATABASE {name} TEMPLATE {like}")
        yield urlsplit(servers.database_url)._replace(path=f"/{name}").geturl()
    finally:
        await admin.close()


async def migrated_template(servers):
    """Copying a database is several times quicker than migrating one."""
    if servers.database_url not in _templates:
        async with fresh_database(servers) as url:
            await migrate(url)
        _templates[servers.database_url] = urlsplit(url).path[1:]
    return _templates[servers.database_url]


@asynccontextmanager
async def open_room(servers, quotas):
    async with AsyncExitStack() as stack:
        database_url = await stack.enter_async_context(fresh_database(servers, await migrated_template(servers)))
        sql = await asyncpg.connect(database_url)
        stack.push_async_callback(sql.close)
        bus = await stack.enter_async_context(Connection.open(servers.nats_url, "test"))
        await topology.ensure_stream(bus.nats.jetstream(), 1)
        stack.push_async_callback(bus.nats.jetstream().purge_stream, topology.STREAM)
        url = url_of(listener := stack.enter_context(listen("127.0.0.1", 0)))
        http = httpx2.AsyncClient(**client_options(url, None), verify=False)  # plain HTTP: skip loading certificates
        room = Room(
            servers.nats_url, database_url, bus, sql, http, url, quotas, Path(stack.enter_context(TemporaryDirectory()))
        )
        await stack.enter_async_context(room.hosted())
        await stack.enter_async_context(doors(servers.nats_url, listener))
        await stack.enter_async_context(http)
        room.lead = Human(http, "lead", await room.host.directory.found_server("lead"))
        yield room


async def browser_of(room, human):
    code = (await human.make_link())["code"]
    response = await room.http.post("/session", headers={"Authorization": f"Bearer {code}"})
    room.http.cookies.clear()
    browser = Human(room.http, human.name, code)
    browser.set_cookie = response.headers["set-cookie"]
    browser.cookie = {"Cookie": browser.set_cookie.partition(";")[0], "Origin": room.url}
    browser.headers = browser.cookie | {"Authorization": f"Bearer {response.json()['session']}"}
    return browser
