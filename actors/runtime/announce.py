"""Telling the bus what was committed. All of it is a hint: the database has the truth."""

from collections.abc import Callable, Iterable, Mapping

from actors.chain import kinds
from actors.rules.batch import Batch
from actors.rules.model.brakes import Brakes
from actors.rules.model.state import Circle
from bus.access.changes import AccessChange
from bus.pointers import Notice, Pointer, Reason
from bus.transport import subjects
from bus.transport.connection import Connection
from bus.wire import Json, dumps

REREAD = dumps(Notice(pointers=[], reread=True))
EVENTS_AT_ONCE = 32  # an entry that names 500 members has 20 KB, and a message may have 1 MB
FOR_CHECKERS = (kinds.TaskSubmitted, kinds.TaskDone, kinds.TaskReturned, kinds.TaskCancelled)


def pointer_from(row: Json) -> Pointer:
    return Pointer(id=row["id"], circle=row["circle"], seq=row["seq"], reason=Reason(row["reason"]), task=row["task"])


async def announce_entries(bus: Connection, batch: Batch) -> None:
    if changed := _with_other_access(batch.before, batch.circle):
        await announce_access(bus, changed, batch.circle.id)
    subject = subjects.events(batch.circle.tenant, batch.circle.id)
    for first in range(0, len(batch.links), EVENTS_AT_ONCE):
        entries = b",".join(link.canonical for link in batch.links[first : first + EVENTS_AT_ONCE])
        await bus.publish(subject, b"[%b]" % entries)
    if any(_may_move_work(link.entry.fact) for link in batch.links):
        await _announce_work(bus, batch.circle, batch.before)
    if batch.circle.checkers and any(isinstance(link.entry.fact, FOR_CHECKERS) for link in batch.links):
        await bus.publish(subjects.checkers(batch.circle.tenant, batch.circle.id))


def _may_move_work(fact: kinds.Fact) -> bool:
    """An answer does, because an agent that has an open ask is not free."""
    return isinstance(fact, kinds.Answered) or not fact.kind.startswith(("post.", "paths.", "artifact.", "action."))


async def _announce_work(bus: Connection, circle: Circle, before: Circle) -> None:
    has_pool = any(task.pooled for each in (circle, before) for task in each.open_tasks())
    for tenant in circle.tenants:
        await announce_change(bus, tenant, subjects.Changed.POOL if has_pool else subjects.Changed.AGENTS)


def _with_other_access(before: Circle, after: Circle) -> set[str]:
    """The members whose place in the circle has changed. A new name concerns them all, and its checkers."""
    if after.name != before.name:
        return {*before.members, *after.members, *after.checkers}
    if after.members is before.members:
        return set()
    return {id_ for id_ in before.members | after.members if before.members.get(id_) is not after.members.get(id_)}


def inbox_notices(
    tenant_of: Callable[[str], str], pointers: Mapping[str, list[Pointer]], brakes: Brakes
) -> dict[str, bytes]:
    """One notice for each identity, by subject.

    One that a switch may cover is told to read its inbox instead, where each of its tokens is checked.
    """
    notices = {}
    for identity, theirs in pointers.items():
        withheld = theirs and brakes.touch(identity, (pointer["circle"] for pointer in theirs))
        notices[subjects.inbox(tenant_of(identity), identity)] = REREAD if withheld else dumps(Notice(pointers=theirs))
    return notices


async def announce_pointers(
    bus: Connection, tenant_of: Callable[[str], str], pointers: Mapping[str, list[Pointer]], brakes: Brakes
) -> set[str]:
    """Send each identity its pointers, and return the identities for which someone listens."""
    return {subject.rpartition(".")[2] for subject in await bus.deliver(inbox_notices(tenant_of, pointers, brakes))}


async def ask_to_reread(bus: Connection, tenant: str, identity: str) -> None:
    await bus.publish(subjects.inbox(tenant, identity), REREAD)


async def announce_change(bus: Connection, tenant: str, what: subjects.Changed = subjects.Changed.OTHER) -> None:
    """For a tenant's live pages, and the jobs that watch it."""
    await bus.publish(subjects.changes(tenant), what.encode())


async def announce_access(bus: Connection, whose: Iterable[str], circle: str | None = None) -> None:
    """The doors forget these identities or tenants. Their pages look again, and so do those that show the circle."""
    await bus.publish(subjects.ACCESS_CHANGED, AccessChange.of(whose, circle).encode())


async def announce_ended_token(bus: Connection, tenant: str, identity: str) -> None:
    """The doors forget it, and a waker that still uses it finds out."""
    await announce_access(bus, [identity])
    await ask_to_reread(bus, tenant, identity)
