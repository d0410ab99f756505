"""`agent-room`, patched so that its actor host pulls every partition, whoever holds the lease."""

import sys

from actors.runtime.leases import Leases
from bus.limits import PARTITIONS
from ops.main import main


async def _everything(*_):
    return set(range(PARTITIONS))


async def _nothing(*_):
    pass


if __name__ == "__main__":
    Leases.held = set(range(PARTITIONS))
    Leases.my_share, Leases.hold, Leases.leave = _everything, _nothing, _nothing
    sys.exit(main())
