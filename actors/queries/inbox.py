"""Reading an inbox. Wakers, the inbox tool and the status all count these same rows."""

from actors.queries.pages import fit
from actors.queries.reader import Reader
from actors.queries.registry import answers
from actors.runtime.announce import pointer_from
from actors.store.statements import INBOX_COUNTS, INBOX_PAGE
from bus import limits
from bus.contract.inbox import Inbox, InboxPage, OpenPointers
from bus.pointers import DROPPED, Notice


@answers(Inbox)
async def inbox(reader: Reader, query: Inbox) -> InboxPage:
    if (stopped := reader.stopped) and len(stopped) == len(reader.seats):  # "stopped" must not look like "nothing new"
        reader.brakes.require_running(reader.me, stopped[0])
    rows = await reader.db.rows(INBOX_PAGE, reader.me.id, int(query.cursor or 0), query.limit + 1, stopped)
    shown = fit([pointer_from(row) for row in rows[: query.limit]])
    [counts] = await reader.db.rows(INBOX_COUNTS, reader.me.id, stopped)
    cursor = str(rows[len(shown) - 1]["position"]) if len(shown) < len(rows) else None
    notice = f"Your inbox was full, and lost its oldest pointers. Read the log, then dismiss the id `{DROPPED}`."
    result = InboxPage(pointers=shown, total=counts["total"], dropped=counts["dropped"], next=cursor)
    if shown and len(reader.seats) > 1:
        ids = [id_ for pointer in shown if (id_ := pointer["circle"]) in reader.seats]
        result["circles"] = {id_: reader.seats[id_].name for id_ in list(dict.fromkeys(ids))[: limits.NAMED_IN_INBOX]}
    return result | {"notice": notice} if counts["dropped"] else result


@answers(OpenPointers)
async def open_pointers(reader: Reader, _: OpenPointers) -> Notice:
    if reader.brakes.stop(reader.me):
        return {"pointers": [], "dropped": 0}
    rows = await reader.db.rows(INBOX_PAGE, reader.me.id, 0, limits.INBOX_POINTERS, reader.stopped)
    [counts] = await reader.db.rows(INBOX_COUNTS, reader.me.id, reader.stopped)
    return {"pointers": [pointer_from(row) for row in rows], "dropped": counts["dropped"]}
