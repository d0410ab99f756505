"""Which operations each door offers. Importing this loads every topic of the contract."""

from bus.contract.base import REQUESTS
from bus.system.modules import import_all

import_all("bus.contract")

TOOLS = dict(sorted((request.tool, request) for request in REQUESTS.values() if request.tool))
API = {op: request for op, request in REQUESTS.items() if request.api}
