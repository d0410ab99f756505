"""Sharing a circle with one other tenant of the same server."""

from bus.contract.base import Command, Query, Request
from bus.contract.fields import CircleRef, Id, Name, about

BEFORE_SHARING = "before_sharing"  # as `withheld`: a guest reads words only from the latest sharing on


class OfferShare(Request):
    """Offer one of your tenant's circles to another tenant, in place of any earlier offer. For admins who manage it."""

    service = "directory"
    api = True

    circle: CircleRef
    partner: Name = about("That tenant's name. The answer does not say whether it exists")


class AcceptShare(Request):
    """Accept an offer, and become your tenant's Lead Link in that circle. For admins."""

    service = "directory"
    api = True

    circle: CircleRef = about("As circle@tenant")


class DeclineShare(Request):
    """Decline another tenant's offer. For admins."""

    service = "directory"
    api = True

    circle: CircleRef = about("As circle@tenant")


class EndShare(Request):
    """End a sharing or an offer, from either side. The other tenant's members leave the circle. For admins."""

    service = "directory"
    api = True

    circle: CircleRef


class ListShares(Query):
    """The circles that your tenant shares, and the offers made by it and to it. For admins."""

    api = True


class Share(Command):
    """From the directory: the caller, an admin of the tenant `partner`, has accepted an offer."""

    home: Name
    partner: Name
    offered_by: Id


class Unshare(Command):
    """From the directory: the caller, an admin of either tenant, ends the sharing."""
