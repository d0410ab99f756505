"""Serving routes on one port."""

import asyncio
import gc
import socket
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from typing import Any

import anyio
import uvicorn
from starlette.applications import Starlette
from starlette.routing import BaseRoute
from uvicorn.protocols.utils import ClientDisconnected
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from bus import limits
from ops.common.problem import Problem
from ops.server.greeter import Greeter, is_loopback_address
from ops.server.open_files import watch_limit
from ops.server.tls import Tls

CLOSING_S = 2.0
LOOPBACK = ("127.0.0.1", "::1")
EVERYWHERE = {"0.0.0.0": "127.0.0.1", "::": "::1"}  # each with its loopback address
BACKLOG = 2048
GC_THRESHOLD = 50_000  # at Python's 700, every request in flight is scanned again and again
GC_ROUNDS = 1, 1  # between older collections; at 10 and 10, what closed connections leave piles up for a long time


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        why = (error.strerror or str(error)).partition(" (")[0]
        raise Problem(f"Cannot listen on {host}:{port}: {why}. Choose another --port or --host.") from None


def is_local(listener: socket.socket) -> bool:
    """Whether only this machine can connect to it."""
    return is_loopback_address(listener.getsockname()[0])


@contextmanager
def listening(host: str, port: int) -> Iterator[list[socket.socket]]:
    """The first listener is one that this machine reaches on loopback, where it needs no certificate."""
    with listen(host, port) as listener, ExitStack() as stack:
        address, port = listener.getsockname()[:2]
        listeners = [listener]
        if not (is_local(listener) or address in EVERYWHERE):
            listeners.insert(0, stack.enter_context(listen(LOOPBACK[0], port)))
        if listeners[0].family == socket.AF_INET and _has_ipv6_loopback():
            # A browser tries this first for `localhost`. Any program that held it could pose as the dashboard.
            listeners.append(stack.enter_context(listen(LOOPBACK[1], port)))
        yield listeners


def _has_ipv6_loopback() -> bool:
    with suppress(OSError), socket.create_server((LOOPBACK[1], 0), family=socket.AF_INET6):
        return True
    return False


def url_of(listener: socket.socket) -> str:
    """The address by which this machine reaches the listener."""
    host, port = listener.getsockname()[:2]
    host = EVERYWHERE.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class _WebSockets(WebSocketsSansIOProtocol):
    async def send(self, message: Any) -> None:
        """uvicorn learns of a hang-up one turn of the event loop late, and would log a send meanwhile as a bug."""
        if self.transport.is_closing():
            raise ClientDisconnected
        await super().send(message)


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, closing_s: float) -> None:
        super().__init__(config)
        self._closing_s = closing_s

    def new_protocol(self) -> asyncio.Protocol:
        factory: Callable[..., asyncio.Protocol] = self.config.http_protocol_class
        return factory(config=self.config, server_state=self.server_state, app_state={})

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # whoever runs the services decides when they stop, and in which order

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Hang up on whoever still waits. uvicorn would answer 500, which says that their command failed."""
        hanging_up = asyncio.get_running_loop().call_later(self._closing_s, self._hang_up)
        await super().shutdown(sockets)
        hanging_up.cancel()

    def _hang_up(self) -> None:
        for connection in list(self.server_state.connections):
            connection.transport.abort()


@asynccontextmanager
async def serve_http(
    listeners: Sequence[socket.socket],
    routes: Sequence[BaseRoute],
    *,
    tls: Tls | None = None,
    trusted_proxies: Sequence[str] = LOOPBACK,
    closing_s: float = CLOSING_S,
) -> AsyncIterator[None]:
    config = uvicorn.Config(
        Starlette(routes=routes),
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        forwarded_allow_ips=list(trusted_proxies),
        backlog=BACKLOG,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=int(closing_s) + 1,
        ws=_WebSockets,  # sans-I/O and with no compression, which halves what an idle waker costs
        ws_per_message_deflate=False,
        ws_max_size=limits.REQUEST_BYTES,
    )
    server = _Server(config, closing_s)
    gc.set_threshold(GC_THRESHOLD, *GC_ROUNDS)
    config.load()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(server.serve, [] if tls else list(listeners))
        async with anyio.create_task_group() as greeting:
            greeting.start_soon(watch_limit)
            if tls:
                greeter = Greeter(tls, server.new_protocol)
                for listener in listeners:
                    greeting.start_soon(greeter.accept, listener)
            yield
            greeting.cancel_scope.cancel()
        server.should_exit = True
