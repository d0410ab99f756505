"""Waiting for you, and approvals: each item with all that is needed to decide it in place."""

import asyncio

from bus.contract.tasks import State
from bus.pointers import ADOPTION, OFFER, Reason
from bus.wire import Json
from dashboard.visit import Visit

SHOWN = 20
SPEC_KINDS = ("task.proposed", "task.revised")


async def waiting(visit: Visit) -> Json:
    queue = await visit.ask("waiting", limit=SHOWN, **visit.wants("cursor"))
    return {"queue": await in_full(visit, queue["waiting"]), "next": queue["next"]}


async def approvals(visit: Visit) -> Json:
    items = [
        item
        for item in await visit.every("waiting", "waiting")
        if item["what"] in (Reason.APPROVAL, Reason.TERMINAL_OK, Reason.DELEGATION, ADOPTION)
    ]
    return {"queue": await in_full(visit, items[:SHOWN]), "left": len(items[SHOWN:])}


async def in_full(visit: Visit, items: list[Json]) -> list[Json]:
    circles = list({item["circle"] for item in items if item["what"] != OFFER})
    agents = dict(zip(circles, await asyncio.gather(*(agents_in(visit, circle) for circle in circles)), strict=True))
    details = await asyncio.gather(*(_details(visit, item) for item in items))
    return [item | more | {"agents": agents.get(item["circle"], [])} for item, more in zip(items, details, strict=True)]


async def agents_in(visit: Visit, circle: str | None) -> list[str]:
    return [each["name"] for each in await visit.every("members", "members", circle=circle) if each["kind"] == "agent"]


async def task_in_full(visit: Visit, circle: str | None, id_: str) -> Json:
    """With the spec before this one, while it waits for approval."""
    task = await visit.ask("get_task", circle=circle, task=id_)
    versions = [step["seq"] for step in task["history"] if step["kind"] in SPEC_KINDS]
    if task["state"] == State.PROPOSED and len(versions) > 1:
        return task | {"before": (await visit.ask("get_spec", circle=circle, seq=versions[-2]))["spec"]}
    return task | {"before": None}


async def _details(visit: Visit, item: Json) -> Json:
    if item["task"]:
        return {"task": await task_in_full(visit, item["circle"], item["task"])}
    if item["what"] == Reason.ASK and (item["text"] or "").endswith("…"):
        return {"text": (await visit.ask("get_message", circle=item["circle"], seq=item["seq"]))["body"]}
    if item["what"] == ADOPTION:
        found = await visit.ask("list_tensions", circle=item["circle"], tension=item["seq"])
        return {"tension": next(iter(found["tensions"]), None)}
    if item["what"] == Reason.QUARANTINE:  # a release is decided on the whole text
        held = await visit.every("list_quarantine", "quarantine", circle=item["circle"])
        return next(({"text": each["body"]} for each in held if each["seq"] == item["seq"]), {})
    return {}
