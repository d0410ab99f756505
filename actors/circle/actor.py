"""A circle's actor. It takes the commands that wait, decides them, commits them together, then tells everyone.

How it works, and why:

1. The actor keeps the circle in memory, so most batches need no read. That memory is only a guess. Another host may
   run an actor for the same circle, for example after a pause in which this host lost its lease.
2. The commit therefore names the head that the batch was decided on, and PostgreSQL refuses it if the head or the
   brakes have moved. This check is the fence. Leases only save wasted work.
3. After any failure the actor compares its memory with the database, loads the circle again if that has moved, and
   decides the same commands again. This is safe even if the failed commit did go through, because each decided command
   has left a receipt.
4. Most commands are new, so the actor first decides without reading receipts. If one was not new, its receipt breaks a
   unique index, which leads to step 3. A refusal stores no key and would break no index, so a batch with a refusal is
   decided a second time, with the receipts.
5. If PostgreSQL rejects a batch for its content, each command is tried alone, so that only the faulty one fails.
6. Pointers, events and replies go out only after the commit.
"""

import logging
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Self

import anyio

from actors.rules.batch import Batch
from actors.rules.guards.quotas import rate_limited
from actors.rules.model import blanks
from actors.rules.model.allowances import DEFAULT_QUOTAS, Quotas
from actors.rules.model.brakes import Brakes
from actors.rules.model.meters import HOUR_MS, UNUSED, DraftMeters, Meter, millis
from actors.rules.model.receipts import Order, Receipt, Receipts
from actors.rules.model.state import Circle
from actors.rules.tasks.pool import ready_for
from actors.runtime.announce import announce_entries, announce_pointers, pointer_from
from actors.runtime.clock import Clock
from actors.runtime.metrics import BATCH_SIZE, ENTRIES, RETRIES
from actors.store import circles as store
from actors.store.database import Away, Contended, Database, DiskFull, Rejected
from actors.store.guardrails import load_meters
from actors.store.passkeys import load_keychains
from actors.store.statements import AWAIT_STANDBY, POINTERS_AT
from bus.access.identity import Kind
from bus.contract.references import Also, References, together
from bus.pointers import Pointer
from bus.refusals import Code, Refusal, internal
from bus.system.logs import log_bug
from bus.transport.connection import Connection
from bus.wire import Json

log = logging.getLogger(__name__)

RETRY_S = 0.25
BACKSTOP_RETRY_S = 60  # it counts by the minute


@dataclass(frozen=True, slots=True)
class Memory:
    circle: Circle
    meters: dict[str, Meter]
    commits: int
    brakes: Brakes
    tokens: set[str]  # those whose ends the brakes know
    metered_at: datetime | None = None  # no meter is dated later; unknown for meters that were just loaded

    def after(self, batch: Batch) -> Self:
        circle = batch.circle if self.circle.tasks is batch.circle.tasks else batch.circle.pruned()
        for key in batch.metered:  # in place, because a copy would cost each batch as much as the circle has members
            if batch.meters[key] is UNUSED:
                self.meters.pop(key, None)
            else:
                self.meters[key] = batch.meters[key]
        return replace(self, circle=circle, metered_at=batch.now, commits=self.commits + 1)

    def needs_tidying(self, now: datetime) -> bool:
        """The meters do after they were loaded, after the clock has stepped back, and once an hour."""
        last = self.metered_at
        return last is None or now < last or millis(now) // HOUR_MS != millis(last) // HOUR_MS

    def is_behind(self, prepared: store.Prepared) -> bool:
        """A new epoch may mean that an agent has another human, which no entry of this circle records."""
        return (self.circle.head, self.commits) != prepared.position or (self.brakes.epoch or 0) < prepared.braked

    def knows_senders(self, orders: Sequence[Order]) -> bool:
        """Whether the brakes in memory cover these senders. A browser's session can end without a new epoch."""
        senders = (order.principal for order in orders if order.principal)
        return all(
            each.token in self.tokens and not each.browser and self.brakes.reach_back_to(each) for each in senders
        )


@dataclass(slots=True)
class Outcome:
    """A decided batch: what it started from, each order's receipt, and the pointers to announce by identity."""

    basis: Memory
    batch: Batch
    receipts: dict[str, Receipt] = field(default_factory=dict)
    pointers: dict[str, list[Pointer]] = field(default_factory=dict)

    def take(self, orders: Sequence[Order], refusal: Refusal | None = None) -> Self:
        batch, now = self.batch, time.time()
        for order in orders:
            receipt = batch.refuse(order, refusal) if refusal else batch.take(order, late=order.late(now))
            self.receipts[order.id] = receipt
        return self


class CircleActor:
    def __init__(
        self, circle_id: str, db: Database, bus: Connection, clock: Clock, quotas: Quotas = DEFAULT_QUOTAS
    ) -> None:
        self._id = circle_id
        self._db = db
        self._bus = bus
        self._clock = clock
        self._quotas = quotas
        self._memory: Memory | None = None
        self._in_doubt = False  # whether the last batch failed, so that the memory must be checked before it is used

    async def handle(self, orders: Sequence[Order], refusal: Refusal | None = None) -> dict[str, Json]:
        """The reply to each order, by its id. One is missing if the database stayed away past its deadline."""
        try:
            outcome = await self._commit_in_time(orders, refusal)
        except Refusal as no_circle:
            return {order.id: {"refusal": no_circle.to_json()} for order in orders}
        except Rejected as error:
            if len(orders) > 1:  # find the one at fault
                return {id_: reply for order in orders for id_, reply in (await self.handle([order])).items()}
            if str(error) == "backstop" and not refusal:
                limit = f"{self._quotas.backstop_posts_per_hour} posts an hour by all agents"
                return await self.handle(orders, rate_limited(limit, BACKSTOP_RETRY_S))
            log.error("The database rejected %s: %s", orders[0].command.op, error)
            return {} if refusal else await self.handle(orders, internal())
        return await self._tell(outcome) if outcome else {}

    async def _commit_in_time(self, orders: Sequence[Order], refusal: Refusal | None) -> Outcome | None:
        while True:
            self._db.disk.require_space()  # what is left of it is for stops
            try:
                return await self._commit(orders, refusal)
            except DiskFull:
                raise
            except (Contended, Away) as error:
                RETRIES.labels(type(error).__name__.lower()).inc()
                if all(order.late(time.time()) for order in orders):
                    log.warning("Gave up on %d commands for circle %s: %s", len(orders), self._id, error)
                    return None
                await anyio.sleep(RETRY_S if isinstance(error, Away) else 0)

    async def _commit(self, orders: Sequence[Order], refusal: Refusal | None) -> Outcome:
        memory, doubted, self._in_doubt = self._memory, self._in_doubt, True
        if memory and not doubted and memory.knows_senders(orders) and not refusal:
            outcome = await self._decide(orders, memory, Receipts())
            if all(receipt.key for receipt in outcome.receipts.values()):
                return await self._save(outcome)
        memory, receipts = await self._prepare(orders, memory)
        return await self._save(await self._decide(orders, memory, receipts, refusal))

    async def _prepare(self, orders: Sequence[Order], memory: Memory | None) -> tuple[Memory, Receipts]:
        """If the circle moves between these reads, the fence will say so."""
        if (prepared := await store.prepare(self._db, self._id, orders)) is None:
            raise Refusal(Code.NOT_FOUND, "There is no such circle. Your status lists those that you are in.")
        if memory is None or memory.is_behind(prepared):
            [circle] = await store.load_circles(self._db, [self._id])
            memory = Memory(circle, await load_meters(self._db, self._id), prepared.position[1], prepared.brakes, set())
        brakes = replace(prepared.brakes, token_ends=memory.brakes.token_ends | prepared.brakes.token_ends)
        # The fence does not notice the end of another tenant's token, so such a token is read again each time.
        senders = (order.principal for order in orders if order.principal)
        tokens = memory.tokens | {each.token for each in senders if each.tenant in memory.circle.tenants}
        return replace(memory, brakes=brakes, tokens=tokens), prepared.receipts

    async def _decide(
        self, orders: Sequence[Order], memory: Memory, receipts: Receipts, refusal: Refusal | None = None
    ) -> Outcome:
        references = together(order.command.refers_to() for order in orders)
        callers = [order.principal.id for order in orders if order.principal]
        if Also.NEXT_TASKS in references.also:  # each caller may find that all before it in the batch took one
            ready = (
                task for id_ in set(callers) for task in ready_for(memory.circle, id_, self._clock())[: len(orders)]
            )
            references = together([references, References(tasks=[task.id for task in ready])])
        lookup, tasks = await store.look_up(self._db, self._id, references, self._clock(), callers)
        humans = [order.principal for order in orders if order.principal and order.principal.kind is Kind.HUMAN]
        lookup.keychains = await load_keychains(
            self._db, [each.id for each in humans], [each.assertion for each in humans]
        )
        loaded = (lookup, receipts, self._quotas, memory.brakes, DraftMeters({}, memory.meters))
        batch = Batch(memory.circle.knowing(tasks), self._clock(), secrets.token_bytes, *loaded)
        if memory.needs_tidying(batch.now):
            batch.tidy_meters()
        return Outcome(memory, batch, pointers=await self._recall(batch)).take(orders, refusal)

    async def _save(self, outcome: Outcome) -> Outcome:
        memory, batch = outcome.basis, outcome.batch
        for bug in batch.bugs:
            log_bug(log, "deciding a command", bug)
        if batch.receipts:
            await store.commit(self._db, batch, memory.commits)
            BATCH_SIZE.observe(len(batch.receipts))
            ENTRIES.inc(len(batch.links))
            memory = memory.after(batch)
        else:  # a commit that was given up while it waited for a standby shows its receipts, but a failover can lose it
            await self._db.value(AWAIT_STANDBY, self._id)
        # After a change of the sharing, the brakes of other tenants apply.
        self._memory, self._in_doubt = memory if batch.circle.sharing == batch.before.sharing else None, False
        for addressed in batch.pointers:
            outcome.pointers.setdefault(addressed.identity, []).append(addressed.pointer)
        return outcome

    async def _recall(self, batch: Batch) -> dict[str, list[Pointer]]:
        """For orders that were done before: fetch the words that their replies quote, and their open pointers."""
        done = [receipt for receipt in batch.known.by_command.values() if receipt.key]
        pointers: dict[str, list[Pointer]] = {}
        if done:
            quoted = ((self._id, seq) for receipt in done for seq, _ in blanks.find(receipt.reply, blanks.QUOTE))
            batch.lookup.words |= {seq: words for (_, seq), words in (await store.load_words(self._db, quoted)).items()}
            for row in await self._db.rows(POINTERS_AT, self._id, [seq for receipt in done for seq in receipt.seqs]):
                pointers.setdefault(row["identity"], []).append(pointer_from(row))
        return pointers

    async def _tell(self, outcome: Outcome) -> dict[str, Json]:
        batch, replies = outcome.batch, {id_: receipt.reply for id_, receipt in outcome.receipts.items()}
        asked_about: dict[str, list[Pointer]] = {id_: [] for id_ in blanks.find(replies, blanks.LISTENING)}
        listeners = await announce_pointers(
            self._bus, batch.circle.tenant_of, asked_about | outcome.pointers, batch.brakes
        )
        await announce_entries(self._bus, batch)
        filled: dict[str, Json] = blanks.fill(replies, batch.lookup.words, listeners)
        return filled
