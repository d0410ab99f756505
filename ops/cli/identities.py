"""`identity`: making and listing agents and humans."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

from bus.access.identity import HUMAN_ONLY, Kind, Right, fold_name
from bus.contract.circles import AssignRole, ListCircles, ListRoles, Status
from bus.contract.directory import CreateIdentity, ListIdentities
from bus.refusals import Code, Refusal, nearest
from ops.cli import completion, people, rotation
from ops.cli.api import Api, signed_in
from ops.cli.issuing import SIGN_IN, hand_over, handover_file, login_arguments, receiving
from ops.cli.options import AsJson, ShowToken, separated
from ops.cli.output import age, command, line, show, table
from ops.client.renames import discard_ended_token
from ops.common.credentials import token_file
from ops.common.home import Home
from ops.common.problem import Problem

app = Typer(help="Make, change and remove agents and humans.")

Name = Annotated[str, Argument(metavar="NAME")]
Joins = Annotated[
    str | None,
    Option("--circle", "-c", metavar="CIRCLE", help="Yours, if you have one.", autocompletion=completion.circles),
]


@app.command()
def create(
    name: Name,
    circle: Joins = None,
    role: Annotated[str | None, Option("--role", metavar="ROLE", help="contributor by default.")] = None,
    human: Annotated[bool, Option("--human", help="A human, with a token to hand over. `invite` is simpler.")] = False,
    admin: Annotated[bool, Option("--admin", help="Make the human an admin of the tenant.")] = False,
    ceiling: Annotated[list[str] | None, Option(metavar="RIGHT,...", help="The most that its token may do.")] = None,
    show_token: ShowToken = False,
    _json: AsJson = False,
) -> None:
    """Make an identity, give it a role, and save its token."""
    if admin and not human:
        raise BadParameter("Only a human can be an admin. Add --human.")
    home, kind = Home.find(), Kind.HUMAN if human else Kind.AGENT
    with signed_in() as api:
        me = api.call(Status)
        seat = seat_for(api, circle, role, kind)
        discard_ended_token(home, name)
        file = handover_file(home, name, me["tenant"]) if human or show_token else token_file(home, name)
        wanted = {"name": name, "kind": kind, "admin": admin, "ceiling": separated(ceiling)}
        with receiving(api, file, CreateIdentity, **wanted) as made:
            if seat:
                _assign(api, made["name"], seat, file)
    place = f", {seat['role']} in {seat['circle']}." if seat else ". It is in no circle yet."
    if not seat:
        next_step = command(f"role assign {made['name']} --circle CIRCLE", "Add it to one:")
    elif human:
        next_step = command(login_arguments(api.url, file), SIGN_IN)
    else:
        next_step = command(f"session {made['name']}", "Start it:")
    headline = line(f"Made the {kind} ", (made["name"], "bold"), place)
    hand_over({**made, **seat}, file, headline, next_step, show_token=show_token)


@app.command("list")
def list_(_json: AsJson = False) -> None:
    """List yourself and your agents; as an admin, all of the tenant's identities."""
    with signed_in() as api:
        found = api.every(ListIdentities, "identities")
    rows = [
        {
            "name": identity["name"],
            "kind": identity["kind"] + (", admin" if identity["admin"] else ""),
            "human": identity["human"],
            "made": age(identity["created_at"]),
            "tokens": [
                token["id"] + (f" on {token['machine']}" if token["machine"] else "")
                for token in identity["tokens"]
                if not token["browser"]
            ],
            "circles": identity["circles"],
        }
        for identity in found["identities"]
    ]
    show(found, table(rows))


app.command()(rotation.rotate)
app.command()(rotation.revoke)
app.command("set")(people.set_)
app.command()(people.remove)


def seat_for(api: Api, circle: str | None, role: str | None, kind: Kind) -> dict[str, str]:
    """The circle and role that a new identity will get. They are checked first, so that a refusal makes nothing."""
    mine = api.every(ListCircles, "circles")["circles"]
    named = [each for each in mine if "found" not in each]
    if not (circle or role or len(named) == 1):
        return {}
    found = api.call(ListRoles, circle=circle or (named[0]["id"] if len(named) == 1 else None))
    roles, role = {each["name"]: each for each in found["roles"]}, fold_name(role or "contributor")
    if role not in roles:
        raise Refusal(Code.NOT_FOUND, f"{found['circle']} has no such role. {nearest(role, roles)}")
    if role in ("lead-link", "sponsor") and kind is Kind.AGENT and not roles[role]["custom"]:
        raise Refusal(Code.INVALID, f"Only a human can be {role}. For a mediator, use the role facilitator.")
    own = {right for each in mine if each["name"] == found["circle"] for right in each["rights"]}
    needed = set(roles[role]["rights"]) - HUMAN_ONLY if kind is Kind.AGENT else {Right.MANAGE}
    if Right.MANAGE not in own and (lacking := sorted(needed - own)):
        raise Refusal(Code.FORBIDDEN, f"Your roles in {found['circle']} lack: {', '.join(lacking)}. Ask its Lead Link.")
    return {"circle": found["circle"], "role": role}


def _assign(api: Api, name: str, seat: dict[str, str], file: Path) -> None:
    try:
        api.call(AssignRole, identity=name, **seat)
    except (Refusal, Problem) as failure:
        finish = f"agent-room role assign {name} {seat['role']} --circle {seat['circle']}"
        raise Problem(f"{name} was made, and its token is in {file}, but: {failure} To finish: {finish}") from None
