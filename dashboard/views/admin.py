"""Members, governance, settings, kill switches, the audit list and your own account."""

from bus.access.identity import Right
from bus.wire import Json
from dashboard.visit import Visit


async def members(visit: Visit) -> Json:
    people, roles = await visit.every("members", "members"), await visit.ask("list_roles")
    identities, me = await _identities(visit), visit.frame["me"]
    # In a shared circle every name ends in @tenant. Only our own lose that here, so no guest matches one of ours.
    people = [each | {"at_home": each["name"].removesuffix(f"@{me['tenant']}")} for each in people]
    return {
        "members": people,
        "roles": roles["roles"],
        "all_rights": [right.value for right in Right],
        "tokens": {each["name"]: each["tokens"] for each in identities},
        "ours": [each["name"] for each in people if "@" not in each["at_home"]],
        "outsiders": sorted({each["name"] for each in identities} - {each["at_home"] for each in people}),
    }


async def governance(visit: Visit) -> Json:
    return {"tensions": await visit.every("list_tensions", "tensions")}


async def settings(visit: Visit) -> Json:
    return {"quotas": await visit.ask("list_quotas")}


async def switches(visit: Visit) -> Json:
    history, identities = (
        await visit.ask("list_switches", history=True, **visit.wants("cursor")),
        await _identities(visit),
    )
    return {"history": history, "agents": [each["name"] for each in identities if each["kind"] == "agent"]}


async def audit(visit: Visit) -> Json:
    filters = visit.wants("identity")
    return {"audit": await visit.ask("list_audit", **filters, **visit.wants("cursor")), "filters": filters}


async def account(visit: Visit) -> Json:
    shares = (await visit.ask("list_shares"))["shares"] if _administers(visit) else []
    return {
        "account": await visit.ask("account"),
        "access": (await visit.ask("how_to_join"))["access"],
        "shares": shares,
    }


async def _identities(visit: Visit) -> list[Json]:
    return await visit.every("list_identities", "identities") if _administers(visit) else []


def _administers(visit: Visit) -> bool:
    return "admin" in visit.frame["me"] and Right.MANAGE in visit.caller.principal.ceiling
