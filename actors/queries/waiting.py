"""Waiting for you: the human's queue. Each item says who waits, for what, since when, and what it blocks."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from actors.circle.rules.duties import duties
from actors.queries.guardrails import quarantined
from actors.queries.pages import page, total_of
from actors.queries.reader import Names, Reader
from actors.queries.status import preview
from actors.store.circles import load_circles, load_words
from bus import limits
from bus.contract.base import UNTRUSTED
from bus.contract.inbox import Waiting
from bus.identity import Right
from bus.pointers import ADOPTION, BROKEN, OFFER, Reason
from bus.refusals import Tried
from bus.wire import Json


@dataclass(frozen=True, slots=True)
class Item:
    what: str
    circle: str  # this and the next are ids, or in an offer names
    who: tuple[str, ...]
    since: datetime
    seq: int  # of the entry whose words say what it is about
    task: str | None = None
    blocks: tuple[str, ...] = ()
    text: str | None = None  # in place of those words
    pointers: tuple[str, ...] = ()  # if it only tells something: dismissing these clears it


async def waiting(reader: Reader, query: Waiting) -> Json:
    offset = int(query.cursor or 0)
    offers, all_offers = ([], 0) if query.circle else await _offers(reader, offset + query.limit)
    among = reader.circles_with(Right.READ) if offers else reader.readable(query.circle)
    asks, all_asks = await _asks(reader, among, offset + query.limit)
    held, all_held = await _quarantine(reader, among, offset + query.limit)
    rest = await _tasks(reader, among) + await _loops(reader, among) + await _faults(reader, among)
    rest += await _proposals(reader, among) + await _attempts(reader, among)
    items = sorted(offers + asks + held + rest, key=lambda item: (item.since, item.seq))[offset : offset + query.limit]
    seated = [item for item in items if item.what != OFFER]
    words = await load_words(reader.db, [(item.circle, item.seq) for item in seated])
    names = await reader.names(id_ for item in seated for id_ in item.who)
    shown = [
        {
            "what": item.what,
            **_where_and_who(item, names),
            "since": item.since,
            "seq": item.seq,
            "task": item.task,
            "text": item.text or _text(words.get((item.circle, item.seq))),
            "blocks": item.blocks[:10],
        }
        | ({"pointers": item.pointers} if item.pointers else {})
        for item in items
    ]
    total = all_offers + all_asks + all_held + len(rest)
    return page("waiting", shown, offset, total) | {"now": reader.now} | UNTRUSTED


def _where_and_who(item: Item, names: Names) -> Json:
    if item.what == OFFER:
        return {"circle": item.circle, "who": item.who[0]}
    who = sorted(names.of(id_, item.circle) or "" for id_ in item.who)
    return {"circle": names.reader.seats[item.circle].name, "who": ", ".join(who)}


async def _offers(reader: Reader, most: int) -> tuple[list[Item], int]:
    rows = await reader.db.rows("offers_to", reader.me.id, most) if Right.MANAGE in reader.me.ceiling else []
    return [Item(OFFER, row["circle"], (row["who"],), row["offered_at"], 0) for row in rows], total_of(rows)


async def _asks(reader: Reader, among: list[str], most: int) -> tuple[list[Item], int]:
    led = [id_ for id_ in reader.circles_with(Right.APPROVE) if id_ in among]
    overdue = reader.now - timedelta(seconds=limits.ASK_OVERDUE_S)
    rows = await reader.db.rows("asks_waiting_for", reader.me.id, among, led, overdue, most)
    return [Item(Reason.ASK, row["circle"], (row["author"],), row["at"], row["seq"]) for row in rows], total_of(rows)


async def _tasks(reader: Reader, among: list[str]) -> list[Item]:
    items = []
    for circle in await reader.circles_at_work(among):
        for duty in duties(circle, circle.open_tasks()):
            if duty.identity == reader.me.id:
                task = circle.tasks[duty.task]
                since = max([task.since, *(dead.since for dead in circle.unfinished(task.depends_on) if not dead.open)])
                blocks = tuple(dependant.id for dependant in circle.dependants(task))
                who = (task.assignee or task.requester,)
                items.append(Item(duty.reason, circle.id, who, since, task.spec_seq, task.id, blocks))
    return items


async def _quarantine(reader: Reader, among: list[str], most: int) -> tuple[list[Item], int]:
    rows, total = await quarantined(reader, among, 0, most)
    items = [
        Item(Reason.QUARANTINE, row["circle"], (row["author"],), row["since"], row["seq"], text=preview(row))
        for row in rows
    ]
    return items, total


async def _loops(reader: Reader, among: list[str]) -> list[Item]:
    rows = await reader.db.rows("loops_pointed_at", reader.me.id, among)
    return [Item(Reason.LOOP, row["circle"], tuple(row["agents"]), row["at"], row["seq"]) for row in rows]


async def _attempts(reader: Reader, among: list[str]) -> list[Item]:
    items = []
    for row in await reader.db.rows("attempts_pointed_at", reader.me.id, among):
        text = (
            f"Its session tried to {', and to '.join(Tried(each).in_words for each in row['tried'])}. That was refused."
        )
        about = Reason.ATTEMPT, row["circle"], (row["agent"],), row["at"], row["seq"]
        items.append(Item(*about, text=text, pointers=tuple(row["pointers"])))
    return items


async def _proposals(reader: Reader, among: list[str]) -> list[Item]:
    hosted = [id_ for id_ in reader.circles_with(Right.MANAGE) if id_ in among and not reader.seats[id_].reads_from]
    ids = await reader.db.column("circles_with_tensions", hosted)
    return [
        Item(ADOPTION, circle.id, (tension.proposal.by,), tension.proposal.consent_ends_at, seq)
        for circle in (await load_circles(reader.db, ids) if ids else ())
        for seq, tension in circle.tensions.items()
        if tension.proposal and circle.adoptable(seq, reader.now)
    ]


async def _faults(reader: Reader, among: list[str]) -> list[Item]:
    rows = await reader.db.rows("faults_in", [id_ for id_ in reader.circles_with(Right.MODERATE) if id_ in among])
    return [Item(BROKEN, row["circle"], (), row["failed_at"], row["fault_seq"], text=row["fault"]) for row in rows]


def _text(words: Json | None) -> str | None:
    return words["title"] if words and "title" in words else preview(words)
