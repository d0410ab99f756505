"""`role`: a circle's roles, and who holds them."""

from typing import Annotated

from rich.text import Text
from typer import Argument, Option, Typer

from bus.contract.circles import AssignRole, DefineRole, EndRole, ListRoles, RolesHeld, UnassignRole
from ops.cli.api import signed_in
from ops.cli.options import AsJson, Identity, InCircle, separated
from ops.cli.output import line, show, table

app = Typer(help="Make roles, and give them to identities.")

Role = Annotated[str, Argument(metavar="ROLE")]


@app.command("list")
def list_(circle: InCircle = None, _json: AsJson = False) -> None:
    """List a circle's roles, with their holders and rights."""
    with signed_in() as api:
        found = api.call(ListRoles, circle=circle)
    rows = [
        {"role": role["name"], "custom": role["custom"], "holders": role["holders"], "rights": role["rights"]}
        for role in found["roles"]
    ]
    show(found, table(rows))


@app.command()
def create(
    role: Role,
    rights: Annotated[list[str], Option(metavar="RIGHT,...", help="Such as read,post,claim.")],
    circle: InCircle = None,
    _json: AsJson = False,
) -> None:
    """Make a custom role, or change the rights of one."""
    with signed_in() as api:
        made = api.call(DefineRole, circle=circle, role=role, rights=separated(rights))
    show(made, line("The role ", (made["role"], "bold"), f" has the rights {', '.join(made['rights'])}."))


@app.command()
def end(role: Role, circle: InCircle = None, _json: AsJson = False) -> None:
    """End a custom role. A member with no other role leaves the circle."""
    with signed_in() as api:
        ended = api.call(EndRole, circle=circle, role=role)
    holders = ", ".join(ended["held_by"]) or "nobody"
    show(ended, line("Ended the role ", (ended["role"], "bold"), f", held by {holders}."))


@app.command()
def assign(
    identity: Identity,
    role: Annotated[str, Argument(metavar="ROLE")] = "contributor",
    circle: InCircle = None,
    _json: AsJson = False,
) -> None:
    """Give an identity a role. Its first role makes it a member."""
    with signed_in() as api:
        held = api.call(AssignRole, circle=circle, identity=identity, role=role)
    show(held, _holds(held))


@app.command()
def unassign(
    identity: Identity,
    role: Annotated[str | None, Argument(metavar="ROLE", help="All of its roles by default.")] = None,
    circle: InCircle = None,
    _json: AsJson = False,
) -> None:
    """Take a role from a member. With its last role it leaves the circle."""
    with signed_in() as api:
        held = api.call(UnassignRole, circle=circle, identity=identity, role=role)
    show(held, _holds(held))


def _holds(held: RolesHeld) -> Text:
    roles = ", ".join(held["roles"])
    return line(
        (held["identity"], "bold"),
        f" now holds: {roles}." if roles else " has left the circle.",
        f" {held.get('notice', '')}".rstrip(),
    )
