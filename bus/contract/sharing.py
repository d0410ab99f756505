"""Sharing a circle with one other tenant of the same server."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from bus.contract.base import Command, Query, Request
from bus.contract.fields import CircleRef, Id, Name, about
from bus.contract.results import Nothing

BEFORE_SHARING = "before_sharing"  # as `withheld`: a guest reads words only from the latest sharing on


class SharingNow(TypedDict):
    """`known_as` is an offered circle's name for the other tenant."""

    circle: str
    state: Literal["offered", "shared", "ended"]
    known_as: NotRequired[str]


class OfferShare(Request[SharingNow]):
    """Offer one of your tenant's circles to another tenant, in place of any earlier offer. For admins who manage it."""

    service = "directory"
    api = True

    circle: CircleRef
    partner: Name = about("That tenant's name. The answer does not say whether it exists")


class AcceptShare(Request[SharingNow]):
    """Accept an offer, and become your tenant's Lead Link in that circle. For admins."""

    service = "directory"
    api = True

    circle: CircleRef = about("As circle@tenant")


class DeclineShare(Request[SharingNow]):
    """Decline another tenant's offer. For admins."""

    service = "directory"
    api = True

    circle: CircleRef = about("As circle@tenant")


class EndShare(Request[SharingNow]):
    """End a sharing or an offer, from either side. The other tenant's members leave the circle. For admins."""

    service = "directory"
    api = True

    circle: CircleRef


ShareLine = TypedDict("ShareLine", {"circle": str, "with": str, "state": Literal["offered", "shared"]})


class ShareList(TypedDict):
    shares: list[ShareLine]
    left: int


class ListShares(Query[ShareList]):
    """The circles that your tenant shares, and the offers made by it and to it. For admins."""

    api = True


class Share(Command[Nothing]):
    """From the directory: the caller, an admin of the tenant `partner`, has accepted an offer."""

    home: Name
    partner: Name
    offered_by: Id


class Unshare(Command[Nothing]):
    """From the directory: the caller, an admin of either tenant, ends the sharing."""
