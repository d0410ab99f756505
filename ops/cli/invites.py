"""`invite` and `machine invite`: one line to paste, with which a human or another machine comes into the room."""

from typing import Annotated

from rich.text import Text
from typer import Argument, BadParameter, Option

from bus.access.identity import Kind, fold_name
from bus.contract.browsers import GetAddress
from bus.contract.circles import AssignRole
from bus.contract.directory import ListIdentities
from bus.contract.machines import InviteMachine, MachineInvite
from bus.contract.people import HumanInvite, InviteHuman
from ops.cli import completion
from ops.cli.api import Api, signed_in
from ops.cli.identities import Joins, seat_for
from ops.cli.options import AsJson, separated
from ops.cli.output import command, line, local_time, shell_word, show, warn
from ops.common.config import checked_url, is_loopback

Url = Annotated[str | None, Option("--url", metavar="URL", help="The room's address as seen from there.")]
Role = Annotated[str | None, Option("--role", metavar="ROLE", help="contributor by default.")]


def invite(
    name: Annotated[str, Argument(metavar="NAME", help="A colleague, or yourself for another machine.")],
    circle: Joins = None,
    role: Role = None,
    url: Url = None,
    _json: AsJson = False,
) -> None:
    """Print the line that signs a colleague in and enrols their machine. It works once, for 15 minutes."""
    with signed_in() as api:
        address = _address(api, url)
        known = fold_name(name) in {each["name"] for each in api.every(ListIdentities, "identities")["identities"]}
        seat = seat_for(api, circle, role, Kind.HUMAN) if circle or role or not known else {}
        made = api.call(InviteHuman, name=name)
        if seat:
            api.call(AssignRole, identity=made["name"], **seat)
    name, said = made["name"], []
    if not made["made"]:
        said.append(line((f"{name} exists already, and this signs in as that human.", "yellow")))
    if seat:
        said.append(line(f"{name} is {seat['role']} in {seat['circle']}."))
    elif made["made"]:
        said.append(command(f"role assign {name} --circle CIRCLE", f"Add {name} to a circle:"))
    if seat.get("role") == "contributor":
        way = f"role assign {name} sponsor -c {seat['circle']}"
        said.append(command(way, f"To let {name} approve tasks for their own agents:"))
    _show(made, name, address, *said, line(f"Have {name} run this, once, before {local_time(made['expires_at'])}:"))


def invite_machine(
    label: Annotated[str, Argument(metavar="LABEL", help="What you call the machine, such as laptop.")],
    identity: Annotated[
        list[str],
        Option(metavar="NAME,...", help="Its agents; new ones are made.", autocompletion=completion.identities),
    ],
    circle: Joins = None,
    role: Role = None,
    ceiling: Annotated[list[str] | None, Option(metavar="RIGHT,...", help="The most that its tokens may do.")] = None,
    url: Url = None,
    replace: Annotated[bool, Option("--replace", help="Even if a machine is reporting under this label.")] = False,
    _json: AsJson = False,
) -> None:
    """Print the command with which another machine gets its agents' tokens. It works once, for 15 minutes."""
    with signed_in() as api:
        address = _address(api, url)
        seat = seat_for(api, circle, role, Kind.AGENT)
        agents = {"identities": separated(identity), "ceiling": separated(ceiling)}
        made = api.call(InviteMachine, machine=label, replace=replace, **agents)
        for name in made["identities"] if circle or role else made["made"] if seat else ():
            api.call(AssignRole, identity=name, **seat)
    when = local_time(made["expires_at"])
    _show(made, made["human"], address, line(f"Run this on {made['machine']}, once, before {when}:"))


def _address(api: Api, given: str | None) -> str:
    """Where the other machine reaches the room."""
    if given:
        if (url := checked_url(given)).startswith("http:") and not is_loopback(url):
            raise BadParameter(f"Tokens never cross the network in clear. Use --url https{url.removeprefix('http')}")
        return url
    url = (is_loopback(api.url) and api.call(GetAddress)["public_url"]) or api.url
    if is_loopback(url):
        warn(f"Only this machine reaches {url}. For another, run `up --host 0.0.0.0` and give --url https://HOST:PORT.")
    return url


def _show(made: HumanInvite | MachineInvite, human: str, address: str, *said: Text) -> None:
    joining = f"join {shell_word(address)} {made['invite']} --human {human}"
    show({**made, "command": f"agent-room {joining}"}, *said, command(joining))
