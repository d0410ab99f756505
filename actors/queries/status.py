"""Everything that an agent needs to resume from nothing, in one result."""

from collections.abc import Mapping
from typing import Any, TypeVar

from actors.queries import reservations
from actors.queries.guardrails import quota_left
from actors.queries.pages import PAGE_BYTES, fit, shortened, total_of
from actors.queries.reader import Reader
from actors.queries.registry import answers
from actors.queries.tasks import summaries
from actors.queries.usual import present_rooms
from actors.rules.model import sides
from actors.rules.model.seats import Seat
from actors.rules.model.state import Circle, Task
from actors.rules.tasks.duties import duties
from actors.store.circles import load_words
from actors.store.statements import ASKS_BY, IDENTITY, INBOX_COUNTS, PASSKEYS_OF
from bus import limits
from bus.access.identity import Kind, Right
from bus.contract.circles import OpenAsk, OwnCircle, OwnStatus, Status
from bus.contract.results import UNTRUSTED
from bus.contract.states import State
from bus.pointers import Reason
from bus.wire import stamp

T = TypeVar("T")
LISTS = 7  # in a status; each gets an equal part of the result


@answers(Status)
async def status(reader: Reader, _: Status) -> OwnStatus:
    readable, left = reader.circles_with(Right.READ), {}

    def listed(name: str, items: list[T], total: int) -> list[T]:
        shown = fit(items, PAGE_BYTES // LISTS, at_least=0)
        if total > len(shown):
            left[name] = total - len(shown)
        return shown

    tasks = {
        name: listed(name, await summaries(reader, mine[: limits.STATUS_ITEMS]), len(mine))
        for name, mine in _my_tasks(reader.me.id, await reader.circles_at_work(readable)).items()
    }
    reserved = await reservations.live(reader, readable, mine=True)
    active = [seat for seat in reader.seats.values() if not seat.archived]
    [identity] = await reader.db.rows(IDENTITY, reader.me.id)
    [counts] = await reader.db.rows(INBOX_COUNTS, reader.me.id, reader.stopped)
    result: OwnStatus = {
        "name": identity["name"],
        "kind": reader.me.kind,
        "tenant": identity["tenant"],
        "now": stamp(reader.now),
        "circles": listed("circles", await _circles(reader, active[: limits.PAGE_ITEMS]), len(active)),
        "open_asks": listed("open_asks", *await _open_asks(reader, readable)),
        "claims": tasks["claims"],
        "assigned": tasks["assigned"],
        "reviews_due": tasks["reviews_due"],
        "requested": tasks["requested"],
        "reservations": listed("reservations", reserved[: limits.STATUS_ITEMS], len(reserved)),
        "pointers": counts["total"],
        "trust": UNTRUSTED,
    }
    if identity["human"]:
        result["human"] = identity["human"]
    if reader.me.kind is Kind.HUMAN and (passkeys := await reader.db.rows(PASSKEYS_OF, reader.me.id)):
        result["passkeys"] = sorted({each["origin"] for each in passkeys})
    if identity["admin"]:
        result["admin"] = True
    if identity["owner"]:
        result["owner"] = True
    if counts["dropped"]:
        result["dropped"] = counts["dropped"]
    return result | {"left": left} if left else result


def preview(words: Mapping[str, Any] | None) -> str | None:
    if words is None:
        return None
    return shortened(words.get("body") or words["note"], limits.PREVIEW_CHARS)


async def _circles(reader: Reader, seats: list[Seat]) -> list[OwnCircle]:
    if reader.me.kind is not Kind.AGENT:
        return [reader.own_circle(seat) for seat in seats]
    quotas, present, stopped = await quota_left(reader, seats), await present_rooms(reader), reader.stopped
    circles = [reader.own_circle(seat) for seat in sorted(seats, key=lambda seat: seat.found)]
    rights, quota = None, None
    for circle in circles:
        if circle["id"] == present.get("ticket"):
            circle["present"] = True
        if circle["id"] in stopped:
            circle["stopped"] = True
        elif quotas[circle["id"]] != quota:
            circle["quota_left"] = quota = quotas[circle["id"]]
        if circle["rights"] == rights:
            del circle["rights"]
        rights = circle.get("rights", rights)
    return circles


async def _open_asks(reader: Reader, among: list[str]) -> tuple[list[OpenAsk], int]:
    rows = await reader.db.rows(ASKS_BY, reader.me.id, among, limits.STATUS_ITEMS)
    words = await load_words(reader.db, [(row["circle"], row["seq"]) for row in rows])
    asks: list[OpenAsk] = [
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
            elif moves.get(task.id) in (Reason.ASSIGNED, Reason.OFFERED, Reason.REWORK):
                mine["assigned"].append((circle.id, task))
            elif moves.get(task.id) is Reason.REVIEW:
                mine["reviews_due"].append((circle.id, task))
            elif task.requester == me and not task.plan:
                mine["requested"].append((circle.id, task))
    return mine
