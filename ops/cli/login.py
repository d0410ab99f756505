"""`login` and `status`: who this CLI is signed in as, and where."""

import sys
from getpass import getpass
from typing import Annotated

from rich.text import Text
from typer import Argument

from bus.access.tokens import TOKEN, Prefix
from bus.contract.circles import ListCircles, OwnStatus, Status
from bus.contract.inbox import Waiting
from bus.contract.sharing import ListShares, ShareLine
from bus.refusals import Code, Refusal
from ops.cli.api import NO_CIRCLES, Api, connected, signed_in
from ops.cli.options import AsJson, text_or_stdin
from ops.cli.output import command, line, show, table, warn
from ops.client.enrolling import adopt, overruled
from ops.client.link.trust import require_encrypted
from ops.common.config import checked_url, server_url
from ops.common.credentials import save_token
from ops.common.home import Home
from ops.common.problem import Problem


def login(
    url: Annotated[str | None, Argument(metavar="URL", help="The last room by default.")] = None,
    _json: AsJson = False,
) -> None:
    """Sign in to a room. The token comes from a hidden prompt, or from stdin."""
    home = Home.find()
    url = checked_url(url) if url else server_url(home)
    require_encrypted(url)
    adopt(home, url, token := _read_token())
    with connected(url, token) as api:
        me = api.call(Status)
    save_token(home, home.login_file, token)
    show({"url": url, "name": me["name"], "tenant": me["tenant"]}, _who(me, url))
    if notice := overruled(home, url):
        warn(notice)


def status(_json: AsJson = False) -> None:
    """Show who you are, your circles, and how much waits for you."""
    with signed_in() as api:
        me = api.call(Status)
        circles = api.every(ListCircles, "circles")["circles"]
        reads = not me["circles"] or any("read" in c["rights"] for c in me["circles"])
        waiting = api.call(Waiting, limit=1)["total"] if reads else 0
        shares = _shares(api) if me.get("admin") else []
    offers = [each for each in shares if each["state"] == "offered" and "@" in each["circle"]]
    rows = [{"circle": c["name"], "your roles": c["roles"], "open tasks": c["open_tasks"]} for c in circles]
    show(
        {**me, "url": api.url, "waiting": waiting},
        _who(me, api.url),
        table(rows, NO_CIRCLES),
        command("waiting", f"{waiting} waiting for you:") if waiting else line("Nothing waits for you."),
        *(command(f"share accept {each['circle']}", f"{each['with']} offers to share a circle:") for each in offers),
    )


def _shares(api: Api) -> list[ShareLine]:
    """Empty for an admin whose token lacks the right `manage`."""
    try:
        return api.call(ListShares)["shares"]
    except Refusal as refusal:
        if refusal.code is not Code.FORBIDDEN:
            raise
        return []


def _read_token() -> str:
    token = (getpass("Your token (hidden): ") if sys.stdin.isatty() else text_or_stdin("-")).strip()
    if not (TOKEN.fullmatch(token) and token.startswith(Prefix.HUMAN)):
        raise Problem(f"That is not a human's token, which starts with {Prefix.HUMAN}. Ask an admin for one.")
    return token


def _who(me: OwnStatus, url: str) -> Text:
    rank = "the server's owner, " if me.get("owner") else "admin, " if me.get("admin") else ""
    return line("Signed in as ", (me["name"], "bold"), f" ({rank}tenant {me['tenant']}) at {url}")
