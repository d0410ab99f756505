"""Which operations each door offers. Importing this loads every topic of the contract."""

from importlib import import_module
from pkgutil import iter_modules

from bus import contract
from bus.contract.base import REQUESTS

for _topic in iter_modules(contract.__path__, f"{contract.__name__}."):
    import_module(_topic.name)

TOOLS = {request.tool: request for request in REQUESTS.values() if request.tool}
API = {op: request for op, request in REQUESTS.items() if request.api}
