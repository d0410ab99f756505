"""Reading a circle's log: as messages, and as the lines of an export."""

from collections.abc import Sequence
from typing import cast

from actors.chain.export import entry_line, withheld_line
from actors.chain.kinds import KINDS
from actors.queries.pages import fit, part_of, rows_as
from actors.queries.reader import Names, Reader
from actors.queries.registry import answers
from actors.rules.model.seats import Seat
from actors.store.statements import (
    ENTRIES_AT,
    ERASED_AFTER,
    EXPORT_PAGE,
    POSTS_BY_OTHERS,
    SEQS_OF_KINDS,
    SEQS_OF_THREAD,
)
from bus import limits
from bus.access.identity import Kind, Right
from bus.contract.posts import (
    ExportedLines,
    ExportPage,
    GetMessage,
    LogMessage,
    LogPage,
    LogPaging,
    OneMessage,
    Read,
    Reading,
)
from bus.contract.results import UNTRUSTED, AnyResult
from bus.contract.rooms import News, NewsList, RoomNews
from bus.contract.sharing import BEFORE_SHARING
from bus.refusals import Code, Refusal, nearest
from bus.wire import Json, dumps, loads

POST = "post."
CHAIN_KINDS = {kind.removeprefix(POST): kind for kind in KINDS}
DETAILS = ("reply_to", "task", "op", "code", "codes", "seqs", "version", "tension", "commit", "status")


async def read(reader: Reader, query: Read) -> LogPage:
    seat = reader.seat(query.circle)
    backwards = reads_backwards(query)
    seqs = await select(reader, seat, query, backwards)
    found = await messages(reader, await reader.db.rows(ENTRIES_AT, seat.id, seqs[: query.limit]))
    entries = fit([_cut(reader, entry) for entry in found])
    paging = paging_of(entries, len(seqs), backwards)
    page = cast(LogPage, {"entries": entries[::-1] if backwards else entries, **paging, "head": seat.head})
    return page | {"circle": seat.name} if reader.usual else page


def reads_backwards(query: Reading[AnyResult]) -> bool:
    return query.after is None and (query.thread is None or query.before is not None)


def paging_of(entries: Sequence[LogMessage], found: int, backwards: bool) -> LogPaging:
    """`entries` are in the direction of reading."""
    paging: LogPaging = {"more": len(entries) < found, "trust": UNTRUSTED}
    if paging["more"] and entries:
        paging["next"] = {"before": entries[-1]["seq"]} if backwards else {"after": entries[-1]["seq"]}
    return paging


@answers(GetMessage)
async def get_message(reader: Reader, query: GetMessage) -> OneMessage:
    seat = reader.seat(query.circle)
    if not (found := await messages(reader, await reader.db.rows(ENTRIES_AT, seat.id, [query.seq]))):
        raise _no_such_seq(seat)
    result: OneMessage = {**_cut(reader, found[0], query.offset), "trust": UNTRUSTED}
    return result | {"circle": seat.name} if reader.usual else result


def _cut(reader: Reader, entry: LogMessage, offset: int = 0) -> LogMessage:
    """Evidence in some scripts is larger than a coding client takes in one result, so an agent gets it in parts."""
    if not (body := entry["body"]):
        return entry
    part, rest = part_of(body, offset) if reader.me.kind is Kind.AGENT else (body[offset:], None)
    return {**entry, "body": part} if rest is None else {**entry, "body": part, "rest": rest}


@answers(News)
async def news(reader: Reader, query: News) -> NewsList:
    rooms = [reader.seats[id_] for id_ in reader.circles_with(Right.READ) if reader.seats[id_].found][
        : limits.PAGE_ITEMS
    ]
    after = [query.after.get(room.id, room.head) for room in rooms]
    rows = await reader.db.rows(POSTS_BY_OTHERS, reader.me.id, [room.id for room in rooms], after)
    counted = {row.pop("circle"): row for row in rows}
    lines = [{"id": room.id, "name": room.name, "head": room.head} | counted[room.id] for room in rooms]
    return {"rooms": rows_as(RoomNews, lines)}


@answers(ExportPage)
async def export_page(reader: Reader, query: ExportPage) -> ExportedLines:
    seat = reader.seat(query.circle)
    up_to = seat.head if query.up_to is None else query.up_to
    if 0 < up_to < seat.reads_from:  # without the entry of the sharing, nothing would explain what is withheld
        raise Refusal(Code.CONFLICT, f"Your share begins at seq {seat.reads_from}. Export the log at least that far.")
    # Quoting the lines for the reply can double them.
    rows = await reader.db.rows(EXPORT_PAGE, seat.id, query.after, up_to, limits.EXPORT_ROWS, limits.PAGE_BYTES // 2)
    if rows and up_to < seat.head and await reader.db.value(ERASED_AFTER, seat.id, up_to, query.after, rows[-1]["seq"]):
        raise Refusal(Code.CONFLICT, "Content was erased while the log was being read. Run this again.")
    return {
        "circle": seat.id,
        "size": seat.head,
        "head": seat.head_hash,
        "lines": [_exported(row) for row in rows],
        "last": rows[-1]["seq"] if rows else None,
    }


def _exported(row: Json) -> str:
    if row["before_sharing"]:
        return withheld_line(row["entry"], row["hash"])
    return entry_line(row["entry"], row["hash"], row["salt"], row["words"])


def why_withheld(row: Json) -> str:
    """For a row of `shown_contents` that has no words."""
    return BEFORE_SHARING if row["before_sharing"] else "quarantined" if row["quarantined"] else "erased"


async def messages(reader: Reader, rows: list[Json]) -> list[LogMessage]:
    """Rows of an entry and its words, as readers see them: with names for ids, and one text as the body."""
    entries = [loads(row["entry"]) for row in rows]
    names = await reader.names(id_ for entry in entries for id_ in (entry["actor"], *_addressees(entry["data"])))
    return [message(entry, row, names) for entry, row in zip(entries, rows, strict=True)]


def message(entry: Json, row: Json, names: Names) -> LogMessage:
    data = entry["data"]
    details = {name: data[name] for name in DETAILS if name in data}
    if entry["kind"] == "circle.set":
        details["settings"] = data
    if entry["content"] and row["words"] is None:
        details["withheld"] = why_withheld(row)
    if to := [names.of(id_, entry["circle"]) for id_ in _addressees(data)]:
        details["to"] = to
    kind = entry["kind"].removeprefix(POST)
    if "options" in (words := loads(row["words"] or "{}")):
        details["options"] = words["options"]
    author, body = names.of(entry["actor"], entry["circle"]), _body(words)
    line = {"seq": entry["seq"], "at": entry["at"], "kind": kind, "author": author, **details, "body": body}
    return cast(LogMessage, line)


def _addressees(data: Json) -> list[str]:
    return [
        *data.get("to", ()),
        *data.get("agents", ()),
        *(data[name] for name in ("assignee", "identity", "delegate", "reviewer") if name in data),
    ]


def _body(words: Json) -> str | None:
    if "evidence" in words:
        return "\n".join(f"{number}. {text}" for number, text in enumerate(words["evidence"], 1))
    if "policy" in words:
        return dumps({name: value for name, value in words.items() if value}).decode()
    if "paths" in words:
        return "\n".join(words["paths"])
    return next(
        (words[field] for field in ("body", "title", "note", "name", "partner", "remark") if field in words), None
    )


async def select(reader: Reader, seat: Seat, query: Reading[AnyResult], backwards: bool) -> list[int]:
    """The seqs of the page, in the direction of reading, and one more if there is one."""
    after, before = query.after or 0, seat.head + 1 if query.before is None else min(query.before, seat.head + 1)
    kind, bounds = chain_kind(query.kind), (after, before, query.limit + 1, backwards)
    if query.thread is not None:
        if not 1 <= query.thread <= seat.head:
            raise _no_such_seq(seat)
        return await reader.db.column(SEQS_OF_THREAD, seat.id, kind, *bounds, query.thread)
    if kind:
        return await reader.db.column(SEQS_OF_KINDS, seat.id, [kind], *bounds, None)
    return list(range(after + 1, before)[:: -1 if backwards else 1][: query.limit + 1])


def chain_kind(kind: str | None) -> str | None:
    if kind and kind not in CHAIN_KINDS:
        raise Refusal(Code.INVALID, f"There is no such kind. {nearest(kind, CHAIN_KINDS)}")
    return CHAIN_KINDS.get(kind or "")


def _no_such_seq(seat: Seat) -> Refusal:
    return Refusal(Code.NOT_FOUND, f"There is no such seq. This circle's log goes from 1 to {seat.head}.")
