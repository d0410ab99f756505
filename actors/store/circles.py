"""Rows to a circle's state, and a decided batch to rows."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from pydantic import TypeAdapter

from actors.chain import kinds
from actors.chain.entry import Entry
from actors.rules.batch import Batch
from actors.rules.model.brakes import Brakes
from actors.rules.model.lookup import DirectoryNews, Lookup, Nearby, Neighbourhood, Stored, Version
from actors.rules.model.meters import UNUSED
from actors.rules.model.receipts import Key, Order, Receipt, Receipts
from actors.rules.model.state import Circle, Member, Task
from actors.store.database import Sql
from actors.store.guardrails import BRAKES_READER, meter_rows
from actors.store.search_terms import terms_of, text_of
from actors.store.statements import (
    ARTIFACT_VERSIONS,
    CIRCLE_NAMES_TAKEN,
    CIRCLES,
    COMMIT_BATCH,
    COUNT_OPEN_ASKS,
    DIRECTORY_NEWS,
    ENGAGED_MEMBERS,
    LOOK_UP,
    OPEN_POSTS,
    PREPARE_BATCH,
    READABLE_CIRCLES,
    RECENT_CLAIMS,
    RESERVATIONS_NEARBY,
    UNSEATED,
    WORDS_AT,
)
from bus import limits
from bus.contract.references import NONE, Also, References
from bus.wire import Json, dumps, loads

CIRCLE, TASK, MEMBER = TypeAdapter(Circle), TypeAdapter(Task), TypeAdapter(Member)
NEWS = TypeAdapter(DirectoryNews)


async def load_circles(db: Sql, ids: Iterable[str]) -> list[Circle]:
    return [CIRCLE.validate_python(circle) for circle in await db.column(CIRCLES, list(ids))]


class Prepared(NamedTuple):
    position: tuple[int, int]  # the circle's head, and how many commits it has had
    brakes: Brakes
    receipts: Receipts
    braked: int  # the last epoch that concerned one of its tenants


async def prepare(db: Sql, circle: str, orders: Sequence[Order]) -> Prepared | None:
    """What every batch needs first; None if there is no such circle."""
    ids, keys = [order.id for order in orders], [order.key.hash for order in orders]
    senders = [order.principal for order in orders if order.principal]
    tokens, since = list({each.token for each in senders}), min((each.epoch for each in senders), default=None)
    if (row := await db.row(PREPARE_BATCH, circle, ids, keys, tokens, since)) is None:
        return None
    brakes = BRAKES_READER.validate_python(row["brakes"])
    return Prepared((row["head"], row["commits"]), brakes, read_receipts(row["receipts"]), row["braked"])


async def look_up(
    db: Sql, circle: str, references: References, now: datetime, callers: Iterable[str] = ()
) -> tuple[Lookup, list[Task]]:
    if references == NONE:
        return Lookup(), []
    ranges = [id_range(ref) for ref in references.tasks if ref]
    lows, highs = [low for low, _ in ranges], [high for _, high in ranges]
    [row] = await db.rows(
        LOOK_UP,
        circle,
        list(references.seqs),
        lows,
        highs,
        list(references.identities),
        Also.OPEN_SPECS in references.also,
        Also.TASK_CONTENTS in references.also,
        Also.STANDING_WORDS in references.also,
    )
    lookup = Lookup(
        entries={entry["seq"]: Entry.from_json(entry) for entry in row["entries"] or ()},
        words={int(seq): loads(words) for seq, words in (row["words"] or {}).items()},
        identities={identity["name"]: MEMBER.validate_python(identity) for identity in row["identities"] or ()},
        stored={seq: Stored(task, quarantined) for seq, task, quarantined in row["stored"] or ()},
    )
    await _look_further(db, circle, references, lookup)
    if Also.NEARBY_RESERVATIONS in references.also:
        lookup.neighbourhood = await _load_neighbourhood(db, circle, now, callers)
    return lookup, [TASK.validate_python(task) for task in row["tasks"] or ()]


async def _look_further(db: Sql, circle: str, references: References, lookup: Lookup) -> None:
    """What few commands need, each with a statement of its own."""
    if references.artifacts:
        rows = await db.rows(ARTIFACT_VERSIONS, circle, *map(list, zip(*references.artifacts, strict=True)))
        lookup.versions = {row["seq"]: Version(**row) for row in rows}
    if references.swept:
        lookup.open_posts = set(await db.column(OPEN_POSTS, circle, list(references.swept)))
    if Also.ENGAGED_MEMBERS in references.also:
        lookup.engaged = set(await db.column(ENGAGED_MEMBERS, circle))
    if Also.UNSEATED in references.also:
        rows = await db.rows(UNSEATED, circle, [each.id for each in lookup.identities.values()])
        lookup.unseated = {(row["who"], row["role"]) for row in rows}
    if names := list(filter(None, references.circle_names)):
        lookup.circle_names = set(await db.column(CIRCLE_NAMES_TAKEN, circle, names))
    if Also.OPEN_ASKS in references.also:
        lookup.open_asks = await db.value(COUNT_OPEN_ASKS, circle)
    if Also.DIRECTORY_NEWS in references.also:
        lookup.news = NEWS.validate_python(await db.value(DIRECTORY_NEWS, circle))
    if Also.RECENT_CLAIMS in references.also:
        for row in await db.rows(RECENT_CLAIMS, circle, limits.COMPARED_CLAIMS):
            entry = Entry.from_json(row["entry"])
            lookup.entries[entry.seq], lookup.words[entry.seq] = entry, loads(row["words"])


async def _load_neighbourhood(db: Sql, circle: str, now: datetime, callers: Iterable[str]) -> Neighbourhood:
    nearby = [Nearby(**row) for row in await db.rows(RESERVATIONS_NEARBY, circle, now, limits.NEARBY_RESERVATIONS + 1)]
    seats = await db.rows(READABLE_CIRCLES, list(callers), list({each.circle for each in nearby})) if nearby else []
    names = {(seat["identity"], seat["circle"]): seat["name"] for seat in seats}
    return Neighbourhood(now, nearby, names, complete=len(nearby) <= limits.NEARBY_RESERVATIONS)


async def load_words(db: Sql, places: Iterable[tuple[str, int]]) -> dict[tuple[str, int], Json]:
    """Content by circle and seq. What is not there is left out."""
    wanted = set(places)
    rows = await db.rows(WORDS_AT, [circle for circle, _ in wanted], [seq for _, seq in wanted]) if wanted else []
    return {(row["circle"], row["seq"]): loads(row["words"]) for row in rows}


def id_range(prefix: str) -> tuple[str, str]:
    digits = prefix.replace("-", "")
    return str(UUID(digits.ljust(32, "0"))), str(UUID(digits.ljust(32, "f")))


def read_receipts(rows: list[Json] | None) -> Receipts:
    receipts = Receipts()
    for row in rows or ():
        key = Key(_hex(row["key"]), row["digest"] and _hex(row["digest"])) if row["key"] else None
        expires_at = datetime.fromisoformat(row["expires_at"])
        receipts.add(Receipt(row["command"], loads(row["reply"]), expires_at, key, tuple(row["seqs"])))
    return receipts


def _hex(uuid: str) -> str:
    """A key's hash and digest have 128 bits each, so their columns have the type uuid."""
    return uuid.replace("-", "")


def receipt_row(receipt: Receipt) -> Json:
    key = {"key": receipt.key.hash, "digest": receipt.key.digest} if receipt.key else {}
    reply = dumps(receipt.reply).decode()
    return {"command": receipt.command, "reply": reply, "seqs": receipt.seqs, "expires_at": receipt.expires_at, **key}


async def commit(db: Sql, batch: Batch, commits: int = 0) -> None:
    """Write the batch whole. Raises `Contended` if the circle, the brakes or nearby reservations have changed."""
    circle = batch.circle
    rows = {
        "circle": circle.id,
        "expected_head": batch.before.head,
        "commits": commits,
        "epoch": batch.brakes.epoch,
        "tenants": [*batch.before.tenants, *circle.tenants],
        "backstop": batch.quotas.backstop_posts_per_hour,
        "meters": meter_rows({key: batch.meters[key] for key in batch.metered if batch.meters[key] is not UNUSED}),
        "meters_spent": [key for key in batch.metered if batch.meters[key] is UNUSED],
        "head": circle.head,
        "head_hash": circle.head_hash,
        "name": circle.name,
        "archived": circle.archived,
        "policy": circle.policy,
        "found": circle.found,
        "closed": circle.closed,
        "partner": circle.sharing and circle.sharing.tenant,
        "at": batch.now,
        "inbox_size": limits.INBOX_POINTERS,
        "receipts": [receipt_row(receipt) for receipt in batch.receipts],
        "pointers": [{"identity": addressed.identity, **addressed.pointer} for addressed in batch.pointers],
        "voids": batch.voids,
        "nonces": batch.nonces,
        **_chain_rows(batch),
    }
    await db.value(COMMIT_BATCH, {name: part for name, part in rows.items() if part != []} | _state_rows(batch))


def _chain_rows(batch: Batch) -> Json:
    rows: Json = defaultdict(list)
    for link in batch.links:
        entry, content, fact = link.entry, link.content, link.entry.fact
        rows["entries"].append({"seq": entry.seq, "entry": link.canonical.decode(), "hash": link.hash})
        held = getattr(fact, "quarantined", None)
        if content:
            row = {"seq": entry.seq, "salt": content.salt.hex(), "words": content.canonical.decode()}
            row["terms"] = "\n".join(terms_of(text_of(content.words)))
            rows["contents"].append(row | {"quarantined_at": entry.at} if held else row)
        if content and isinstance(fact, kinds.ArtifactPut):
            row = {"seq": entry.seq, "id": fact.artifact, "version": fact.version, "type": fact.type}
            rows["artifacts"].append(row | {"author": entry.actor, "name": content.words["name"], "shown": not held})
        if isinstance(fact, kinds.ContentErased):
            rows["erased"] += fact.seqs
            rows["asks_closed"] += fact.seqs
        elif isinstance(fact, kinds.ContentReleased):
            rows["released"].append(fact.seq)
            _add_ask_rows(rows, batch.lookup.entries[fact.seq], entry.at)
        elif not held:
            _add_ask_rows(rows, entry, entry.at)
    return rows


def _add_ask_rows(rows: Json, entry: Entry, at: datetime) -> None:
    match entry.fact:
        case kinds.Asked():
            rows["asks_opened"].append({"seq": entry.seq, "author": entry.actor, "at": at})
        case kinds.Answered(reply_to=int(ask)) | kinds.TaskProposed(from_ask=int(ask)):
            rows["asks_closed"].append(ask)
        case kinds.MemberRemoved(asks=list(asks)):
            rows["asks_closed"] += asks


def _state_rows(batch: Batch) -> Json:
    """Only what changed: state is immutable, so what is untouched is the same object."""
    before, after = batch.before, batch.circle
    rows: Json = {}
    if after.custom_roles is not before.custom_roles:
        rows["roles"] = list(after.custom_roles.values())
    if after.members is not before.members:
        rows["members"] = [
            _member_row(id_, after.members.get(id_))
            for id_ in before.members | after.members
            if before.members.get(id_) is not after.members.get(id_)
        ]
    if after.tasks is not before.tasks:
        rows["tasks"] = [task for id_, task in after.tasks.items() if before.tasks.get(id_) is not task]
    if after.tensions is not before.tensions:
        rows["tensions"] = {str(seq): each for seq, each in after.tensions.items()}
    if after.checkers is not before.checkers:
        rows["checkers"] = after.checkers
    if after.reservations is not before.reservations:
        changed = {
            seq
            for seq in before.reservations | after.reservations
            if before.reservations.get(seq) is not after.reservations.get(seq)
        }
        rows["reservations_gone"] = changed
        rows["reservations"] = [each for seq, each in after.reservations.items() if seq in changed]
        if (nearby := batch.lookup.neighbourhood) and nearby.complete:  # or else nothing was taken or renewed
            seen = [{"circle": each.circle, "seq": each.seq} for each in nearby.reservations]
            rows["reservations_nearby"] = {"at": nearby.at, "seen": seen}
    return rows


def _member_row(identity: str, member: Member | None) -> Json:
    if member is None:
        return {"identity": identity, "roles": ()}
    return {"identity": identity, "name": member.name.partition("@")[0], "roles": member.roles}
