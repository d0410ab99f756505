"""Searching posts, tasks, artifacts and reservations."""

import re

from actors.queries.log import chain_kind, messages, read
from actors.queries.pages import fit
from actors.queries.reader import Reader
from actors.queries.registry import answers
from actors.store.circles import id_range
from actors.store.search_terms import HASH, SHORT_HASH, terms_of, text_of
from actors.store.statements import ENTRIES_AT, SEARCH, SEARCH_FROM_THE_END, SPECS_BETWEEN
from bus import limits
from bus.contract.posts import LogMessage, LogPage, Read, Reading
from bus.contract.results import UNTRUSTED, AnyResult
from bus.refusals import Code, Refusal
from bus.wire import Json, dumps, loads

RARE_HITS = 1_000
LAST_SEQ = 2**53
PHRASE = re.compile(r'["“„]([^"“”„]+)["”“]')
TASK_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){0,3}(-[0-9a-f]{12})?")


@answers(Read)
async def read_or_search(reader: Reader, query: Read) -> LogPage:
    return await (search if query.query else read)(reader, query)


async def search(reader: Reader, query: Read) -> LogPage:
    """Newest first. Only one circle's seqs can be paged through."""
    hits = await find(reader, query, query.limit + 1)
    entries = fit(await _entries(reader, hits[: query.limit], query.query or ""))
    page: LogPage = {"entries": entries, "more": len(entries) < len(hits), "trust": UNTRUSTED}
    if page["more"] and len(reader.readable(query.circle)) == 1:
        page["next"] = {"before": entries[-1]["seq"]}
    elif page["more"]:
        page["notice"] = "For more, name a `circle`."
    return page


async def find(reader: Reader, query: Reading[AnyResult], most: int) -> list[Json]:
    """The circle and seq of each hit. A task whose id is the query comes last, since posts about it are newer."""
    typed = query.query or ""
    if not (terms := terms_of(typed)):
        raise Refusal(Code.INVALID, "`query` has no letter or digit. Search for a word, a ticket or a file's name.")
    among = reader.readable(query.circle)
    seqs = (query.after or 0, LAST_SEQ if query.before is None else query.before)
    hashes = [word for word in typed.lower().split() if len(word) > SHORT_HASH and HASH.fullmatch(word)]
    terms = [term for term in terms if term not in hashes]  # the index has their starts, and patterns check the rest
    wanted = (among, terms, chain_kind(query.kind), *seqs, most, _phrases(typed) + hashes)
    hits = await reader.db.rows(SEARCH, *wanted, RARE_HITS)
    if hits and hits[0]["hits"] == RARE_HITS:
        hits = await reader.db.rows(SEARCH_FROM_THE_END, *wanted)
    if TASK_ID.fullmatch(id_ := typed.strip().lower()) and not query.kind:
        hits += await reader.db.rows(SPECS_BETWEEN, among, *id_range(id_), *seqs)
    return hits[:most]


def _phrases(typed: str) -> list[str]:
    """What stands between quotes, as PostgreSQL patterns for the stored JSON, in which a line break reads `\\n`."""
    phrases = [[dumps(word).decode()[1:-1] for word in each.split()] for each in PHRASE.findall(typed)]
    return [r"(\s|\\[nt])+".join(map(re.escape, words)) for words in phrases if len(words) > 1]


async def _entries(reader: Reader, hits: list[Json], typed: str) -> list[LogMessage]:
    found = {}
    for circle in {hit["circle"] for hit in hits}:
        rows = await reader.db.rows(ENTRIES_AT, circle, [hit["seq"] for hit in hits if hit["circle"] == circle])
        for row, entry in zip(rows, await messages(reader, rows), strict=True):
            mark_as_hit(entry, reader.seats[circle].name, loads(row["words"]), typed)
            found[circle, entry["seq"]] = entry
    return [found[hit["circle"], hit["seq"]] for hit in hits]


def mark_as_hit(entry: LogMessage, circle: str, words: Json, typed: str) -> None:
    """Add its circle; and an excerpt, unless its body already shows all of its text."""
    entry["circle"], body = circle, entry["body"] or ""
    if (text := text_of(words)) in body:
        return
    text = text.removeprefix(body)
    first = re.search("|".join(re.escape(word.strip('"“”„')) for word in typed.split()), text, re.IGNORECASE)
    start = max((first.start() if first else 0) - limits.EXCERPT_CHARS // 3, 0)
    end = start + limits.EXCERPT_CHARS
    entry["excerpt"] = "…"[: bool(start)] + " ".join(text[start:end].split()) + "…"[: end < len(text)]
