"""Waiting for you, and approvals. Every item is a row; an open one has all that is needed to decide it in place."""

from contextlib import suppress
from typing import cast

from bus import limits
from bus.contract.circles import CircleLine, GetCircleLine
from bus.contract.fleet import Presence
from bus.contract.governance import ListTensions
from bus.contract.guardrails import ListQuarantine
from bus.contract.inbox import QueueItem, Waiting
from bus.contract.plans import GetSteps
from bus.contract.posts import GetMessage
from bus.contract.prompts import GetPrompt
from bus.contract.states import State
from bus.contract.task_reads import GetTaskInContext, TaskInContext
from bus.pointers import ADOPTION, LEADERLESS, PROMPT, STALLED, Reason
from bus.refusals import Code, Refusal
from bus.waiting import UNSEATED, card_id
from bus.wire import Json
from dashboard.views.dependencies import plan_picture
from dashboard.visit import Visit

APPROVALS = (Reason.APPROVAL, Reason.TERMINAL_OK, Reason.DELEGATION, ADOPTION)
POSTS = (Reason.ASK, Reason.NOTE, Reason.HANDOFF, Reason.ANSWER)
READIEST = (Presence.IDLE, Presence.WORKING, Presence.WAITING, Presence.FAILING, Presence.STOPPED, Presence.GONE)


async def waiting(visit: Visit) -> Json:
    filters = visit.wants("group", "view", "mine")
    items, total, groups = await _rows(visit, **visit.wants("group", "mine"))
    queue = await opened(visit, items, 0 if filters.get("view") == "list" else limits.OPEN_CARDS)
    return {
        "queue": queue,
        "left": total - len(items),
        "groups": groups,
        "filters": filters,
        "shown": sum(groups.values()),
        "count": await length(visit) if "mine" in filters else sum(groups.values()),
    }


async def approvals(visit: Visit) -> Json:
    items, total, _ = await _rows(visit)
    queue = await opened(visit, [item for item in items if item["what"] in APPROVALS], limits.OPEN_CARDS)
    return {"queue": queue, "left": total - len(items)}


async def length(visit: Visit) -> int:
    with suppress(Refusal):  # as for a role without `read`; the page itself can still be shown
        return (await visit.ask(Waiting, circle=None, limit=1))["total"]
    return 0


async def rows(visit: Visit) -> list[QueueItem]:
    return (await _rows(visit))[0]


async def opened(visit: Visit, items: list[QueueItem], first: int) -> list[Json]:
    """The first items come in full, and so do those that the page asks for."""
    wanted, cards = visit.wants_each("open"), []
    for at, item in enumerate(items):
        id_ = card_id(item)
        details = await _details(visit, item) if at < first or id_ in wanted else None
        seat = await _seat(visit, item["circle"]) if details is not None and item["what"] not in UNSEATED else None
        cards.append({**item, "id": id_, "open": details is not None, "seat": seat, **(details or {})})
    return cards


async def _seat(visit: Visit, circle: str) -> CircleLine:
    """Asked once for each circle on the page that the menu does not have."""
    menu = {each["name"]: each for each in visit.frame["circles"]}
    known: dict[str, CircleLine] = visit.frame.setdefault("seats", menu)
    if circle not in known:
        known[circle] = await visit.ask(GetCircleLine, circle=circle)
    return known[circle]


async def task_in_context(visit: Visit, circle: str | None, id_: str) -> TaskInContext:
    """`seen=TASK:SEQ` names the spec that this reader last saw. A plan comes with its steps, as its `picture`."""
    seen = dict(each.partition(":")[::2] for each in visit.wants_each("seen"))
    task = await visit.ask(GetTaskInContext, circle=circle, task=id_, seen=seen.get(id_))
    if "steps" not in task:
        return task
    steps = await visit.every(GetSteps, lambda page: page["steps"], circle=circle, task=id_)
    proposed, spec = task["state"] == State.PROPOSED, task["spec"]
    shown = [each["spec_hash"] for each in steps if each["state"] == State.PROPOSED]
    if proposed and spec and [each["spec_hash"] for each in spec.get("steps", [])] != shown:
        raise Refusal(Code.NOT_FOUND, "This plan changed while it was being read. Load the page again.")
    return cast(
        TaskInContext,
        {
            **task,
            "picture": plan_picture(steps, proposed=proposed),
            "editable": "touch" not in visit.request.path_params,
        },
    )


async def _rows(visit: Visit, **filters: object) -> tuple[list[QueueItem], int, dict[str, int]]:
    """If another host answers a later page, it reads the queue afresh, so an item may come twice."""
    items: dict[object, QueueItem] = {}
    cursor = None
    while True:
        page = await visit.ask(Waiting, triage=True, limit=limits.PAGE_ITEMS, cursor=cursor, **filters)
        items |= {card_id(item): item for item in page["waiting"]}
        if not (cursor := page["next"]) or len(items) >= limits.QUEUE_ROWS:
            return list(items.values()), max(page["total"], len(items)), page["groups"]


async def _details(visit: Visit, item: QueueItem) -> Json | None:
    """None if the item has gone since the queue was read."""
    circle = item["circle"]
    try:
        if item["what"] == PROMPT:
            return {"full": await visit.ask(GetPrompt, prompt=item["prompt"])} if item["prompt"] else {}
        if item["task"]:
            task = await task_in_context(visit, circle, item["task"])
            agents = await _agents(visit, circle, readiest_first=True) if item["what"] == STALLED else []
            return {"full": task, "version": task["version"], "agents": agents}
        if item["what"] in POSTS:
            cut = (item["text"] or "").endswith("…")
            body = (await visit.ask(GetMessage, circle=circle, seq=item["seq"]))["body"] if cut else item["text"]
            return {"full": body, "agents": await _agents(visit, circle) if item["what"] == Reason.ASK else []}
        if item["what"] == LEADERLESS:
            return {"me": visit.frame["me"]["name"]}
        if item["what"] == ADOPTION:
            found = (await visit.ask(ListTensions, circle=circle, tension=item["seq"]))["tensions"]
            return {"full": found[0], "version": found[0]["proposal_hash"]} if found else None
        if item["what"] == Reason.QUARANTINE:  # a release is decided on the whole text
            held = await visit.every(ListQuarantine, lambda page: page["quarantine"], circle=circle)
            return next(({"full": each["body"]} for each in held if each["seq"] == item["seq"]), None)
    except Refusal as refusal:
        if refusal.code not in (Code.NOT_FOUND, Code.WRONG_STATE):
            raise
        return None
    return {}


async def _agents(visit: Visit, circle: str, *, readiest_first: bool = False) -> list[str]:
    """Asked once for each circle on the page."""
    known = visit.frame.setdefault("agents_in", {})
    if circle not in known:
        members = await visit.members(circle=circle)
        known[circle] = {each["name"]: each["presence"] for each in members if "presence" in each}
    return sorted(known[circle], key=lambda name: READIEST.index(known[circle][name]) * readiest_first)
