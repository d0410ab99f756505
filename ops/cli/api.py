"""The signed-in human's session with the dashboard's API."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import cast

from bus.contract.base import R, Request
from bus.contract.circles import ListRoles
from bus.refusals import Code, Refusal
from bus.wire import Json, dumps
from ops.cli.guard import require_human_decides
from ops.cli.paging import all_pages
from ops.client.link.http import Server
from ops.common.config import server_url
from ops.common.credentials import human_token
from ops.common.home import Home
from ops.common.problem import Problem, Unreachable

NO_CIRCLES = "You are in no circle yet. Make one with `agent-room init` in a repository, or ask for a role in one."


class Api:
    def __init__(self, server: Server) -> None:
        self.url = server.url
        self.server = server

    def call(self, op: type[Request[R]], /, **arguments: object) -> R:
        """One operation. An argument that is None counts as left out."""
        try:
            return send(lambda sent: self._signed_if_asked(op, sent), arguments)
        except Refusal as refusal:
            raise Refusal(refusal.code, _reworded(refusal.message), **refusal.details) from None

    def _signed_if_asked(self, op: type[Request[R]], arguments: Json) -> R:
        try:
            return self.server.api(op, **arguments)
        except Refusal as refusal:
            if not (wanted := refusal.details.get("passkey")):
                raise
        from ops.cli.touch import assertion_for  # few commands get here

        headers = {"X-Passkey": assertion_for(self.server, wanted)}
        return self.server.call(op, f"/api/{op.op}", arguments, headers=headers)

    def every(self, op: type[Request[R]], field: str, /, **arguments: object) -> R:
        """A paged list as one result, with all of its items in `field`."""
        return cast(R, all_pages(lambda **at: cast(Json, self.call(op, **arguments, **at)), field))

    def circle_name(self, circle: str | None) -> str:
        """Which circle the room takes this to mean."""
        return self.call(ListRoles, circle=circle)["circle"]


@contextmanager
def connected(url: str, token: str) -> Iterator[Api]:
    with Server.at(url, token) as server:
        yield Api(server)


class _OwnApi(Api):
    """The human's own, as opposed to one of a tenant that was made for a demo."""

    def call(self, op: type[Request[R]], /, **arguments: object) -> R:
        require_human_decides(op.op, arguments)
        return super().call(op, **arguments)


@contextmanager
def signed_in() -> Iterator[Api]:
    home = Home.find()
    with Server.at(server_url(home), human_token(home)) as server:
        yield _OwnApi(server)


def send(request: Callable[[Json], R], arguments: Json) -> R:
    """Make a request, and once more with its key if it ends unconfirmed."""
    try:
        dumps(arguments)
    except TypeError:
        raise Problem("An argument is not UTF-8 text, or is too large a number. Correct it.") from None
    try:
        return request(arguments)
    except Refusal as refusal:
        if refusal.code is not Code.UNCONFIRMED or "key" not in refusal.details:
            raise
        if refusal.details.get("disk_full"):  # a second try would fare no better
            message = "The server's disk is full, so this is not confirmed. Free some space there, and look at the log."
            raise Refusal(refusal.code, message, **refusal.details) from None
        return _repeat(request, arguments, refusal.details["key"])


def _repeat(request: Callable[[Json], R], arguments: Json, key: str) -> R:
    try:
        return request(arguments | {"key": key})
    except (Refusal, Unreachable) as failure:
        if isinstance(failure, Refusal) and failure.code not in (Code.UNCONFIRMED, Code.UNAVAILABLE):
            raise
    # "Nothing was done" would be true of the second try only.
    message = "The room did not confirm this, but may have done it. Look at the log before you repeat it."
    raise Refusal(Code.UNCONFIRMED, message, key=key)


def _reworded(message: str) -> str:
    """The room words its refusals for every door. Two of them have a better next step at this one."""
    if message.startswith("You are in no circle"):
        return NO_CIRCLES
    return f"{message} Name one with --circle." if message.startswith("Say which circle") else message
