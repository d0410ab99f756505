"""People, their agents and their machines: one's own, or for an admin everyone's."""

from bus.contract.directory import ListIdentities
from bus.contract.machines import ListMachines
from bus.contract.people import PreviewRemoval
from bus.wire import Json
from dashboard.visit import Visit


async def people(visit: Visit) -> Json:
    identities = await visit.every(ListIdentities, lambda page: page["identities"])
    machines = await visit.every(ListMachines, lambda page: page["machines"])
    me, name = visit.frame["me"]["name"], visit.wants("remove").get("remove")
    is_known = name in {each["name"] for each in identities}
    return {
        "humans": sorted((each for each in identities if not each["human"]), key=lambda each: each["name"] != me),
        "agents": [each for each in identities if each["human"]],
        "machines": machines,
        "removal": await visit.ask(PreviewRemoval, identity=name) if is_known else None,
    }
