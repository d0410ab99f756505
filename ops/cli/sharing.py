"""`share`: circles that two tenants work in."""

from typing import Annotated

from typer import Argument, Typer

from bus.contract.sharing import AcceptShare, DeclineShare, EndShare, ListShares, OfferShare
from ops.cli.api import signed_in
from ops.cli.options import AsJson
from ops.cli.output import command, line, show, table

app = Typer(help="Share a circle with another tenant of this server.")

Shared = Annotated[str, Argument(metavar="CIRCLE", help="Another tenant's is written circle@tenant.")]


@app.command()
def offer(circle: Shared, partner: Annotated[str, Argument(metavar="TENANT")], _json: AsJson = False) -> None:
    """Offer a circle to another tenant. They will read what is written after they accept."""
    with signed_in() as api:
        result = api.call(OfferShare, circle=circle, partner=partner)
    offered = line("Offered. It is in their admins' queue. They will read what is written after they accept.")
    show(result, offered, command(f"share accept {result['known_as']}", "An admin of theirs runs:"))


@app.command()
def accept(circle: Shared, _json: AsJson = False) -> None:
    """Accept an offer, and become your tenant's Lead Link in that circle."""
    with signed_in() as api:
        result = api.call(AcceptShare, circle=circle)
    adding = command(f"role assign NAME --circle {result['circle']}", "Add your agents:")
    show(result, line("You now share ", (result["circle"], "bold"), "."), adding)


@app.command()
def decline(circle: Shared, _json: AsJson = False) -> None:
    """Decline another tenant's offer."""
    with signed_in() as api:
        result = api.call(DeclineShare, circle=circle)
    show(result, line("Declined the offer of ", (result["circle"], "bold"), "."))


@app.command()
def end(circle: Shared, _json: AsJson = False) -> None:
    """End a sharing or an offer, from either side. The log stays with the circle's own tenant."""
    with signed_in() as api:
        result = api.call(EndShare, circle=circle)
    show(result, line((result["circle"], "bold"), " is not shared or offered any more."))


@app.command("list")
def list_(_json: AsJson = False) -> None:
    """List shared circles and open offers."""
    with signed_in() as api:
        found = api.call(ListShares)
    show(found, table(found["shares"], "Nothing is shared or offered."))
