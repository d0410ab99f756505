"""The witness, as a chore of the daemon."""

from ops.client import witness
from ops.client.daemon.chores import Shift


def keep_checkpoints(shift: Shift) -> None:
    for each in witness.look(shift.home):
        shift.log(f"ALARM for circle {each.circle}: {each.alarm}. See: agent-room witness")
