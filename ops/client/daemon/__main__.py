"""The daemon as it is started on demand. It does without the CLI's imports, and ends when it is long unneeded."""

from contextlib import suppress

from ops.client.daemon.run import AlreadyRunning, main
from ops.common.home import Home

if __name__ == "__main__":
    with suppress(AlreadyRunning):
        main(Home.find(), on_demand=True)
