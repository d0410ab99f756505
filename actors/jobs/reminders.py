"""Announcing open pointers again, since a host can die between a commit and its notice.

Each round walks the inboxes by position and saves how far it has come. So neither an outage nor a backlog makes it skip
a pointer. A position can commit after a higher one; the later round comes when every such commit is over.
"""

from collections import defaultdict
from datetime import datetime, timedelta

from actors.runtime.announce import inbox_notices, pointer_from
from actors.store.database import Database
from actors.store.guardrails import load_brakes
from actors.store.statements import POINTERS_TO_REMIND_OF, REMINDER_ROUNDS, SAVE_REMINDER_ROUND
from bus import limits
from bus.pointers import Pointer
from bus.transport.connection import Connection
from bus.wire import Json


async def remind(db: Database, bus: Connection, now: datetime) -> None:
    for round_ in await db.rows(REMINDER_ROUNDS):
        age, position = timedelta(seconds=round_["after_s"]), round_["position"]
        rows = await db.rows(POINTERS_TO_REMIND_OF, position, now - age, now + age, limits.REMINDED_POINTERS)
        if rows and await _announce(db, bus, rows):
            await db.value(SAVE_REMINDER_ROUND, round_["after_s"], position, rows[-1]["position"])


async def _announce(db: Database, bus: Connection, rows: list[Json]) -> bool:
    """Whether the bus took all the notices."""
    by_tenant: dict[str, dict[str, list[Pointer]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        by_tenant[row["tenant"]][row["identity"]].append(pointer_from(row))
    notices: dict[str, bytes] = {}
    for tenant, pointers in by_tenant.items():
        notices |= inbox_notices(dict.fromkeys(pointers, tenant).__getitem__, pointers, await load_brakes(db, tenant))
    with bus.reply_subject(lambda _: None) as probe:  # it has a listener, so only a failure leaves it unheard
        return probe in await bus.deliver(notices | {probe: b""})
