"""Which circle is meant when a caller with several names none. Where there is any doubt, none is."""

from actors.queries.reader import Reader
from actors.queries.registry import answers
from actors.queries.tasks import find_task
from actors.rules.model.meters import millis
from actors.rules.model.receipts import Key
from actors.rules.tasks.pool import rank_across_circles, ready_for
from actors.store.statements import CIRCLE_OF_KEY, CIRCLES_WITH_SEQ, LIVE_JOINS
from bus.access.identity import Kind, Right
from bus.contract.circles import CirclePlace, LocateCircle


async def usual_circle(reader: Reader, seq: int | None = None, *, for_files: bool = False) -> str | None:
    """The only one that is not archived. For an agent also that of the post at `seq`, or else its present ticket's."""
    active = [id_ for id_, seat in reader.seats.items() if not seat.archived]
    if len(active) == 1:
        return active[0]
    if reader.me.kind is not Kind.AGENT or not active:
        return None
    rooms = await present_rooms(reader)
    if seq is None:
        return rooms.get("repo" if for_files else "ticket")  # only the repo's room binds those on other tickets
    rows = await reader.db.rows(CIRCLES_WITH_SEQ, active, seq, reader.me.id)
    pointed = {row["circle"] for row in rows if row["pointed"]}
    posts = {row["circle"] for row in rows if row["is_post"]}
    candidates = pointed | (posts & {rooms.get("ticket")}) if pointed else posts
    return candidates.pop() if len(candidates) == 1 else None


async def present_rooms(reader: Reader) -> dict[str, str]:
    """The rooms of the agent's ticket and its repo, if it is in one open ticket's room and joined that last."""
    if not any(seat.found for seat in reader.seats.values()):
        return {}
    joined = await reader.db.rows(LIVE_JOINS, reader.me.id, millis(reader.now))
    tickets = [room for room in joined if room["kind"] == "ticket"]
    if len(tickets) != 1 or tickets[0]["until_ms"] < joined[0]["until_ms"]:
        return {}
    return {room["kind"]: room["circle"] for room in joined if room["repo"] == tickets[0]["repo"]}


@answers(LocateCircle)
async def locate_circle(reader: Reader, query: LocateCircle) -> CirclePlace:
    circle = None
    if query.task:
        circle, _ = await find_task(reader, list(reader.seats), query.task)
    elif query.key:  # a retry goes where the first try went, even if the pointer that led there is gone
        circle = await reader.db.value(CIRCLE_OF_KEY, list(reader.seats), Key.hash_of(reader.me.id, query.key))
    if not circle and query.for_work:
        circle = await _with_best_work(reader)
    circle = circle or await usual_circle(reader, query.seq, for_files=query.for_files) or reader.choose(None)
    return {"circle": circle, "name": reader.seats[circle].name}


async def _with_best_work(reader: Reader) -> str | None:
    """Where nothing is ready, any circle can say so."""
    able, me = reader.circles_with(Right.CLAIM), reader.me.id
    circles = await reader.circles_at_work(able)
    best = [
        (rank_across_circles(task, me), circle.id)
        for circle in circles
        for task in ready_for(circle, me, reader.now)[:1]
    ]
    return min(best)[1] if best else next(iter(able), None)
