"""Finding the coding clients: each module here that defines `CLIENT`, and each folder whose `client.py` does."""

import os
from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from ops.client import clients
from ops.client.clients.protocol import CodingClient


@cache
def known_clients() -> dict[str, CodingClient]:
    found = iter_modules(clients.__path__, f"{clients.__name__}.")
    modules = (import_module(f"{each.name}.client" if each.ispkg else each.name) for each in found)
    return {module.CLIENT.name: module.CLIENT for module in modules if hasattr(module, "CLIENT")}


def enclosing_client() -> CodingClient | None:
    """The client that runs this command, even if the room was never installed in it."""
    marked = (client for client in known_clients().values() if client.variables)
    return next((client for client in marked if os.environ.get(client.variables[0])), None)
