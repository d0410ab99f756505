"""All that a user's program can rely on, one fact a line. `make promises` adds what is new, and never takes away."""

import inspect
from pathlib import Path

import anyio
from starlette.routing import Mount
from typer.main import get_command

from actors.chain.kinds import KINDS
from bus.contract.base import REQUESTS
from bus.contract.catalog import API, TOOLS
from bus.contract.schema import input_schema
from bus.pointers import Reason
from bus.refusals import Code
from bus.transport import subjects, topology
from bus.transport.connection import Connection
from dashboard.app import dashboard_routes
from mcp_edge.app import edge_routes
from ops.cli.app import build
from ops.server.settings import Settings
from tests.servers import running_servers

FOLDER = Path(__file__).with_name("snapshots")
ID = "00000000-0000-4000-8000-000000000000"


def arguments(name, schema):
    yield name
    for argument, field in schema.get("properties", {}).items():
        need = "required" if argument in schema.get("required", ()) else f"default {field.get('default')}"
        yield from value(f"{name} {argument}", field)
        yield f"{name} {argument} {need}"
    yield f"{name} needs {sorted(schema.get('required', ()))}"  # so that a new required argument is a change


def value(name, field):
    bounds = {key: bound for key, bound in field.items() if key.startswith(("min", "max"))}
    yield f"{name}: {field['type']} {bounds or ''}".strip()
    yield from (f"{name} takes {word}" for word in field.get("enum", ()))
    yield from value(f"{name}[]", field["items"]) if "items" in field else ()
    yield from arguments(name, field) if "properties" in field else ()


def flags(name, command):
    yield name
    positional = [each for each in command.params if each.param_type_name == "argument"]
    yield from (f"{name} argument {number}: {each.name}" for number, each in enumerate(positional, 1))
    yield from (f"{name} {flag}" for each in command.params if each not in positional for flag in each.opts)
    for sub_name, sub in getattr(command, "commands", {}).items():
        yield from flags(f"{name} {sub_name}", sub)


def routes(door, found):
    for route in found:
        methods = ["MOUNT"] if isinstance(route, Mount) else getattr(route, "methods", ["WEBSOCKET"]) or ["ANY"]
        yield from (f"{door} {method} {route.path}" for method in methods if method != "HEAD")


def bus_subjects():
    yield from (f"{name} {each}" for name, each in vars(subjects).items() if str(each).startswith("room."))
    for make in (subjects.command, subjects.inbox, subjects.events, subjects.changes):
        yield f"{make.__name__} {make(*[ID] * len(inspect.signature(make).parameters))}"
    yield from (subjects.service(each.service) for each in REQUESTS.values() if hasattr(each, "service"))
    yield from (f"stream {topology.STREAM}", f"consumer {topology.consumer(0)}", f"bucket {topology.LEASES}")


async def promises(nats_url):
    async with Connection.open(nats_url, "promises") as bus, edge_routes(bus) as edge, dashboard_routes(bus) as board:
        found = {
            "tools": [line for name, tool in TOOLS.items() for line in arguments(name, input_schema(tool))],
            "api": [line for name, op in API.items() for line in arguments(name, input_schema(op))],
            "routes": [*routes("edge", edge), *routes("dashboard", board)],
            "cli": [*flags("agent-room", get_command(build())), *(f"setting {name}" for name in Settings.model_fields)],
            "subjects": bus_subjects(),
            "words": [
                f"{what} {word}"
                for what, words in (("code", Code), ("reason", Reason), ("kind", KINDS))
                for word in words
            ],
        }
    return {name: set(lines) for name, lines in found.items()}


def snapshot(name):
    file = FOLDER / f"{name}.txt"
    return set(file.read_text().splitlines()) if file.exists() else set()


if __name__ == "__main__":
    with running_servers() as servers:
        for name, lines in anyio.run(promises, servers.nats_url).items():
            (FOLDER / f"{name}.txt").write_text("".join(f"{line}\n" for line in sorted(lines | snapshot(name))))
