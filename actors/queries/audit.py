"""Reading the audit list, and the decisions in a range of dates. Both are for admins."""

from datetime import datetime

from actors.chain.kinds import KINDS
from actors.directory.issuing import require_admin
from actors.queries.history import TOPICS, told
from actors.queries.pages import HUMAN_PAGE_BYTES, fit, rows_as
from actors.queries.reader import Reader
from actors.queries.registry import answers
from actors.queries.sentences import audit_in_words, subject_of
from actors.store.statements import AUDIT_PAGE, DECISIONS_BETWEEN, IDENTITY
from bus import limits
from bus.access.addressing import NO_CIRCLE
from bus.access.identity import Right
from bus.contract.evidence import ReadDecisions, UnsignedDecisions
from bus.contract.guardrails import AuditLine, AuditList, ListAudit
from bus.contract.posts import ChainLine, Topic
from bus.refusals import Code, Refusal
from bus.wire import Json, stamp

DECISIONS = [kind for kind, fact in KINDS.items() if issubclass(fact, TOPICS[Topic.DECISIONS])]
ROWS = "rows"  # a place that starts so is in the audit list, which follows the decisions


@answers(ListAudit, seated=False)
async def list_audit(reader: Reader, query: ListAudit) -> AuditList:
    await require_admin(reader.db, reader.me)
    lines, last = await _audit_page(reader, query.limit, int(query.cursor) if query.cursor else None, query.identity)
    return {"audit": lines, "next": str(last) if last else None}


@answers(ReadDecisions)
async def read_decisions(reader: Reader, query: ReadDecisions) -> UnsignedDecisions:
    await require_admin(reader.db, reader.me)
    [me] = await reader.db.rows(IDENTITY, reader.me.id)
    place = query.place.split("_") if query.place else [stamp(query.since), NO_CIRCLE, "0"]
    if place[0] != ROWS:
        lines, next_place = await _decisions(reader, place, query.until)
        return {"tenant": me["tenant"], "lines": lines, "next": next_place or ROWS}
    before = int(place[1]) if place[1:] else None
    rows, last = await _audit_page(reader, limits.PAGE_ITEMS, before, between=(query.since, query.until))
    return {
        "tenant": me["tenant"],
        "lines": [{"audit": row} for row in rows],
        "next": f"{ROWS}_{last}" if last else None,
    }


async def _decisions(reader: Reader, after: list[str], until: datetime) -> tuple[list[Json], str | None]:
    """In a circle that the admin may not read, a decision has its names and ids, but no title or note."""
    readable, place = reader.circles_with(Right.READ), (after[0], after[1], int(after[2]))
    rows = await reader.db.rows(
        DECISIONS_BETWEEN, reader.me.tenant, readable, DECISIONS, *place, stamp(until), limits.PAGE_ITEMS
    )
    closed = {row["circle"]: row["name"] for row in rows if row["circle"] not in readable}
    outside = await reader.looking_into(closed)
    lines = {}
    for circle in {row["circle"] for row in rows}:
        for line in await told(outside, circle, [row["seq"] for row in rows if row["circle"] == circle]):
            lines[circle, line["seq"]] = line
    shown = fit([_decision(row, lines[row["circle"], row["seq"]]) for row in rows], HUMAN_PAGE_BYTES)
    if len(shown) == len(rows) < limits.PAGE_ITEMS:
        return shown, None
    return shown, "{at}_{circle}_{seq}".format_map(rows[len(shown) - 1])


def _decision(row: Json, line: ChainLine) -> Json:
    if row["broken"] or line["fault"]:
        raise Refusal(Code.BLOCKED, f"The log of {row['name']} does not verify, so its decisions are not signed.")
    entry = {name: line.get(name) for name in ("seq", "at", "kind", "who", "says", "task", "hash")}
    ids = {"circle": row["name"], "circle_id": row["circle"], "actor": row["actor"], "note": line["quote"]}
    return {"decision": entry | ids | ({"token_issued_by": row["issuer"]} if row["issuer"] else {})}


async def _audit_page(
    reader: Reader,
    most: int,
    before: int | None,
    identity: str | None = None,
    between: tuple[datetime | None, datetime | None] = (None, None),
) -> tuple[list[AuditLine], int | None]:
    """Newest first, and the id of the last row if there are more."""
    [me] = await reader.db.rows(IDENTITY, reader.me.id)
    rows = await reader.db.rows(AUDIT_PAGE, reader.me.tenant, me["owner"], identity, before, most + 1, *between)
    ids = [row.pop("id") for row in rows]
    shown = fit(await _in_words(reader, rows[:most]))
    return shown, ids[len(shown) - 1] if len(shown) < len(rows) else None


async def _in_words(reader: Reader, rows: list[Json]) -> list[AuditLine]:
    """A row that points at an entry has that entry's sentence, for an admin who may read its circle."""
    places, said = [(row.pop("target_id"), row["seq"]) for row in rows], {}
    reader = await reader.also_in(circles := {circle for circle, seq in places if seq})
    for circle in circles.intersection(reader.circles_with(Right.READ)):
        for line in await told(reader, circle, [seq for id_, seq in places if seq and id_ == circle]):
            said[circle, line["seq"]] = f"{line['says']}, in {reader.seats[circle].name}"
    lines = [
        {name: value for name, value in row.items() if name != "label"}
        | {"at": stamp(row["at"]), "who": subject_of(row["identity"]), "says": said.get(place) or audit_in_words(row)}
        for row, place in zip(rows, places, strict=True)
    ]
    return rows_as(AuditLine, lines)
