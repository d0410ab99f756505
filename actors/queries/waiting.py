"""Waiting for you: the human's queue. Each item says who waits, for what, since when, and what it blocks."""

from collections import Counter, defaultdict
from datetime import datetime, timedelta

from actors.queries.board import version
from actors.queries.guardrails import quarantined
from actors.queries.items import STANDING_STILL, Agents, Item
from actors.queries.pages import total_of
from actors.queries.prompts import prompts
from actors.queries.reader import Names, Reader
from actors.queries.readings import QueueReading
from actors.queries.stalls import stalled
from actors.queries.status import preview
from actors.rules.model.state import Circle, Task
from actors.rules.tasks.duties import duties, lost_predecessors
from actors.store.circles import load_circles, load_words
from actors.store.statements import (
    AGENTS_OF,
    ASKS_WAITING_FOR,
    ATTEMPTS_POINTED_AT,
    CIRCLES_WITH_TENSIONS,
    FAULTS_IN,
    LEADERLESS_CIRCLES,
    LEAVINGS_POINTED_AT,
    LOOPS_POINTED_AT,
    OFFERS_TO,
    POSTS_TO_READ,
)
from bus import limits
from bus.access.identity import Kind, Right
from bus.contract.inbox import Group, QueueItem, Waiting
from bus.pointers import ADOPTION, BROKEN, LEADERLESS, OFFER, STALLED, Reason
from bus.refusals import Tried
from bus.waiting import UNSEATED
from bus.wire import Json, stamp

LEFT_TEXT = "This member was removed, and will not answer or deliver what you waited for."


async def read_queue(reader: Reader, query: Waiting, most: int) -> QueueReading:
    """The first `most` items, and the counts of all.

    For a human in many circles, the reader has only the circles that `busy_circles` or her pointers name. So a new
    kind of item has to be added to that SQL routine, unless it always comes with a pointer.
    """
    mine: Agents = await reader.db.column(AGENTS_OF, reader.me.id) if query.mine else None
    as_admin = not (query.circle or query.mine) and Right.MANAGE in reader.me.ceiling
    offers, all_offers = await _offers(reader, most) if as_admin else ([], 0)
    rest = await _leaderless(reader) if as_admin else []
    dialogs, all_dialogs = await prompts(reader, query.circle and reader.seat(query.circle).id, most, mine)
    elsewhere = not query.circle and (offers or rest or dialogs)
    among = reader.circles_with(Right.READ) if elsewhere else reader.readable(query.circle)
    asks, all_asks = await _asks(reader, among, most, mine)
    held, all_held = await _quarantine(reader, among, most, mine)
    posts, all_posts = await _posts(reader, among, most, mine)
    for source in (_tasks, _loops, _faults, _proposals, _attempts, _leavings):
        rest += [item for item in await source(reader, among) if mine is None or {item.worker, *item.who} & {*mine}]
    counts = Counter(
        {Group.BLOCKED: all_dialogs + all_asks + all_held, Group.DECIDE: all_offers, Group.READ: all_posts}
    )
    counts.update(item.group for item in rest)
    items = [item for item in offers + dialogs + asks + held + posts + rest if query.group in (None, item.group)]
    items.sort(key=lambda item: (_urgency(item) if query.triage else 0, item.since, item.seq))
    total = counts[query.group] if query.group else counts.total()
    groups = {group.value: counts[group] for group in Group}
    return QueueReading(reader.now, items[:most], total, groups, reader.seats)


def _urgency(item: Item) -> tuple[int, bool]:
    """An agent that cannot go on comes before one whose next task only needs a decision."""
    return list(Group).index(item.group), item.what not in STANDING_STILL


async def lines_of(reader: Reader, items: list[Item]) -> list[QueueItem]:
    seated = [item for item in items if item.what not in UNSEATED]
    words = await load_words(reader.db, [(item.circle, item.seq) for item in seated])
    names = await reader.names(id_ for item in seated for id_ in item.who)
    return [_line(item, *_where_and_who(item, names), words.get((item.circle, item.seq))) for item in items]


def _line(item: Item, circle: str, who: str, words: Json | None) -> QueueItem:
    line = QueueItem(
        what=item.what,
        group=item.group,
        circle=circle,
        who=who,
        since=stamp(item.since),
        seq=item.seq,
        task=item.task,
        text=item.text or _text(words),
        blocks=list(item.blocks[:10]),
        version=item.version or str(item.seq),
    )
    line.update(item.details)  # type: ignore[typeddict-item]
    if words and item.what == STALLED:
        line["title"] = words["title"]
    if words and item.what == Reason.ASK and "options" in words:
        line["options"] = words["options"]
    if item.pointers:
        line["pointers"] = list(item.pointers)
    if item.keeps is not None:
        line["keeps"] = list(item.keeps)
    return line


def _where_and_who(item: Item, names: Names) -> tuple[str, str]:
    if item.what in UNSEATED:
        return item.circle, "".join(item.who)
    who = sorted(names.of(id_, item.circle) or "" for id_ in item.who)
    return names.reader.seats[item.circle].name, ", ".join(who)


async def _offers(reader: Reader, most: int) -> tuple[list[Item], int]:
    rows = await reader.db.rows(OFFERS_TO, reader.me.id, most)
    return [Item(OFFER, row["circle"], (row["who"],), row["offered_at"], 0) for row in rows], total_of(rows)


async def _asks(reader: Reader, among: list[str], most: int, authors: Agents) -> tuple[list[Item], int]:
    answerable = reader.circles_with(Right.POST, among)
    led = reader.circles_with(Right.APPROVE, answerable)
    overdue = reader.now - timedelta(seconds=limits.ASK_OVERDUE_S)
    rows = await reader.db.rows(ASKS_WAITING_FOR, reader.me.id, answerable, led, overdue, most, authors)
    return [Item(Reason.ASK, row["circle"], (row["author"],), row["at"], row["seq"]) for row in rows], total_of(rows)


async def _posts(reader: Reader, among: list[str], most: int, authors: Agents) -> tuple[list[Item], int]:
    rows = await reader.db.rows(POSTS_TO_READ, reader.me.id, among, most, authors)
    items = [
        Item(row["reason"], row["circle"], (row["author"],), row["at"], row["seq"], pointers=(row["id"],))
        for row in rows
    ]
    return items, total_of(rows)


async def _tasks(reader: Reader, among: list[str]) -> list[Item]:
    circles = await reader.circles_at_work(among)
    items = await stalled(reader, circles)
    for circle in circles:
        dependants = defaultdict(list)
        for task in circle.open_tasks():
            for id_ in task.depends_on:
                dependants[id_].append(task.id)
        for duty in duties(circle, circle.open_tasks()):
            if duty.identity == reader.me.id:
                task = circle.tasks[duty.task]
                lost = {each.id: each.since for each in lost_predecessors(circle, task)}
                since = max([task.since, *lost.values()])
                about = duty.reason, circle.id, (_who_waits(circle, task),), since, task.spec_seq, task.id
                keeps = tuple(id_ for id_ in task.depends_on if id_ not in lost) if lost else None
                blocks = tuple(dependants[task.id])
                items.append(Item(*about, blocks, version=version(circle, task), keeps=keeps, worker=task.worker))
    return items


def _who_waits(circle: Circle, task: Task) -> str:
    """If a human asked for the task, the one who waits is the suggested agent."""
    requester = circle.members.get(task.requester)
    if requester and task.assignee and task.assignee not in circle.members:
        return task.requester
    return task.assignee or (requester and requester.kind is Kind.HUMAN and task.worker) or task.requester


async def _quarantine(reader: Reader, among: list[str], most: int, authors: Agents) -> tuple[list[Item], int]:
    rows, total = await quarantined(reader, among, 0, most, authors)
    items = [
        Item(
            Reason.QUARANTINE,
            row["circle"],
            (row["author"] or "",),
            datetime.fromisoformat(row["since"]),
            row["seq"],
            text=preview(row),
        )
        for row in rows
    ]
    return items, total


async def _loops(reader: Reader, among: list[str]) -> list[Item]:
    rows = await reader.db.rows(LOOPS_POINTED_AT, reader.me.id, among)
    return [Item(Reason.LOOP, row["circle"], tuple(row["agents"]), row["at"], row["seq"]) for row in rows]


async def _attempts(reader: Reader, among: list[str]) -> list[Item]:
    items = []
    for row in await reader.db.rows(ATTEMPTS_POINTED_AT, reader.me.id, among):
        text = (
            f"Its session tried to {', and to '.join(Tried(each).in_words for each in row['tried'])}. That was refused."
        )
        about = Reason.ATTEMPT, row["circle"], (row["agent"],), row["at"], row["seq"]
        items.append(Item(*about, text=text, pointers=tuple(row["pointers"])))
    return items


async def _proposals(reader: Reader, among: list[str]) -> list[Item]:
    hosted = [id_ for id_ in reader.circles_with(Right.MANAGE, among) if not reader.seats[id_].reads_from]
    ids = await reader.db.column(CIRCLES_WITH_TENSIONS, hosted)
    ripe = [
        (circle.id, seq, tension.proposal)
        for circle in (await load_circles(reader.db, ids) if ids else ())
        for seq, tension in circle.tensions.items()
        if tension.proposal and circle.adoptable(seq, reader.now)
    ]
    readable = await load_words(reader.db, [(circle, proposal.seq) for circle, _, proposal in ripe]) if ripe else {}
    return [
        Item(ADOPTION, circle, (proposal.by,), proposal.consent_ends_at, seq, version=proposal.hash)
        for circle, seq, proposal in ripe
        if (circle, proposal.seq) in readable  # an erased one cannot be adopted
    ]


async def _faults(reader: Reader, among: list[str]) -> list[Item]:
    rows = await reader.db.rows(FAULTS_IN, reader.circles_with(Right.MODERATE, among))
    return [Item(BROKEN, row["circle"], (), row["failed_at"], row["fault_seq"], text=row["fault"]) for row in rows]


def _text(words: Json | None) -> str | None:
    return words["title"] if words and "title" in words else preview(words)


async def _leaderless(reader: Reader) -> list[Item]:
    rows = await reader.db.rows(LEADERLESS_CIRCLES, reader.me.id, None, reader.now, limits.PAGE_ITEMS)
    return [Item(LEADERLESS, row["name"], (), row["since"], 0) for row in rows]


async def _leavings(reader: Reader, among: list[str]) -> list[Item]:
    rows = await reader.db.rows(LEAVINGS_POINTED_AT, reader.me.id, among)
    return [
        Item(Reason.LEFT, row["circle"], (row["who"],), row["at"], row["seq"], text=LEFT_TEXT, pointers=(row["id"],))
        for row in rows
    ]
