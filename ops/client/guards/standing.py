"""Whether an agent may work. The last answer is kept, so that a stop holds while the room is away."""

from contextlib import suppress
from pathlib import Path

from bus.contract.guardrails import Standing
from ops.client.link.http import Server
from ops.common.home import Home, write_private
from ops.common.problem import Denied

PATIENCE_S = 2.0


def ask(home: Home, identity: str, server: Server) -> str | None:
    """Why the agent must halt, if it must."""
    try:
        standing = server.call(Standing, "/standing", patience_s=PATIENCE_S)
        why = f"A human has stopped this {standing['level']}." if standing["stopped"] else None
        if why and "message" in standing:
            why += f" Their message: {standing['message']}"
    except Denied:
        why = f"The token of {identity} has ended."
    with suppress(OSError):  # a full disk must not undo the stop
        if why is None:
            _file(home, identity).unlink(missing_ok=True)
        elif why != remembered(home, identity):
            write_private(_file(home, identity), why)
    return why


def remembered(home: Home, identity: str) -> str | None:
    try:
        return _file(home, identity).read_text(encoding="utf-8")
    except FileNotFoundError:
        return None


def _file(home: Home, identity: str) -> Path:
    return home.state / "stopped" / identity
