"""How long a run waits for anything. It reports how long commands took, and fails only on what never happens."""

from functools import partial

from tests import waiting

RECOVERY_S = 180  # when a node returns to a NATS cluster, the elections can take most of a minute

eventually = partial(waiting.eventually, patience_s=RECOVERY_S)
