"""A circle's log, and search."""

from bus import limits
from bus.contract.evidence import GetVerification
from bus.contract.posts import GetMessage, OneMessage, ReadChain
from bus.wire import Json
from dashboard.visit import Visit

SHOWN = 50


async def log(visit: Visit) -> Json:
    """`at` marks an entry. An open page sends `keep`, the oldest seq that it shows, so that none is pushed off."""
    filters, place = visit.wants("thread", "kind", "topic", "member"), visit.wants("before", "after")
    marked = visit.wants("at").get("at")
    if keep := visit.wants("keep").get("keep", "") if "before" not in place else "":
        window = {"after": max(int(keep) - 1, 0) if keep.isdecimal() else keep, "limit": limits.PAGE_ITEMS}
    else:
        window = (place or {"around": marked}) | {"limit": SHOWN}
    page = await visit.ask(ReadChain, **filters, **window)
    return {
        "log": page,
        "filters": filters,
        "marked": marked or filters.get("thread"),
        "replying_to": await _post(visit, filters["thread"]) if "thread" in filters else None,
        "members": await visit.members(),
        "verifier": await visit.ask(GetVerification),
    }


async def search(visit: Visit) -> Json:
    asked = visit.wants("query", "circle")
    if "query" not in asked:
        return {"asked": asked, "found": {"entries": [], "more": False}}
    found = await visit.ask(ReadChain, limit=SHOWN, **asked, **visit.wants("before", "cursor"))
    return {"asked": asked, "found": found}


async def _post(visit: Visit, seq: str) -> OneMessage | None:
    entry = await visit.ask(GetMessage, seq=seq)
    return None if "." in entry["kind"] else entry
