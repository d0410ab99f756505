"""A human's browsers."""

from typing import NotRequired

from typing_extensions import TypedDict

from bus.contract.base import CircleQuery, Query, R, Request
from bus.contract.channels import WebhookState
from bus.contract.circles import CircleLine
from bus.contract.fields import Hash, about
from bus.contract.results import Time


class LinkCode(TypedDict):
    code: str
    expires_at: Time


class MakeLink(Request[LinkCode]):
    """Make the code of a sign-in link. It works once, for five minutes. From a browser only with a passkey."""

    service = "directory"
    api = True

    enrols: bool = about("Let that browser enrol a passkey. If you have one, it must sign for this", False)


class PublicAddress(TypedDict):
    public_url: str | None


class GetAddress(Request[PublicAddress]):
    """Where browsers and phones reach the room, if its operator has said so."""

    service = "directory"
    reads = True
    api = True


class BrowserToken(TypedDict):
    session: str


class SignBrowserIn(Request[R]):
    service = "directory"

    device: str | None = None
    replaces: Hash | None = None  # the fingerprint of the session that this browser has had until now


class RedeemLink(SignBrowserIn[BrowserToken]):
    """From the dashboard: exchange the code with this fingerprint for a browser's session."""

    fingerprint: Hash


class SignedInBrowser(TypedDict):
    id: str
    since: Time
    ends_at: Time
    this: bool
    device: str | None


class OwnAccount(TypedDict):
    browsers: list[SignedInBrowser]
    webhook: WebhookState | None


class Account(Query[OwnAccount]):
    """Your signed-in browsers, and your webhook's host and last outcome."""

    api = True


class FramedHuman(TypedDict):
    name: str
    tenant: str
    now: Time
    admin: NotRequired[bool]
    owner: NotRequired[bool]
    passkeys: NotRequired[list[str]]  # the origins at which she has one


class Frame(TypedDict):
    """With `more_circles`, `circles` has only the first of each kind, and the one that the page shows."""

    me: FramedHuman
    circles: list[CircleLine]
    more_circles: bool
    circle: CircleLine | None


class GetFrame(CircleQuery[Frame]):
    """From the dashboard: what surrounds every page."""
