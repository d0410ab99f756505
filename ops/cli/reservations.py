"""`reservation`: who holds which paths."""

from typing import Annotated, cast

from typer import Argument, Option, Typer

from bus.contract.reservations import EndReservations, ListReservations, OwnReservations, Reserve
from ops.cli.api import signed_in
from ops.cli.options import AsJson, Identity, InCircle
from ops.cli.output import line, local_time, show, table

app = Typer(help="See who holds which paths, and reserve some yourself.")

Globs = Annotated[list[str] | None, Argument(metavar="GLOB", help="From the repo's root. Quote it: 'src/**'.")]


@app.command("list")
def list_(paths: Globs = None, circle: InCircle = None, _json: AsJson = False) -> None:
    """List reservations in all your circles or in one: all, or those that overlap these globs."""
    with signed_in() as api:
        found = api.every(ListReservations, "reservations", paths=paths, circle=circle)
    rows = [
        {"circle": each["circle"], "holder": each["holder"], "shared": each["shared"]}
        | {"task": each["task"] and each["task"][:8], "until": local_time(each["expires_at"]), "paths": each["paths"]}
        for each in found["reservations"]
    ]
    show(found, table(rows, "Nothing is reserved."))


@app.command()
def add(
    paths: Globs = None,
    shared: Annotated[bool, Option("--shared", help="Let others reserve them shared too.")] = False,
    lasts_s: Annotated[int | None, Option("--for", metavar="SECONDS", help="An hour by default.")] = None,
    circle: InCircle = None,
    _json: AsJson = False,
) -> None:
    """Reserve paths for yourself, so that agents keep off them."""
    with signed_in() as api:
        held = api.call(Reserve, paths=paths, shared=shared, lasts_s=lasts_s, circle=circle)
    show(held, line(f"Reserved until {local_time(held['reservations'][-1]['expires_at'])}."))


@app.command()
def release(paths: Globs = None, circle: InCircle = None, _json: AsJson = False) -> None:
    """Release these paths of yours, or all."""
    with signed_in() as api:
        done = cast(OwnReservations, api.call(Reserve, action="release", paths=paths, circle=circle))
    show(done, line(f"Globs released: {done['released']}."))


@app.command()
def end(identity: Identity, circle: InCircle = None, _json: AsJson = False) -> None:
    """End all that another member has reserved."""
    with signed_in() as api:
        done = api.call(EndReservations, identity=identity, circle=circle)
    show(done, line(f"Globs released: {done['released']}."))
