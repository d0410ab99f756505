"""`govern`: tensions, proposals and objections."""

from typing import Annotated, cast

from rich.text import Text
from typer import Argument, BadParameter, Option, Typer

from bus.contract.circles import Status
from bus.contract.governance import (
    AdoptProposal,
    DropTension,
    Govern,
    ListTensions,
    TensionLine,
    TensionNow,
    WithdrawObjection,
)
from bus.text.policy_words import proposal_in_words
from ops.cli.api import Api, signed_in
from ops.cli.options import AsJson, InCircle, Words, separated, setting, text_or_stdin
from ops.cli.output import can_ask, command, confirm, line, local_time, quoted, say, show
from ops.common.problem import Problem

app = Typer(help="Change how a circle works: tensions, proposals, objections.")

Tension = Annotated[int, Argument(metavar="SEQ", help="The tension's.")]
ProposalHash = Annotated[str | None, Option(metavar="HASH", help="Refuse unless the proposal is still this one.")]


@app.command("list")
def list_(circle: InCircle = None, _json: AsJson = False) -> None:
    """List the open tensions, with their proposals and objections."""
    with signed_in() as api:
        found = api.every(ListTensions, "tensions", circle=circle)
    lines = [each for tension in found["tensions"] for each in (*_lines(tension), line())]
    show(found, *lines[:-1] or [line("No tension is open.")])


@app.command()
def tension(text: Words, circle: InCircle = None, _json: AsJson = False) -> None:
    """Say what does not work."""
    _govern("Raised tension {tension}.", action="tension", text=text_or_stdin(text), circle=circle)


@app.command()
def propose(
    text: Annotated[str | None, Argument(metavar="[TEXT]", help="The tension; with --tension, your reason.")] = None,
    seq: Annotated[int | None, Option("--tension", metavar="SEQ", help="One that is open already.")] = None,
    policy: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Such as turn_cap=8.")] = None,
    role: Annotated[str | None, Option("--role", metavar="ROLE", help="A custom role.")] = None,
    rights: Annotated[list[str] | None, Option(metavar="RIGHT,...", help="Its rights; '' ends it.")] = None,
    circle: InCircle = None,
    _json: AsJson = False,
) -> None:
    """Propose a change of policy, or of a custom role."""
    change = {"policy": dict(map(setting, policy)) if policy else None, "role": role, "rights": separated(rights)}
    said = "Proposed, for tension {tension}. Members can object until {consent_ends_at}."
    _govern(said, action="propose", text=text and text_or_stdin(text), tension=seq, circle=circle, **change)


@app.command("object")
def object_(
    seq: Tension,
    text: Words,
    proposal_hash: ProposalHash = None,
    circle: InCircle = None,
    _json: AsJson = False,
) -> None:
    """Object to a proposal, with a reason. It cannot be adopted until you withdraw that."""
    reason = text_or_stdin(text)
    with signed_in() as api:
        found = _open_tension(api, seq, circle)
    seen = proposal_hash or found.get("proposal_hash")
    if "proposal" in found:
        say(line(f"{found['proposal']['by']} proposes to {proposal_in_words(found['proposal'])}."))
    _govern("Your objection stands.", action="object", tension=seq, text=reason, proposal_hash=seen, circle=circle)


@app.command()
def withdraw(seq: Tension, circle: InCircle = None, _json: AsJson = False) -> None:
    """Withdraw your objection if you have one, or else your tension."""
    with signed_in() as api:
        found, me = _open_tension(api, seq, circle), api.call(Status)
        mine = (me["name"], f"{me['name']}@{me['tenant']}")
        if objection := next((each["seq"] for each in found.get("objections", ()) if each["by"] in mine), None):
            result = api.call(WithdrawObjection, tension=seq, objection=objection, circle=circle)
        elif found["by"] in mine:
            result = cast(TensionNow, api.call(Govern, action="withdraw", tension=seq, circle=circle))
        else:
            way = f"agent-room govern drop {seq}"
            raise Problem(f"You have no objection here, and {found['by']} raised this tension. To close it: {way}")
    show(result, line(f"The {result['withdrawn']} is withdrawn."))


@app.command()
def adopt(
    seq: Tension,
    proposal_hash: ProposalHash = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask. Needs --proposal-hash.")] = False,
    circle: InCircle = None,
    _json: AsJson = False,
) -> None:
    """Show a proposal and ask; then put it into effect."""
    if yes and not proposal_hash:
        raise BadParameter("--yes needs --proposal-hash, the hash of what you read. `govern list` prints it.")
    with signed_in() as api:
        found = api.call(ListTensions, tension=seq, circle=circle)["tensions"]
        if not (found and "proposal" in found[0]):
            raise Problem(f"No open tension {seq} has a proposal. See: agent-room govern list")
        say(*_lines(found[0]), line())
        if not yes and found[0]["state"] == "adoptable" and not (can_ask() and confirm("Adopt this?")):
            raise Problem("Nothing was adopted. A script passes --proposal-hash HASH --yes.")
        if not yes and found[0]["state"] != "adoptable":
            raise Problem("It cannot be adopted while members may still object, or while an objection stands.")
        result = api.call(
            AdoptProposal, tension=seq, proposal_hash=proposal_hash or found[0]["proposal_hash"], circle=circle
        )
    show(result, line("Adopted. It is in effect."), command("circle list", "See:"))


@app.command()
def drop(
    seq: Tension,
    reason: Annotated[str | None, Option(metavar="TEXT", help="Kept in the log.")] = None,
    circle: InCircle = None,
    _json: AsJson = False,
) -> None:
    """Close anyone's tension without adopting anything."""
    with signed_in() as api:
        result = api.call(DropTension, tension=seq, reason=reason, circle=circle)
    show(result, line(f"Dropped tension {seq}."))


def _open_tension(api: Api, seq: int, circle: str | None) -> TensionLine:
    if not (found := api.call(ListTensions, tension=seq, circle=circle)["tensions"]):
        raise Problem(f"There is no open tension {seq}. See: agent-room govern list")
    return found[0]


def _govern(said: str, /, **arguments: object) -> None:
    with signed_in() as api:
        result = cast(TensionNow, api.call(Govern, **arguments))
    times = {"consent_ends_at": local_time(result["consent_ends_at"])} if "consent_ends_at" in result else {}
    show(result, line(said.format_map({**result, **times})))


def _lines(tension: TensionLine) -> list[Text]:
    lines = [
        line((f"Tension {tension['tension']}", "bold"), f" by {tension['by']}: {tension['state']}"),
        quoted(tension["text"]),
    ]
    if proposal := tension.get("proposal"):
        lines.append(line(f"  {proposal['by']} proposes to ", (proposal_in_words(proposal), "bold")))
        lines += [quoted(proposal["note"])] if "note" in proposal else []
        lines.append(
            line((f"  Consent until {local_time(tension['consent_ends_at'])}; {tension['proposal_hash']}", "dim"))
        )
    for objection in tension.get("objections", ()):
        lines += [line((f"  {objection['by']} objects:", "yellow")), quoted(objection["text"])]
    return lines
