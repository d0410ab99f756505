"""`tenant`: making, changing and removing tenants."""

from typing import Annotated

from typer import Argument, Option, Typer

from bus.access.identity import fold_name
from bus.contract.directory import CreateTenant, ListTenants, RemoveTenant
from bus.contract.rooms import SetTenant
from ops.cli.api import signed_in
from ops.cli.issuing import SIGN_IN, hand_over, handover_file, login_arguments, receiving
from ops.cli.options import AsJson, ShowToken, Sure, setting
from ops.cli.output import age, command, line, require_sure, say, show, table
from ops.common.home import Home

app = Typer(help="Make tenants, which see nothing of each other.")

Name = Annotated[str, Argument(metavar="NAME")]


@app.command("create")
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


@app.command("list")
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


@app.command("set")
def set_tenant(
    words: Annotated[
        list[str], Argument(metavar="[NAME] KEY=VALUE", help="name=NEW, or found_rooms=off, github or tenant.")
    ],
    _json: AsJson = False,
) -> None:
    """Change your tenant's settings; the server's owner can name another."""
    name = words.pop(0) if len(words) > 1 and "=" not in words[0] else None
    given = {"new_name" if key == "name" else key: value for key, value in map(setting, words)}
    with signed_in() as api:
        result = api.call(SetTenant, name=name, **given)
    show(result, line((result["tenant"], "bold"), f" now has found_rooms={result['settings']['found_rooms']}"))


@app.command()
def remove(name: Name, yes: Sure = False, _json: AsJson = False) -> None:
    """Delete a tenant with all its logs, once none of its admins can sign in. For the server's owner."""
    with signed_in() as api:
        for each in api.every(ListTenants, "tenants")["tenants"]:
            if each["name"] == fold_name(name):
                say(line(f"Circles: {each['circles']}. Identities: {each['identities']}."))
                require_sure(f"Delete {each['name']} and its logs for good?", "Nothing was deleted", yes=yes)
        done = api.call(RemoveTenant, name=name)
    show(done, line("Deleted the tenant ", (done["tenant"], "bold"), "."))
