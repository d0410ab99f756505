"""The sensor, as a chore of the daemon."""

from contextlib import suppress
from datetime import UTC, datetime

from ops.client.daemon.chores import Shift
from ops.client.sensor.reporting import AlreadyWatching, watch
from ops.common.sessions import live_sessions


def sense(shift: Shift) -> None:
    """From the first session of an agent, for as long as there is any session to report."""

    def look() -> datetime:
        shift.needed()
        return datetime.now(UTC)

    if shift.home.sensor_file.is_file() and live_sessions(shift.home):
        with suppress(AlreadyWatching):  # `fleet-report --watch` does it
            watch(shift.home, shift.over, shift.log, while_needed=True, clock=look)
