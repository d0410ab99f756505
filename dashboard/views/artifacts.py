"""A circle's artifacts, and one of them with what its version changed."""

from bus.refusals import Code, Refusal
from bus.wire import Json
from dashboard.visit import Visit


async def artifacts(visit: Visit) -> Json:
    return {"listing": await visit.ask("get_artifact", **visit.wants("offset"))}


async def artifact(visit: Visit) -> Json:
    name = visit.request.path_params["name"]
    shown = await _whole(visit, name=name, **visit.wants("version"))
    against = visit.wants("against").get("against") or shown["version"] - 1
    before = await _whole(visit, name=shown["name"], version=against) if against else None
    return {"artifact": shown, "before": before, "source": "source" in visit.request.query_params}


async def file(visit: Visit) -> tuple[str, str]:
    """Its name and its exact content."""
    found = await _whole(visit, name=visit.request.path_params["name"], **visit.wants("version"))
    if found["content"] is None:
        raise Refusal(Code.NOT_FOUND, "This version cannot be read: it is held, erased, or from before the sharing.")
    return found["name"], found["content"]


async def _whole(visit: Visit, **which: object) -> Json:
    page = first = await visit.ask("get_artifact", **which)
    while page["next"]:
        page = await visit.ask("get_artifact", name=first["name"], version=first["version"], offset=page["next"])
        first["content"] = page["content"] and first["content"] + page["content"]
    return first
