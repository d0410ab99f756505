"""Other machines: inviting them, and checking the way to an agent on one."""

from typing import Annotated

from pydantic import Field

from bus import limits
from bus.contract.base import Command, Query, Request
from bus.contract.fields import DISTINCT, SEPARATED, Cursor, Hash, Key, Name, NewName, Rights, about
from bus.refusals import Tried


class InviteMachine(Request):
    """Make a single-use invite, which another machine exchanges for these agents' tokens. For admins."""

    service = "directory"
    api = True

    machine: NewName = about("Its label")
    identities: Annotated[list[NewName], Field(min_length=1, max_length=limits.INVITED), SEPARATED, DISTINCT] = about(
        "Agents; those that do not exist are made"
    )
    ceiling: Rights | None = about("The most that the tokens may do; never more than an agent's last one", None)
    replace: bool = about("Even if a machine is reporting under this label. Its reports end with the join", False)


class RedeemInvite(Request):
    """From the edge: exchange the invite with this fingerprint for its tokens."""

    service = "directory"

    fingerprint: Hash
    key: Key | None = None


class ListMachines(Query):
    """The tenant's machines. For admins."""

    api = True

    cursor: Cursor | None = about("`next` of the last page", None)


class Ping(Query):
    """Check an agent's token, circle and waker, each with its verdict and round trip. Wakes nobody."""

    api = True

    identity: Name


class Touch(Command):
    """From a ping: go the whole way of a command, and change nothing."""


class ReportAttempt(Command):
    """From an agent's machine: its session tried something that is not an agent's to do, and was refused."""

    tried: Tried
