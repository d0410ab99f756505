"""The queue, a page at a time. The pages that one host gives from one reading all show the same moment."""

import secrets

from actors.queries.items import Item
from actors.queries.pages import HUMAN_PAGE_BYTES, page
from actors.queries.reader import Reader
from actors.queries.readings import QueueReading, ReadingKey
from actors.queries.registry import answers
from actors.queries.waiting import lines_of, read_queue
from actors.store.seats import load_seats
from actors.store.statements import CIRCLES_TO_LOOK_IN
from bus import limits
from bus.contract.inbox import HumanQueue, Waiting
from bus.contract.results import UNTRUSTED
from bus.pointers import Reason
from bus.waiting import UNSEATED
from bus.wire import stamp

OFFSETS = 10**7  # a cursor has 15 digits: the reading's number, and then the offset
NUMBERS = 10**8


@answers(Waiting, seated=False)
async def waiting(reader: Reader, query: Waiting) -> HumanQueue:
    number, offset = divmod(int(query.cursor or 0), OFFSETS)
    number, end = number or 1 + secrets.randbelow(NUMBERS - 1), offset + query.limit
    key = ReadingKey(number, reader.me.token, query.circle, query.triage, query.group, query.mine)
    reader, reading = await _as_kept(reader, key, offset, end) or await _afresh(reader, query, key, offset)
    lines = await lines_of(reader, reading.items[offset:end])
    shown, paged = page(lines, offset, reading.total, HUMAN_PAGE_BYTES)
    if paged["next"]:
        paged["next"] = str(number * OFFSETS + int(paged["next"]))
    else:
        reader.readings.drop(key)
    return {"waiting": shown, **paged, "groups": reading.groups, "now": stamp(reader.now), "trust": UNTRUSTED}


async def _afresh(reader: Reader, query: Waiting, key: ReadingKey, offset: int) -> tuple[Reader, QueueReading]:
    if query.circle:
        reader = await reader.with_seats(await load_seats(reader.db, reader.me.id, query.circle))
    else:
        reader = await reader.also_in(await reader.db.column(CIRCLES_TO_LOOK_IN, reader.me.id, limits.FEW_CIRCLES))
    reading = await read_queue(reader, query, offset + query.limit * limits.PAGES_PER_LIST)
    reader.readings.keep(key, reading)
    return reader, reading


async def _as_kept(reader: Reader, key: ReadingKey, offset: int, end: int) -> tuple[Reader, QueueReading] | None:
    """Rights and words are read anew for each page."""
    reading = reader.readings.find(key, reader.now)
    if not reading or len(reading.items) < min(end, reading.total):
        return None
    items = [item for item in reading.items[offset:end] if item.what not in UNSEATED]
    reader = await reader.also_in(item.circle for item in items)
    return (reader, reading) if all(_may_still_see(reader, reading, item) for item in items) else None


def _may_still_see(reader: Reader, reading: QueueReading, item: Item) -> bool:
    """An item in quarantine holds its words, which any later entry may have erased."""
    seat, before = reader.seats.get(item.circle), reading.seats[item.circle]
    if not seat or (seat.roles, seat.reads_from) != (before.roles, before.reads_from):
        return False
    return item.what != Reason.QUARANTINE or seat.head == before.head
