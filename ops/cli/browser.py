"""`open`: the dashboard, in a browser."""

import webbrowser
from typing import Annotated

from typer import Option

from bus.contract.browsers import MakeLink
from ops.cli.api import Api, signed_in
from ops.cli.options import AsJson
from ops.cli.output import line, show
from ops.cli.touch import own_origins, sign_in_link


def open_(
    only_print: Annotated[bool, Option("--print", help="Print the link instead, for another device.")] = False,
    _json: AsJson = False,
) -> None:
    """Open the dashboard, signed in by a link that works once."""
    with signed_in() as api:
        open_dashboard(api, only_print=only_print)


def open_dashboard(api: Api, *, only_print: bool) -> None:
    offer_link(sign_in_link(browser_origin(api), api.call(MakeLink)["code"]), only_print=only_print)


def browser_origin(api: Api) -> str:
    return own_origins(api.server)[0]


def offer_link(link: str, *, only_print: bool) -> None:
    if not only_print and webbrowser.open(link):
        show({"opened": True}, line(f"Opened {link.partition('/signin')[0]} in your browser."))
    else:
        show({"opened": False, "link": link}, line("Open this link. It works once, for five minutes:"), line(link))
