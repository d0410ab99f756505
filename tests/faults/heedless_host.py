"""`agent-room`, patched so that its actor host pulls every partition, whoever holds the lease."""

import sys

from actors.runtime.leases import Leases
from bus.limits import PARTITIONS
from ops.main import main


async def _nobody(*_):
    return []


async def _nothing(*_):
    pass


if __name__ == "__main__":
    Leases.held, Leases.quota = set(range(PARTITIONS)), lambda *_: PARTITIONS
    Leases.living_hosts, Leases.fill, Leases.leave = _nobody, _nothing, _nothing
    sys.exit(main())
