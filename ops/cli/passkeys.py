"""`passkey` and `phone`: deciding with a touch, at the desk and away from it."""

import sys
from typing import Annotated
from urllib.parse import urlsplit

from typer import Argument, Option, Typer

from bus.access.identity import fold_name
from bus.contract.browsers import GetAddress, MakeLink
from bus.contract.passkeys import ListPasskeys, RemovePasskey
from bus.refusals import listing
from bus.signing.passkeys import takes_passkeys
from bus.text.policy_words import counted
from ops.cli.api import Api, signed_in
from ops.cli.browser import browser_origin, offer_link
from ops.cli.guard import require_human_decides
from ops.cli.options import AsJson, Sure
from ops.cli.output import age, line, mode, require_sure, say, show, table, warn
from ops.cli.touch import sign_in_link
from ops.client.link import trust
from ops.common.config import DEFAULT_PORT
from ops.common.credentials import human_token
from ops.common.home import Home
from ops.common.platforms import refuse_on_windows
from ops.common.problem import Problem

app = Typer(help="Approve with a touch, in place of the terminal ok.")

NO_ADDRESS = """A phone needs an https address with a host name and a certificate that it trusts. The shortest ways:
  Tailscale, on the server and the phone:  tailscale serve --bg {port}
  Caddy, with a domain that points here:   caddy reverse-proxy --from room.example.com --to 127.0.0.1:{port}
Then put that address into the server's config.toml as public_url = "https://...", and start the room again."""


@app.command("list")
def list_(_json: AsJson = False) -> None:
    """List your passkeys."""
    with signed_in() as api:
        found = api.call(ListPasskeys)["passkeys"]
    rows = [
        {
            "fingerprint": each["fingerprint"],
            "for": each["origin"],
            "device": each["device"],
            "added": age(each["added_at"]),
        }
        for each in found
    ]
    show({"passkeys": found}, table(rows, "You have no passkey. Add one with: agent-room passkey add"))


@app.command()
def add(
    only_print: Annotated[bool, Option("--print", help="Print the link instead, for another device.")] = False,
    _json: AsJson = False,
) -> None:
    """Open a page that enrols a passkey. From then on, your token alone approves no work."""
    with signed_in() as api:
        if not takes_passkeys(origin := browser_origin(api)):
            raise Problem(f"A passkey needs a host name, and {origin} has none. `agent-room phone` says what to do.")
        offer_link(_enrolling_link(api, origin), only_print=only_print)


@app.command()
def remove(
    fingerprint: Annotated[str, Argument(metavar="FINGERPRINT", help="Or its first 8 characters.")],
    _json: AsJson = False,
) -> None:
    """Remove a passkey. That takes a touch of it, or of another."""
    with signed_in() as api:
        result = api.call(RemovePasskey, fingerprint=fingerprint.strip().lower())
    left = (
        f"You have {counted(result['passkeys'], 'passkey')} left."
        if result["passkeys"]
        else "Your terminal approves again."
    )
    show(result, line(f"Removed. {left}"))


@app.command()
def recover(name: Annotated[str, Argument(metavar="NAME")], yes: Sure = False, _json: AsJson = False) -> None:
    """Remove all passkeys of a human who has lost them. For the server's owner, on its machine."""
    refuse_on_windows("Recovering passkeys", "Run this on the room's own machine.")
    from ops.server.recovery import recover_passkeys
    from ops.server.settings import load_settings

    require_human_decides("recover_passkeys", {})
    require_sure(
        f"Remove all passkeys of {name}? Every later proof of theirs will say so.", "Nothing was removed", yes=yes
    )
    removed = recover_passkeys(home := Home.find(), load_settings(home), fold_name(name))
    show(
        {"removed": removed},
        line(f"Removed {counted(removed, 'passkey')}. Their terminal approves again, until they add one."),
    )


def phone(_json: AsJson = False) -> None:
    """Show a QR code that signs your phone in, and enrols a passkey there."""
    import segno

    with signed_in() as api:
        link = _enrolling_link(api, _reachable(api))
    if not mode.json:
        segno.make(link, error="l").terminal(sys.stdout, compact=True)
    show(
        {"link": link},
        line("Scan this with your phone's camera, or open the link. It works once, for five minutes:"),
        line(link),
    )


def _reachable(api: Api) -> str:
    origin = browser_origin(api)
    local = urlsplit(origin).hostname == "localhost"
    if not takes_passkeys(origin) or (local and not api.call(GetAddress)["public_url"]):
        raise Problem(NO_ADDRESS.format(port=urlsplit(api.url).port or DEFAULT_PORT))
    if trust.certificate_to_pin(origin, human_token(Home.find())):
        why = f"{origin} answers with the room's own certificate, which no phone trusts."
        raise Problem(f"{why}\n{NO_ADDRESS.format(port=urlsplit(api.url).port or DEFAULT_PORT)}")
    if local:
        warn("On a phone, localhost is the phone itself. This link works only where that port is forwarded.")
    return origin


def _enrolling_link(api: Api, origin: str) -> str:
    if not (mine := api.call(ListPasskeys))["passkeys"]:
        say(
            line("Once you have a passkey, your token alone no longer approves work or allows a prompt."),
            line(f"A terminal then sends you to {origin} for it. That holds on {listing(mine['terminals'])}."),
        )
    return sign_in_link(origin, api.call(MakeLink, enrols=True)["code"], "/passkey")
