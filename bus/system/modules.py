"""Loading every module of a package, so that each can register what it defines."""

from importlib import import_module
from pkgutil import walk_packages


def import_all(package: str) -> None:
    for module in walk_packages(import_module(package).__path__, f"{package}."):
        import_module(module.name)
