"""`open` and `webhook`: the dashboard, and hearing of its queue when you are away."""

import webbrowser
from typing import Annotated

from typer import Argument, BadParameter, Option

from bus.contract.browsers import Account, MakeLink, SetWebhook
from ops.cli.api import Api, signed_in
from ops.cli.options import AsJson, text_or_stdin
from ops.cli.output import age, line, say, show


def open_(
    only_print: Annotated[bool, Option("--print", help="Print the link instead, for another device.")] = False,
    _json: AsJson = False,
) -> None:
    """Open the dashboard, signed in by a link that works once."""
    with signed_in() as api:
        open_dashboard(api, only_print=only_print)


def open_dashboard(api: Api, *, only_print: bool) -> None:
    link = f"{api.url}/signin#{api.call(MakeLink)['code']}"
    if not only_print and webbrowser.open(link):
        show({"opened": True}, line(f"Opened {api.url} in your browser."))
    else:
        show({"opened": False, "link": link}, line("Open this link. It works once, for five minutes:"), line(link))


def webhook(
    url: Annotated[str | None, Argument(metavar="[URL]", help="`-` reads it from stdin.")] = None,
    off: Annotated[bool, Option("--off", help="Remove the webhook.")] = False,
    link: Annotated[str | None, Option(metavar="URL", help="The dashboard's address, if not this CLI's.")] = None,
    _json: AsJson = False,
) -> None:
    """Have a URL called when something has waited for you for a minute. It gets counts and a link."""
    if url and off:
        raise BadParameter("Give a URL or --off, not both.")
    with signed_in() as api:
        if url or off:
            api.call(SetWebhook, url=url and text_or_stdin(url), link=link or api.url)
        found = api.call(Account)["webhook"]
    show({"webhook": found}, line(f"Calls go to {found['host']}." if found else "You have no webhook."))
    if found and found["called_at"]:
        say(line(f"The last, {age(found['called_at'])}: {found['outcome']}."))
