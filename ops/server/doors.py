"""Both doors on one port. Run as a module, this is the child of `up`, and lives for as long as its stdin is open."""

import socket
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import anyio

from bus.transport.credentials import NO_CREDENTIALS, Credentials
from bus.wire import Json, loads
from dashboard.app import dashboard_routes
from mcp_edge.app import edge_routes
from ops.server.connecting import connected
from ops.server.health import door_health
from ops.server.identify import Identify
from ops.server.logs import start_logging
from ops.server.tls import Tls, TlsFiles
from ops.server.web import LOOPBACK, serve_http


@asynccontextmanager
async def doors(
    nats_url: str,
    *listeners: socket.socket,
    credentials: Credentials = NO_CREDENTIALS,
    proxies: Sequence[str] = LOOPBACK,
    tls: Tls | None = None,
) -> AsyncIterator[None]:
    async with (
        connected(nats_url, "doors", credentials) as bus,
        edge_routes(bus) as edge,
        dashboard_routes(bus) as pages,
    ):
        identify = Identify(bus, tls.own_certificate if tls else None)
        routes = [*edge, identify.route(), *door_health(bus, alone=True), *pages]
        async with serve_http(listeners, routes, tls=tls, trusted_proxies=proxies):
            yield


async def _serve(
    nats_url: str, listeners: list[int], credentials: Json, proxies: list[str], tls: Json | None, logging: Json
) -> None:
    start_logging(**logging)
    sockets = [socket.socket(fileno=descriptor) for descriptor in listeners]
    secured = Tls(TlsFiles(**tls)) if tls else None
    async with doors(nats_url, *sockets, credentials=Credentials(**credentials), proxies=proxies, tls=secured):
        print("open", flush=True)
        await anyio.to_thread.run_sync(sys.stdin.read)


if __name__ == "__main__":
    anyio.run(lambda: _serve(**loads(sys.stdin.readline())), backend_options={"use_uvloop": True})
