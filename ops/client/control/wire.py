"""The daemon's socket: one line of JSON each way. Every tool call loads this, so it imports next to nothing."""

from __future__ import annotations

import json
import os
import socket
import sys
import time

TYPE_CHECKING = False  # `typing` alone would take a third of the hook's time
if TYPE_CHECKING:
    from bus.wire import Json

SOCKET = "daemon.sock"
PATH_BYTES = 103  # what macOS takes, which is the least
FRAME_BYTES = 256 * 1024
PLATFORMS = ("linux", "darwin")  # where a socket tells who is at its other end
SOL_LOCAL, LOCAL_PEERCRED, XUCRED_BYTES = 0, 1, 76  # from macOS's <sys/un.h> and <sys/ucred.h>
UCRED_BYTES = 12


def ask(path: str, request: Json, patience_s: float) -> Json | None:
    """The daemon's answer, or None if it gives none in time."""
    if sys.platform not in PLATFORMS:
        return None
    caller = {"url": os.environ.get("AGENT_ROOM_URL", ""), "config": os.environ.get("XDG_CONFIG_HOME", "")}
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(patience_s)
            connection.connect(path)
            if peer_uid(connection) != os.geteuid():
                return None
            send(connection, request | {"caller": caller})
            return receive(connection, patience_s)
    except (OSError, ValueError):
        return None


def send(connection: socket.socket, frame: Json) -> None:
    connection.sendall(json.dumps(frame).encode() + b"\n")


def receive(connection: socket.socket, patience_s: float) -> Json:
    """Raises `OSError` or `ValueError` unless one whole object arrives in time."""
    deadline, received = time.monotonic() + patience_s, b""
    while not received.endswith(b"\n"):
        connection.settimeout(max(deadline - time.monotonic(), 0))
        if not (part := connection.recv(FRAME_BYTES)) or len(received := received + part) > FRAME_BYTES:
            raise ValueError("no whole frame")
    try:
        frame = json.loads(received)
    except RecursionError:
        frame = None
    if not isinstance(frame, dict):
        raise ValueError("no object")
    return frame


def peer_uid(connection: socket.socket) -> int:
    if sys.platform == "linux":
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, UCRED_BYTES)
    else:
        credentials = connection.getsockopt(SOL_LOCAL, LOCAL_PEERCRED, XUCRED_BYTES)
    return int.from_bytes(credentials[4:8], sys.byteorder)  # the second field of both structures
