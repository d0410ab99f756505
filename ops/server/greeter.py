"""One port for two kinds of caller: TLS for everyone, and plain HTTP for this machine alone.

A connection's first byte tells which it speaks. So the browser and the clients on the server's own machine need no
certificate, and a machine that still speaks plain HTTP can be told what to do.
"""

import asyncio
import ipaddress
import socket
from collections.abc import Callable
from contextlib import suppress

import anyio

from bus import limits
from bus.refusals import Code, Refusal
from bus.wire import dumps
from ops.server.tls import Tls

TLS_HANDSHAKE = b"\x16"
RETRY_S = 0.1
NOT_IN_CLEAR = Refusal(
    Code.INVALID,
    "This room serves other machines over TLS only, so use https:// in its address. On a machine that joined over "
    "http://, upgrade agent-room and run: agent-room join https://HOST:PORT",
)


def is_loopback_address(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False


class Greeter:
    def __init__(self, tls: Tls, protocol: Callable[[], asyncio.Protocol]) -> None:
        self._tls = tls
        self._protocol = protocol
        self._turns = anyio.Semaphore(limits.HANDSHAKES)

    async def accept(self, listener: socket.socket) -> None:
        """Until cancelled. While too many connections have not finished their handshake, new ones wait."""
        listener.setblocking(False)
        async with anyio.create_task_group() as tasks:
            while True:
                await anyio.wait_readable(listener)
                await self._turns.acquire()
                try:
                    connection, (address, *_) = listener.accept()
                except OSError:  # the caller has gone, or this process is out of descriptors
                    self._turns.release()
                    await anyio.sleep(RETRY_S)
                else:
                    tasks.start_soon(self._greet, connection, address)

    async def _greet(self, connection: socket.socket, address: str) -> None:
        try:
            with connection, suppress(OSError), anyio.move_on_after(limits.REQUEST_READ_S):
                connection.setblocking(False)
                await anyio.wait_readable(connection)
                secure = connection.recv(1, socket.MSG_PEEK) == TLS_HANDSHAKE
                if secure or is_loopback_address(address):
                    context = self._tls.context() if secure else None
                    loop = asyncio.get_running_loop()
                    await loop.connect_accepted_socket(self._protocol, connection.dup(), ssl=context)
                else:
                    await _turn_away(connection)
        finally:
            self._turns.release()


async def _turn_away(connection: socket.socket) -> None:
    loop, body = asyncio.get_running_loop(), dumps(NOT_IN_CLEAR.to_json())
    head = f"HTTP/1.1 400 Bad Request\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n"
    await loop.sock_sendall(connection, f"{head}Connection: close\r\n\r\n".encode() + body)
    connection.shutdown(socket.SHUT_WR)
    while await loop.sock_recv(connection, 65536):  # closing with a request unread would reset the connection
        pass
