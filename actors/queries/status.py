"""Everything that an agent needs to resume from nothing, in one result."""

from actors.queries import reservations
from actors.queries.guardrails import quota_left
from actors.queries.pages import PAGE_CHARS, fit, total_of
from actors.queries.reader import Reader
from actors.queries.tasks import summaries
from actors.rules.model import sides
from actors.rules.model.state import Circle, Task
from actors.rules.tasks.duties import duties
from actors.store.circles import load_words
from actors.store.statements import ASKS_BY, IDENTITY, INBOX_COUNTS
from bus import limits
from bus.access.identity import Kind, Right
from bus.contract.base import UNTRUSTED
from bus.contract.circles import Status
from bus.contract.tasks import State
from bus.pointers import Reason
from bus.wire import Json

LISTED = 20
PREVIEW_CHARS = 200


async def status(reader: Reader, _: Status) -> Json:
    readable = reader.circles_with(Right.READ)
    lists = {"circles": (await _circles(reader), len(reader.seats)), "open_asks": await _open_asks(reader, readable)}
    for name, tasks in _my_tasks(reader.me.id, await reader.circles_at_work(readable)).items():
        lists[name] = await summaries(reader, tasks[:LISTED]), len(tasks)
    reserved = await reservations.live(reader, readable, mine=True)
    lists["reservations"] = reserved[:LISTED], len(reserved)
    shown = {name: fit(items, PAGE_CHARS // len(lists), at_least=0) for name, (items, _) in lists.items()}
    left = {name: total - len(shown[name]) for name, (_, total) in lists.items() if total > len(shown[name])}
    [identity] = await reader.db.rows(IDENTITY, reader.me.id)
    [counts] = await reader.db.rows(INBOX_COUNTS, reader.me.id, reader.stopped)
    me = {"name": reader.me.name, "kind": reader.me.kind, "tenant": identity["tenant"]}
    me |= {rank: True for rank in ("admin", "owner") if identity[rank]}
    inbox = {"pointers": counts["total"]} | ({"dropped": counts["dropped"]} if counts["dropped"] else {})
    return me | {"now": reader.now} | shown | inbox | ({"left": left} if left else {}) | UNTRUSTED


def preview(words: Json | None) -> str | None:
    if words is None:
        return None
    body: str = words.get("body") or words["note"]
    return body if len(body) <= PREVIEW_CHARS else body[: PREVIEW_CHARS - 1] + "…"


async def _circles(reader: Reader) -> list[Json]:
    seats, stopped = list(reader.seats.values())[: limits.PAGE_ITEMS], reader.stopped
    quotas = await quota_left(reader, seats) if reader.me.kind is Kind.AGENT else {}
    return [
        {"name": seat.name, "id": seat.id, "roles": [role.name for role in seat.roles], "rights": reader.rights(seat)}
        | seat.marks
        | ({"stopped": True} if seat.id in stopped else {"quota_left": quotas[seat.id]} if quotas else {})
        for seat in seats
    ]


async def _open_asks(reader: Reader, among: list[str]) -> tuple[list[Json], int]:
    rows = await reader.db.rows(ASKS_BY, reader.me.id, among, LISTED)
    words = await load_words(reader.db, [(row["circle"], row["seq"]) for row in rows])
    asks = [
        {
            "circle": reader.seats[row["circle"]].name,
            "seq": row["seq"],
            "since": row["at"],
            "body": preview(words.get((row["circle"], row["seq"]))),
        }
        for row in rows
    ]
    return asks, total_of(rows)


def _my_tasks(me: str, circles: list[Circle]) -> dict[str, list[tuple[str, Task]]]:
    mine: dict[str, list[tuple[str, Task]]] = {"claims": [], "assigned": [], "reviews_due": [], "requested": []}
    for circle in circles:
        moves = {duty.task: duty.reason for duty in duties(circle, circle.open_tasks()) if duty.identity == me}
        readable = (task for task in circle.open_tasks() if sides.reads(circle, me, task.spec_seq))
        for task in sorted(readable, key=lambda task: task.last_seq):
            if task.state is State.CLAIMED and task.assignee == me:
                mine["claims"].append((circle.id, task))
            elif moves.get(task.id) in (Reason.ASSIGNED, Reason.REWORK):
                mine["assigned"].append((circle.id, task))
            elif moves.get(task.id) is Reason.REVIEW:
                mine["reviews_due"].append((circle.id, task))
            elif task.requester == me:
                mine["requested"].append((circle.id, task))
    return mine
