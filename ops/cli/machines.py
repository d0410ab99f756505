"""`machine` and `join`: bringing another machine into the room with one pasted command."""

from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

from bus.access.identity import Kind
from bus.access.tokens import TOKEN, Prefix
from bus.contract.circles import AssignRole
from bus.contract.fleet import AddMachine, RemoveMachine, RenameMachine
from bus.contract.machines import InviteMachine, ListMachines, MachineTokens, RedeemInvite
from ops.cli import completion
from ops.cli.api import signed_in
from ops.cli.identities import Joins, seat_for
from ops.cli.options import AsJson, separated
from ops.cli.output import age, command, line, local_time, shell_word, show, table, warn
from ops.client.enrolling import adopt, follow, overruled
from ops.client.link.http import Server
from ops.common.config import checked_url, is_loopback
from ops.common.credentials import save_agent_token, save_token, saved_identities
from ops.common.home import Home
from ops.common.problem import Problem, Stranger
from ops.common.unfinished import attempt

app = Typer(help="Invite other machines, and label or remove those that joined.")

Label = Annotated[str, Argument(metavar="LABEL", help="What you call the machine, such as laptop.")]


@app.command()
def invite(
    label: Label,
    identity: Annotated[
        list[str],
        Option(metavar="NAME,...", help="Its agents; new ones are made.", autocompletion=completion.identities),
    ],
    circle: Joins = None,
    role: Annotated[str | None, Option("--role", metavar="ROLE", help="contributor by default.")] = None,
    ceiling: Annotated[list[str] | None, Option(metavar="RIGHT,...", help="The most that its tokens may do.")] = None,
    url: Annotated[str | None, Option("--url", metavar="URL", help="The room's address as seen from there.")] = None,
    replace: Annotated[bool, Option("--replace", help="Even if a machine is reporting under this label.")] = False,
    _json: AsJson = False,
) -> None:
    """Print the command with which another machine gets its agents' tokens. It works once, for 15 minutes."""
    if url and (given := checked_url(url)).startswith("http:") and not is_loopback(given):
        raise BadParameter(f"Tokens never cross the network in clear. Use --url https{given.removeprefix('http')}")
    with signed_in() as api:
        address, seat = checked_url(url or api.url), seat_for(api, circle, role, Kind.AGENT)
        agents = {"identities": separated(identity), "ceiling": separated(ceiling)}
        made = api.call(InviteMachine, machine=label, replace=replace, **agents)
        for name in made["identities"] if circle or role else made["made"] if seat else ():
            api.call(AssignRole, identity=name, **seat)
    if is_loopback(address) and not url:
        warn(
            f"Only this machine reaches {address}. For another, run `up --host 0.0.0.0` and give --url https://HOST:PORT."
        )
    joining = f"join {shell_word(address)} {made['invite']}"
    headline = line(f"Run this on {made['machine']}, once, before {local_time(made['expires_at'])}:")
    show({**made, "command": f"agent-room {joining}"}, headline, command(joining))


@app.command()
def add(label: Label, _json: AsJson = False) -> None:
    """Put this machine on the map under this label. `up` and `join` do that by themselves."""
    file = (home := Home.find()).sensor_file
    with signed_in() as api:
        made = api.call(AddMachine, machine=label)
    save_token(home, file, made["token"])
    show(
        {"machine": made["machine"]},
        line("This machine is ", (made["machine"], "bold"), f" on the map. Its sensor's token is in {file}"),
    )


@app.command()
def rename(label: Label, new: Annotated[str, Argument(metavar="NEW")], _json: AsJson = False) -> None:
    """Change a machine's label."""
    with signed_in() as api:
        done = api.call(RenameMachine, machine=label, label=new)
    show(done, line("It is now called ", (done["machine"], "bold"), "."))


@app.command()
def remove(label: Label, _json: AsJson = False) -> None:
    """Take a machine off the map, and end its sensor's token and those that it got by invite."""
    with signed_in() as api:
        done = api.call(RemoveMachine, machine=label)
    show(done, line("Removed ", (done["machine"], "bold"), ", and ended its tokens."))


@app.command("list")
def list_(_json: AsJson = False) -> None:
    """List the machines that joined."""
    with signed_in() as api:
        found = api.every(ListMachines, "machines")
    rows = [{"machine": m["name"], "joined": age(m["joined_at"]), "agents": m["identities"]} for m in found["machines"]]
    show(found, table(rows, "None has joined. Invite one: agent-room machine invite LABEL --identity NAME"))


def join(
    url: Annotated[str, Argument(metavar="URL")],
    code: Annotated[
        str | None, Argument(metavar="[INVITE]", help="From `machine invite`. Leave it out if the room has only moved.")
    ] = None,
    _json: AsJson = False,
) -> None:
    """Exchange an invite for this machine's tokens. Without one, follow the room to a new address or certificate."""
    home, url = Home.find(), checked_url(url)
    if code is None:
        follow(home, url)
        moved = line("This machine now reaches its room at ", (url, "bold"), ". Start its running sessions again.")
        show({"url": url, "identities": saved_identities(home)}, moved)
        if notice := overruled(home, url):
            warn(notice)
        return
    joined = _redeem(home, url, code.strip())
    names = list(joined["tokens"])
    show(
        {"url": url, "machine": joined["machine"], "identities": names},
        line("Joined as ", (joined["machine"], "bold"), f". The tokens are in {home.tokens}"),
        *(command(f"session {name}") for name in names),
    )


def _redeem(home: Home, url: str, code: str) -> MachineTokens:
    if not (TOKEN.fullmatch(code) and code.startswith(Prefix.INVITE)):
        raise BadParameter(f"The invite is incomplete. It starts with {Prefix.INVITE}. Paste the command again.")
    if notice := overruled(home, url):
        raise Problem(f"The invite was not used. {notice} For a second room, set another AGENT_ROOM_HOME.")
    try:
        adopt(home, url, code)
    except Stranger:
        raise Problem(f"At {url}, this invite is unknown, used or out of date. Ask an admin for a new one.") from None
    with attempt(home, "join") as this, Server.at(url, code) as server:
        joined = server.call(RedeemInvite, "/join", {"key": this.key})
        for name, token in joined["tokens"].items():
            save_agent_token(home, name, token)
        save_token(home, home.sensor_file, joined["sensor"])
    return joined
