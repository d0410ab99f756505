"""The three services that `serve` runs, each as the routes of its port."""

import logging
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from typing import Literal

import anyio
from pydantic import SecretStr
from starlette.routing import BaseRoute

from actors.directory.service import Directory
from actors.host import Host
from bus.refusals import disk_full, unavailable
from bus.transport.connection import Connection
from bus.wire import Json
from ops.common import credentials
from ops.common.config import server_url
from ops.common.home import Home
from ops.common.problem import Problem
from ops.server.connecting import connected
from ops.server.health import door_health, health_routes
from ops.server.hosting import actor_host, starting
from ops.server.identify import Identify
from ops.server.settings import Settings, revealed
from ops.server.up import login_name

log = logging.getLogger(__name__)

Service = Literal["actors", "edge", "dashboard"]


def open_service(
    service: Service, home: Home, settings: Settings, *, sign_in: bool
) -> AbstractAsyncContextManager[list[BaseRoute]]:
    if settings.tls_cert_file:
        raise Problem("`serve` speaks plain HTTP behind your proxy, so give the certificate to that proxy.")
    nats_url = _required(settings.nats_url, "NATS", "nats://HOST:4222")
    if service == "actors":
        database_url = _required(settings.database_url, "DATABASE", "postgresql://USER:PASSWORD@HOST/NAME")
        return _actors(nats_url, database_url, home, settings, sign_in)
    if sign_in:
        raise Problem("A door cannot sign anyone in. Run: agent-room serve actors --sign-in")
    return _door(service, nats_url, settings)


@asynccontextmanager
async def _actors(
    nats_url: str, database_url: str, home: Home, settings: Settings, sign_in: bool
) -> AsyncIterator[list[BaseRoute]]:
    url = server_url(home)  # before founding: if it is malformed, the owner's token would be lost
    async with actor_host(nats_url, database_url, settings, home) as host, _ending_with(host.bus):
        with starting(settings):
            await _found(host.directory, home, url, settings.owner or login_name(), sign_in)
        yield health_routes(host.bus, partial(_host_ready, host), host.probe.metrics)


async def _host_ready(host: Host) -> Json:
    """Of this host itself: over the bus, any other could answer."""
    if not host.bus.connected:
        raise unavailable("This host has lost its message bus.")
    if host.probe.disk_is_full:
        raise disk_full()
    if not await host.probe.reaches_database():
        raise unavailable("The database is away.")
    return {"ready": True, "partitions": sorted(host.partitions.held)}


async def _found(directory: Directory, home: Home, url: str, owner: str, sign_in: bool) -> None:
    """Only the founder gets the owner's token unasked, or every restart would undo its revocation."""
    token = await directory.found_server(owner)
    if token and home.login_file.exists() and not sign_in:
        log.warning("Founded the server. This CLI stays signed in to another; to change that, start with --sign-in")
    elif token or sign_in:
        credentials.sign_in(home, url, token or await directory.sign_in_owner())
        log.info("The owner's token is in %s", home.login_file)


@asynccontextmanager
async def _door(service: Service, nats_url: str, settings: Settings) -> AsyncIterator[list[BaseRoute]]:
    # Here, since the MCP SDK would cost the other services 70 MB each.
    if service == "edge":
        from mcp_edge.app import edge_routes as door_routes
    else:
        from dashboard.app import dashboard_routes as door_routes

    async with (
        connected(nats_url, service, settings.nats_credentials) as bus,
        _ending_with(bus),
        door_routes(bus) as routes,
    ):
        yield [*routes, Identify(bus).route(), *door_health(bus)]


@asynccontextmanager
async def _ending_with(bus: Connection) -> AsyncIterator[None]:
    """After some errors nats-py never reconnects. Whatever supervises this process should then start another."""

    async def watch() -> None:
        await bus.closed.wait()
        raise Problem("NATS has closed the connection for good. Check the credentials and NATS's log, and start again.")

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(watch)
        yield
        tasks.cancel_scope.cancel()


def _required(url: SecretStr | None, server: str, example: str) -> str:
    if not (given := revealed(url)):
        raise Problem(f"Set AGENT_ROOM_{server}_URL, as in {example}. For private servers, use `agent-room up`.")
    return given
