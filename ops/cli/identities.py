"""`identity` and `tenant`: the two that issue tokens."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

from bus.access.identity import Kind, fold_name
from bus.contract.circles import AssignRole, ListRoles, Status
from bus.contract.directory import CreateIdentity, CreateTenant, ListIdentities, ListTenants
from bus.contract.rooms import SetTenant
from bus.refusals import Code, Refusal, nearest
from ops.cli import completion, rotation
from ops.cli.api import Api, signed_in
from ops.cli.issuing import SIGN_IN, hand_over, handover_file, login_arguments, receiving
from ops.cli.options import AsJson, ShowToken, separated, setting
from ops.cli.output import age, command, line, show, table
from ops.common.credentials import token_file
from ops.common.home import Home
from ops.common.problem import Problem

app = Typer(help="Make agents and humans, each with a token.")
tenants = Typer(help="Make tenants, which see nothing of each other.")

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
    human: Annotated[bool, Option("--human", help="A human, not an agent.")] = False,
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
    """List the tenant's identities."""
    with signed_in() as api:
        found = api.every(ListIdentities, "identities")
    rows = [
        {
            "name": identity["name"],
            "kind": identity["kind"] + (", admin" if identity["admin"] else ""),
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


@tenants.command("create")
def create_tenant(
    name: Name,
    admin: Annotated[str, Option(metavar="NAME", help="Its first human.")],
    show_token: ShowToken = False,
    _json: AsJson = False,
) -> None:
    """Make a tenant and its first admin. For the server's owner."""
    file = handover_file(Home.find(), admin, name)
    with signed_in() as api, receiving(api, file, CreateTenant, name=name, admin=admin) as made:
        headline = line("Made the tenant ", (made["tenant"], "bold"), f", with the admin {made['admin']}.")
    hand_over(made, file, headline, command(login_arguments(api.url, file), SIGN_IN), show_token=show_token)


@tenants.command("list")
def list_tenants(_json: AsJson = False) -> None:
    """List tenants: all for the server's owner, else your own."""
    with signed_in() as api:
        found = api.every(ListTenants, "tenants")
    rows = [
        {"tenant": t["name"], "identities": t["identities"], "circles": t["circles"], "made": age(t["created_at"])}
        | {"found rooms": t["found_rooms"], "admins": t["admins"]}
        for t in found["tenants"]
    ]
    show(found, table(rows))


@tenants.command("set")
def set_tenant(
    words: Annotated[list[str], Argument(metavar="[NAME] KEY=VALUE", help="found_rooms=off, github or tenant.")],
    _json: AsJson = False,
) -> None:
    """Change your tenant's settings; the server's owner can name another."""
    name = words.pop(0) if len(words) > 1 and "=" not in words[0] else None
    with signed_in() as api:
        result = api.call(SetTenant, **{"name": name} | dict(map(setting, words)))
    show(result, line((result["tenant"], "bold"), f" now has found_rooms={result['settings']['found_rooms']}"))


def seat_for(api: Api, circle: str | None, role: str | None, kind: Kind) -> dict[str, str]:
    """The circle and role that a new identity will get, checked now since an identity cannot be unmade."""
    me = api.call(Status)
    if not (circle or role or len(me["circles"]) == 1):
        return {}
    found = api.call(ListRoles, circle=circle)
    roles, role = {each["name"]: each for each in found["roles"]}, fold_name(role or "contributor")
    if role not in roles:
        raise Refusal(Code.NOT_FOUND, f"{found['circle']} has no such role. {nearest(role, roles)}")
    if role == "lead-link" and kind is Kind.AGENT:
        raise Refusal(Code.INVALID, "Only a human can be Lead Link. For a mediator, use the role facilitator.")
    mine = {me["name"], f"{me['name']}@{me['tenant']}"}
    if not any(mine & set(each["holders"]) and "manage" in each["rights"] for each in roles.values()):
        raise Refusal(Code.FORBIDDEN, f"Your roles in {found['circle']} lack the right `manage`. Ask its Lead Link.")
    return {"circle": found["circle"], "role": role}


def _assign(api: Api, name: str, seat: dict[str, str], file: Path) -> None:
    try:
        api.call(AssignRole, identity=name, **seat)
    except (Refusal, Problem) as failure:
        finish = f"agent-room role assign {name} {seat['role']} --circle {seat['circle']}"
        raise Problem(f"{name} was made, and its token is in {file}, but: {failure} To finish: {finish}") from None
