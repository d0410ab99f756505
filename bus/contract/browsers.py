"""A human's browsers, and how they hear of the queue when they are away."""

from typing import Self

from pydantic import model_validator
from typing_extensions import TypedDict

from bus.contract.base import Query, Request
from bus.contract.fields import Hash, WebAddress, about
from bus.contract.results import Time


class LinkCode(TypedDict):
    code: str
    expires_at: Time


class MakeLink(Request[LinkCode]):
    """Make the code of a sign-in link. It works once, for five minutes. Not from a browser."""

    service = "directory"
    api = True


class BrowserToken(TypedDict):
    session: str


class RedeemLink(Request[BrowserToken]):
    """From the dashboard: exchange the code with this fingerprint for a browser's session."""

    service = "directory"

    fingerprint: Hash
    device: str | None = None


class SignedInBrowser(TypedDict):
    id: str
    since: Time
    ends_at: Time
    this: bool
    device: str | None


class WebhookState(TypedDict):
    host: str
    called_at: Time | None
    outcome: str | None


class OwnAccount(TypedDict):
    browsers: list[SignedInBrowser]
    webhook: WebhookState | None


class Account(Query[OwnAccount]):
    """Your signed-in browsers, and your webhook's host and last outcome."""

    api = True


class WebhookSet(TypedDict):
    webhook: bool


class SetWebhook(Request[WebhookSet]):
    """Have the room call a URL with counts and a link, when something has waited for you for a minute."""

    service = "directory"
    api = True

    url: WebAddress | None = about("Leave it out to remove the webhook", None)
    link: WebAddress | None = about("Where you reach the dashboard", None)

    @model_validator(mode="after")
    def _has_its_link(self) -> Self:
        if self.url and not self.link:
            raise ValueError("Give `link` too: the address at which you reach the dashboard")
        return self
