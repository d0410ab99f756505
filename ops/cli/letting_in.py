"""After a restore: the agents that it stopped, and letting those back in that should be."""

from rich.table import Table
from rich.text import Text

from bus.access.identity import fold_name
from bus.contract.directory import HELD_BY_RESTORE, ListIdentities
from bus.contract.guardrails import Resume, SwitchLine
from bus.contract.sharing import ListShares
from bus.refusals import listing
from ops.cli.api import Api
from ops.cli.options import separated
from ops.cli.output import ask, can_ask, command, line, say, table
from ops.common.problem import Problem


def held_by_restore(switches: list[SwitchLine], tenant: str) -> list[str]:
    held = (each for each in switches if each["reason"] == HELD_BY_RESTORE and each["tenant"] == tenant)
    return sorted(each["agent"] for each in held if each["agent"])


def let_in(api: Api, held: list[str]) -> list[str]:
    """Show the list, and ask if a person is there. Returns those that are still held."""
    say(line("The restore cannot know which tokens were revoked since the backup. These agents stay stopped:"))
    say(_listed(api, held))
    for share in api.call(ListShares)["shares"]:
        say(command(f"share end {share['circle']}", f"Shared with {share['with']} again. If that had ended:"))
    chosen = _chosen(held) if can_ask() else []
    for name in chosen:
        api.call(Resume, level="identity", name=name)
    say(*[line(("Resumed", "bold green"), f" {', '.join(chosen)}.")] * bool(chosen))
    if left := [name for name in held if name not in chosen]:
        say(command("resume identity NAME", why="let one back in"), command("identity revoke NAME", why="keep it out"))
    return left


def _listed(api: Api, held: list[str]) -> Text | Table:
    identities = api.every(ListIdentities, "identities")["identities"]
    rows = [
        {
            "agent": each["name"],
            "tokens": [f"{token['id']} on {token['machine'] or 'no machine'}" for token in each["tokens"]],
            "circles": each["circles"],
        }
        for each in identities
        if each["name"] in held
    ]
    return table(rows)


def _chosen(held: list[str]) -> list[str]:
    typed = separated([ask("Let which back in? Type their names, or `all`, or press Enter for none:")]) or []
    names = list(dict.fromkeys(map(fold_name, typed)))
    if names == ["all"] and "all" not in held:
        return held
    if unknown := [name for name in names if name not in held]:
        raise Problem(f"Nobody was let in: the list has no {listing(unknown)}. Run `agent-room resume server` again.")
    return names
