"""Keeping the doors running in a process of their own: it gets a core to itself, and no database credentials."""

import logging
import os
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio
from anyio.abc import Process, TaskStatus

from bus.wire import Json, dumps
from ops.common.problem import Problem
from ops.server.settings import Settings
from ops.server.tls import TlsFiles

log = logging.getLogger(__name__)

COMMAND = (sys.executable, "-P", "-m", "ops.server.doors")  # -P: the folder that we run in may have an `ops` too
CLOSING_S = 5.0
RESTART_S = 1.0


@asynccontextmanager
async def doors_process(
    nats_url: str, listeners: list[socket.socket], settings: Settings, tls: TlsFiles | None
) -> AsyncIterator[None]:
    """The port stays ours, so while the doors are started again, callers wait and are not turned away."""
    orders = {
        "nats_url": nats_url,
        "listeners": [listener.fileno() for listener in listeners],
        "tls": tls,
        "credentials": settings.nats_credentials,
        "proxies": settings.proxies,
        "logging": {"level": settings.log_level, "log_format": settings.log_format},
    }
    async with anyio.create_task_group() as tasks:
        if opened := await tasks.start(_keep_open, orders):
            yield
        tasks.cancel_scope.cancel()
    if not opened:
        raise Problem("The doors did not start; their own message is above.")


async def _keep_open(orders: Json, task_status: TaskStatus[bool]) -> None:
    async with _running(orders) as (process, opened):
        task_status.started(opened)
        await process.wait()
    while True:
        log.error("The doors' process has ended; starting it again")
        await anyio.sleep(RESTART_S)
        async with _running(orders) as (process, _):
            await process.wait()


@asynccontextmanager
async def _running(orders: Json) -> AsyncIterator[tuple[Process, bool]]:
    """Its own session keeps Ctrl-C from it. Closing its stdin ends it, and so does our death."""
    env = {name: value for name, value in os.environ.items() if not name.upper().startswith(("AGENT_ROOM_", "PG"))}
    starting = anyio.open_process(COMMAND, stderr=None, env=env, start_new_session=True, pass_fds=orders["listeners"])
    async with await starting as process:
        assert process.stdin
        assert process.stdout
        try:
            await process.stdin.send(dumps(orders) + b"\n")
            yield process, bool(await anext(process.stdout, b""))
        finally:
            with anyio.move_on_after(CLOSING_S, shield=True):
                await process.stdin.aclose()
                await process.wait()
