"""`machine` and `join`: bringing another machine into the room with one pasted command."""

from typing import Annotated

from rich.text import Text
from typer import Argument, BadParameter, Option, Typer

from bus.access.tokens import TOKEN, Prefix, fingerprint
from bus.contract.circles import Status
from bus.contract.fleet import AddMachine, RemoveMachine, RenameMachine
from bus.contract.machines import ListMachines, MachineTokens, RedeemInvite
from bus.refusals import Refusal
from ops.cli.api import signed_in
from ops.cli.invites import invite_machine
from ops.cli.options import AsJson
from ops.cli.output import age, command, line, show, table, warn
from ops.client.clients.known import enclosing_client
from ops.client.enrolling import accept, adopt, follow, left_behind, machines_human, overruled
from ops.client.link.http import Server
from ops.common.config import checked_url
from ops.common.credentials import save_agent_token, save_token, saved_identities
from ops.common.home import Home, read_text
from ops.common.problem import Problem, Stranger
from ops.common.unfinished import attempt

app = Typer(help="Invite other machines, and label or remove those that joined.")

Label = Annotated[str, Argument(metavar="LABEL", help="What you call the machine, such as laptop.")]


app.command("invite")(invite_machine)


@app.command()
def add(label: Label, _json: AsJson = False) -> None:
    """Put this machine on the map under this label. `up` and `join` do that by themselves."""
    file = (home := Home.find()).sensor_file
    with signed_in() as api:
        made = api.call(AddMachine, machine=label)
        me = api.call(Status)["name"]
    save_token(home, file, made["token"])
    is_mine = machines_human(home)["human"] == me
    show(
        {"machine": made["machine"]},
        line("This machine is ", (made["machine"], "bold"), f" on the map. Its sensor's token is in {file}"),
        *([_accepted(accept(home, me))] if is_mine else []),
    )


@app.command()
def rename(label: Label, new: Annotated[str, Argument(metavar="NEW")], _json: AsJson = False) -> None:
    """Change a machine's label."""
    with signed_in() as api:
        done = api.call(RenameMachine, machine=label, label=new)
    show(done, line("It is now called ", (done["machine"], "bold"), "."))


@app.command()
def remove(label: Label, _json: AsJson = False) -> None:
    """Take a machine off the map, and end the tokens that it got."""
    with signed_in() as api:
        done = api.call(RemoveMachine, machine=label)
    show(done, line("Removed ", (done["machine"], "bold"), ", and ended its tokens."))


@app.command("list")
def list_(_json: AsJson = False) -> None:
    """List the machines that joined."""
    with signed_in() as api:
        found = api.every(ListMachines, "machines")
    rows = [
        {"machine": m["name"], "human": m["human"], "joined": age(m["joined_at"]), "agents": m["identities"]}
        for m in found["machines"]
    ]
    show(found, table(rows, "None has joined. Invite one: agent-room machine invite LABEL --identity NAME"))


def join(
    url: Annotated[str, Argument(metavar="URL")],
    code: Annotated[
        str | None, Argument(metavar="[INVITE]", help="From an invite. Leave it out if the room has only moved.")
    ] = None,
    human: Annotated[
        str | None, Option("--human", metavar="NAME", help="Accept that this human sees and decides its prompts.")
    ] = None,
    _json: AsJson = False,
) -> None:
    """Exchange an invite for this machine's tokens. Without one, follow the room to a new address or certificate."""
    home, url = Home.find(), checked_url(url)
    if code is None:
        if human and (client := enclosing_client()):
            raise Problem(
                f"Nothing was done: only a human accepts who decides prompts, and this command runs inside "
                f"{client.title}. A human runs it in a terminal of their own."
            )
        follow(home, url)
        accepted = [_accepted(accept(home, human))] if human else []
        moved = line("This machine now reaches its room at ", (url, "bold"), ".")
        show({"url": url, "identities": saved_identities(home)}, moved, *accepted)
    else:
        joined = _redeem(home, url, code.strip())
        _show_joined(home, url, joined, _accept_after_joining(home, human) if human else [])
    for notice in filter(None, [overruled(home, url), *left_behind(home)]):
        warn(notice)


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
        joined = server.call(RedeemInvite, "/join", {"key": this.key, **_fingerprints(home)})
        for name, token in joined["tokens"].items():
            save_agent_token(home, name, token)
        save_token(home, home.sensor_file, joined["sensor"])
        if "login" in joined:
            save_token(home, home.login_file, joined["login"])
    return joined


def _accept_after_joining(home: Home, human: str) -> list[Text]:
    """The invite is used up by now, so a failure here must not read as a failed join."""
    try:
        return [_accepted(accept(home, human))]
    except (Problem, Refusal) as failure:
        warn(f"{failure} This machine has joined, and `agent-room doctor` says who sees its prompts.")
        return []


def _accepted(human: str) -> Text:
    return line(
        (human, "bold"), " now sees what sessions on this machine ask permission for, and can allow it from afar."
    )


def _show_joined(home: Home, url: str, joined: MachineTokens, accepted: list[Text]) -> None:
    names, machine = list(joined["tokens"]), (joined["machine"], "bold")
    if "login" in joined:
        said = [line("Signed in as ", (joined["human"], "bold"), ". This machine is yours, as ", machine, ".")]
        said += [] if saved_identities(home) else [command("init --agents NAME,NAME", why="in a checkout: your agents")]
        said += [command("open", why="the dashboard: who waits for you")]
    else:
        said = [line("Joined as ", machine, f", a machine of {joined['human']}. The tokens are in {home.tokens}")]
        said += [command(f"session {name}") for name in names]
    show(
        {"url": url, "machine": joined["machine"], "human": joined["human"], "identities": names},
        said[0],
        *accepted,
        *said[1:],
    )


def _fingerprints(home: Home) -> dict[str, str]:
    """Of the tokens that are here, so that the room knows this machine again, and who is signed in on it."""
    files = {"login": home.login_file, "sensor": home.sensor_file}
    return {name: fingerprint(read_text(file).strip()) for name, file in files.items() if file.is_file()}
