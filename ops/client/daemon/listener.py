"""The daemon's end of the socket, which only its own user's processes may use."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from socketserver import BaseRequestHandler, ThreadingMixIn, UnixStreamServer
from threading import BoundedSemaphore
from typing import Any

from bus import limits
from bus.wire import Json
from ops.client.control import wire
from ops.client.control.process import socket_path
from ops.client.daemon.chores import Shift, described

FRAME_S = 2.0


class Listener(ThreadingMixIn, UnixStreamServer):
    """Only the holder of the daemon's lock makes one, so a socket that already exists is a dead daemon's."""

    daemon_threads = True
    request_queue_size = limits.DAEMON_CONNECTIONS

    def __init__(self, shift: Shift, answer: Callable[[Json], Json]) -> None:
        self._shift, self._answer, self._path = shift, answer, Path(socket_path(shift.home))
        self._slots = BoundedSemaphore(limits.DAEMON_CONNECTIONS)
        self._refused_user: int | None = None
        shift.home.state.chmod(0o700)
        self._path.unlink(missing_ok=True)
        super().__init__(str(self._path), BaseRequestHandler)
        self._path.chmod(0o600)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        """Close the connection if it is another user's, or if all slots are in use. The hook then does the work."""
        if (user := wire.peer_uid(request)) == os.geteuid():
            return self._slots.acquire(blocking=False)
        if user != self._refused_user:
            self._shift.log(f"Refused a process of user {user} at the socket.")
        self._refused_user = user
        return False

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            try:
                frame = wire.receive(request, FRAME_S)
            except (OSError, ValueError):
                return
            answer = self._answer(frame)
            with suppress(OSError):  # the caller has stopped waiting
                wire.send(request, answer)
        except Exception as bug:  # noqa: BLE001 - this is the connection's supervisor
            self._shift.log(f"socket: {described(bug)}")
        finally:
            self._slots.release()

    def server_close(self) -> None:
        super().server_close()
        self._path.unlink(missing_ok=True)
