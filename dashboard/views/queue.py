"""Waiting for you, and approvals. Every item is a row; an open one has all that is needed to decide it in place."""

from contextlib import suppress

from bus import limits
from bus.contract.inbox import Group
from bus.pointers import ADOPTION, OFFER, Reason
from bus.refusals import Code, Refusal
from bus.wire import Json
from dashboard.visit import Visit

APPROVALS = (Reason.APPROVAL, Reason.TERMINAL_OK, Reason.DELEGATION, ADOPTION)
POSTS = (Reason.ASK, Reason.NOTE, Reason.HANDOFF, Reason.ANSWER)


async def waiting(visit: Visit) -> Json:
    filters = visit.wants("group", "view")
    items, total, groups = await _rows(visit, **visit.wants("group"))
    queue = await opened(visit, items, 0 if filters.get("view") == "list" else limits.OPEN_CARDS)
    return {
        "queue": queue,
        "left": total - len(items),
        "groups": groups,
        "filters": filters,
        "count": sum(groups.values()),
    }


async def approvals(visit: Visit) -> Json:
    items, total, _ = await _rows(visit)
    queue = await opened(visit, [item for item in items if item["what"] in APPROVALS], limits.OPEN_CARDS)
    return {"queue": queue, "left": total - len(items)}


async def length(visit: Visit) -> int:
    with suppress(Refusal):  # as for a role without `read`; the page itself can still be shown
        return int((await visit.ask("waiting", circle=None, limit=1))["total"])
    return 0


async def rows(visit: Visit) -> list[Json]:
    return (await _rows(visit))[0]


async def opened(visit: Visit, items: list[Json], first: int) -> list[Json]:
    """The first items come in full, and so do those that the page asks for."""
    wanted, cards = visit.wants_each("open"), []
    circles = {each["name"]: each for each in visit.frame["circles"]}
    for at, item in enumerate(items):
        id_ = f"item-{item['what']}-{item['circle']}-{item['task'] or item['seq']}"
        details = await _details(visit, item) if at < first or id_ in wanted else None
        seat = circles.get(item["circle"]) if details is not None and item["what"] != OFFER else None
        cards.append(item | {"id": id_, "open": details is not None, "seat": seat} | (details or {}))
    return cards


async def task_in_context(visit: Visit, circle: str | None, id_: str) -> Json:
    """`seen=TASK:SEQ` names the spec that this reader last saw."""
    seen = dict(each.partition(":")[::2] for each in visit.wants_each("seen"))
    return await visit.ask("get_task_in_context", circle=circle, task=id_, seen=seen.get(id_))


async def _rows(visit: Visit, **filters: object) -> tuple[list[Json], int, dict[str, int]]:
    items: list[Json] = []
    page: Json = {"next": "", "total": 0, "groups": dict.fromkeys((group.value for group in Group), 0)}
    while page["next"] is not None and len(items) < limits.QUEUE_ROWS:
        page = await visit.ask("waiting", triage=True, limit=limits.PAGE_ITEMS, cursor=page["next"], **filters)
        items += page["waiting"]
    distinct = {
        (item["what"], item["circle"], item["task"] or item["seq"]): item for item in items
    }  # it moves meanwhile
    return list(distinct.values()), max(page["total"], len(distinct)), page["groups"]


async def _details(visit: Visit, item: Json) -> Json | None:
    """None if the item has gone since the queue was read."""
    circle = item["circle"]
    try:
        if item["task"]:
            task = await task_in_context(visit, circle, item["task"])
            return {"full": task, "version": task["version"]}
        if item["what"] in POSTS:
            cut = (item["text"] or "").endswith("…")
            body = (await visit.ask("get_message", circle=circle, seq=item["seq"]))["body"] if cut else item["text"]
            return {"full": body, "agents": await _agents(visit, circle) if item["what"] == Reason.ASK else []}
        if item["what"] == ADOPTION:
            found = (await visit.ask("list_tensions", circle=circle, tension=item["seq"]))["tensions"]
            return {"full": found[0], "version": found[0]["proposal_hash"]} if found else None
        if item["what"] == Reason.QUARANTINE:  # a release is decided on the whole text
            held = await visit.every("list_quarantine", "quarantine", circle=circle)
            return next(({"full": each["body"]} for each in held if each["seq"] == item["seq"]), None)
    except Refusal as refusal:
        if refusal.code is not Code.NOT_FOUND:
            raise
        return None
    return {}


async def _agents(visit: Visit, circle: str) -> list[str]:
    """Asked once for each circle on the page."""
    known = visit.frame.setdefault("agents_in", {})
    if circle not in known:
        members = await visit.every("members", "members", circle=circle)
        known[circle] = [each["name"] for each in members if each["kind"] == "agent"]
    return list(known[circle])
