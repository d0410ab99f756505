"""A circle's artifacts, and one of them with what its version changed."""

from typing import cast

from bus.contract.artifacts import ArtifactPart, GetArtifact, with_next_part
from bus.refusals import Code, Refusal
from bus.wire import Json
from dashboard.visit import Visit


async def artifacts(visit: Visit) -> Json:
    return {"listing": await visit.ask(GetArtifact, **visit.wants("offset"))}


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


async def _whole(visit: Visit, **which: object) -> ArtifactPart:
    whole = cast(ArtifactPart, await visit.ask(GetArtifact, **which))
    while whole["next"]:
        part = await visit.ask(GetArtifact, name=whole["name"], version=whole["version"], offset=whole["next"])
        whole = with_next_part(whole, cast(ArtifactPart, part))
    return whole
