"""What every service answers about itself: /healthz, /readyz and /metrics."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib.metadata import version

import anyio
from prometheus_client import CONTENT_TYPE_LATEST, Gauge, Info, generate_latest
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from bus.contract.directory import CheckReady, Readiness, ReadMetrics
from bus.contract.results import AnyResult
from bus.door.http import json_response, refusal_response
from bus.refusals import Code, Refusal, unavailable
from bus.transport import client
from bus.transport.connection import Connection
from ops.server.greeter import is_loopback_address

READY_S = 2.0
STARTING = "This service is waiting for NATS or PostgreSQL."

CONNECTED = Gauge("agent_room_bus_connected", "1 while this service has started and is connected to NATS")
Info("agent_room_build", "The version that this process runs").info({"version": version("agent-room")})


def health_routes(
    bus: Connection | None,
    ready: Callable[[], Awaitable[AnyResult]],
    more: Callable[[], Awaitable[str]] | None = None,
    *,
    local_metrics: bool = False,
) -> list[BaseRoute]:
    """`ready` raises a refusal if the service is not. `more` gives metrics to show beside this process's own."""

    async def healthz(_: Request) -> Response:
        return json_response({"alive": True})

    async def readyz(_: Request) -> Response:
        try:
            return json_response(await ready())
        except Refusal as refusal:
            return refusal_response(refusal)

    async def metrics(request: Request) -> Response:
        if local_metrics and not (request.client and is_loopback_address(request.client.host)):
            return refusal_response(Refusal(Code.NOT_FOUND, "Metrics are shown only on the server's own machine."))
        CONNECTED.set(bool(bus and bus.connected))
        return Response(generate_latest().decode() + (await more() if more else ""), media_type=CONTENT_TYPE_LATEST)

    return [Route("/healthz", healthz), Route("/readyz", readyz), Route("/metrics", metrics)]


def door_health(bus: Connection, *, alone: bool = False) -> list[BaseRoute]:
    """Under `up` the doors are `alone`: the host has no port for its metrics, and no proxy keeps them from others."""

    async def ready() -> Readiness:
        with anyio.move_on_after(READY_S):
            return await client.ask(bus, CheckReady())
        raise unavailable("No actor host answered in time.")

    async def of_the_host() -> str:
        with anyio.move_on_after(READY_S), suppress(Refusal):  # ours matter most when no host answers
            return (await client.ask(bus, ReadMetrics()))["metrics"]
        return ""

    return health_routes(bus, ready, of_the_host if alone else None, local_metrics=alone)


def starting_routes() -> list[BaseRoute]:
    async def ready() -> Readiness:
        raise unavailable(STARTING)

    async def not_yet(_: Request) -> Response:
        return refusal_response(unavailable(STARTING))

    return [*health_routes(None, ready), Route("/{path:path}", not_yet, methods=["GET", "POST", "DELETE"])]
