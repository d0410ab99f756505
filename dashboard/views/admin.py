"""Members, governance, settings, kill switches, the audit list, and your own account and circles."""

from datetime import date, timedelta

from bus import limits
from bus.access.identity import Right
from bus.contract.browsers import Account
from bus.contract.channels import ListChannels
from bus.contract.circles import ListCircles, ListRoles
from bus.contract.directory import IdentityLine, ListIdentities
from bus.contract.evidence import DecisionLines, ExportDecisions
from bus.contract.governance import ListTensions
from bus.contract.guardrails import ListAudit, ListQuotas, ListSwitches
from bus.contract.passkeys import ListPasskeys
from bus.contract.rooms import HowToJoin
from bus.contract.sharing import ListShares
from bus.refusals import Code, Refusal
from bus.wire import Json
from dashboard.visit import Visit


async def members(visit: Visit) -> Json:
    seated, roles = await visit.members(), await visit.ask(ListRoles)
    identities, me = await _identities(visit), visit.frame["me"]
    # In a shared circle every name ends in @tenant. Only our own lose that here, so no guest matches one of ours.
    people: list[Json] = [{**each, "at_home": each["name"].removesuffix(f"@{me['tenant']}")} for each in seated]
    return {
        "members": people,
        "roles": roles["roles"],
        "all_rights": [right.value for right in Right],
        "tokens": {each["name"]: each["tokens"] for each in identities},
        "ours": [each["name"] for each in people if "@" not in each["at_home"]],
        "own_agents": [each["name"] for each in identities if each["human"] == me["name"]],
        "outsiders": sorted({each["name"] for each in identities} - {each["at_home"] for each in people}),
    }


async def governance(visit: Visit) -> Json:
    return {"tensions": await visit.every(ListTensions, lambda page: page["tensions"])}


async def settings(visit: Visit) -> Json:
    return {"quotas": await visit.ask(ListQuotas)}


async def switches(visit: Visit) -> Json:
    history = await visit.ask(ListSwitches, history=True, **visit.wants("cursor"))
    identities = await _identities(visit)
    return {"history": history, "agents": [each["name"] for each in identities if each["kind"] == "agent"]}


async def audit(visit: Visit) -> Json:
    filters = visit.wants("identity")
    return {"audit": await visit.ask(ListAudit, **filters, **visit.wants("cursor")), "filters": filters}


async def decisions(visit: Visit) -> tuple[str, str]:
    """The auditor's file, and its name. The days are in UTC, and both are included."""
    try:
        first, last = (date.fromisoformat(visit.request.query_params.get(name, "")) for name in ("since", "until"))
        between = {"since": f"{first}T00:00Z", "until": f"{last + timedelta(days=1)}T00:00Z"}
    except (ValueError, OverflowError):
        raise Refusal(Code.INVALID, "Choose the first and the last day.") from None
    page, lines = DecisionLines(lines=[], next=None), []
    for _ in range(limits.PAGES_PER_LIST):
        page = await visit.ask(ExportDecisions, **between, cursor=page["next"])
        lines += page["lines"]
        if not page["next"]:
            return f"decisions-{first}-to-{last}.jsonl", "".join(f"{line}\n" for line in lines)
    raise Refusal(
        Code.BLOCKED, f"That is too much for a download. Run: agent-room audit --since {first} --until {last}"
    )


async def account(visit: Visit) -> Json:
    shares = (await visit.ask(ListShares))["shares"] if _administers(visit) else []
    return {
        "account": await visit.ask(Account),
        "away": await visit.ask(ListChannels),
        "access": (await visit.ask(HowToJoin))["access"],
        "shares": shares,
        "mine": await visit.ask(ListPasskeys),
    }


async def circles(visit: Visit) -> Json:
    return {"listed": await visit.ask(ListCircles, archived=True, **visit.wants("cursor"))}


async def _identities(visit: Visit) -> list[IdentityLine]:
    return await visit.every(ListIdentities, lambda page: page["identities"])


def _administers(visit: Visit) -> bool:
    return "admin" in visit.frame["me"] and Right.MANAGE in visit.caller.principal.ceiling
