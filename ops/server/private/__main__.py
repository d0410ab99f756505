"""`python -m ops.server.private` installs whichever of the two servers is missing."""

import sys

from ops.common.problem import Problem
from ops.server.private.packages import require
from ops.server.private.programs import NATS, POSTGRES

try:
    require([NATS, POSTGRES], install=True)
except Problem as problem:
    sys.exit(str(problem))
