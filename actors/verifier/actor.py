"""The verifier's actor: it runs the checks, on a schedule and on request, and records what they find.

Each host checks the circles of its partitions. The verifier has its own connections, because a snapshot that waited for
the commits' pool would hold back the vacuum, and PostgreSQL ends one that is idle for 2 s.
"""

import asyncio
import logging
from dataclasses import dataclass, field

import anyio
from anyio.abc import TaskGroup

from actors.chain.verify import Broken
from actors.runtime.announce import announce_access, announce_change
from actors.runtime.clock import Clock
from actors.runtime.metrics import BROKEN
from actors.runtime.partitions import Partitions
from actors.store.database import Database, DiskFull, StoreError
from actors.store.statements import CIRCLES_TO_VERIFY, COUNT_FAULTS, VERIFICATION, VERIFICATION_FAILED, VERIFIED
from actors.verifier.check import check
from actors.verifier.keyring import Keyring
from bus import limits
from bus.refusals import Code, Refusal, disk_full, internal, unavailable
from bus.signing.checkpoints import Checkpoint
from bus.system.files import is_disk_full
from bus.system.logs import log_bug
from bus.transport.connection import Connection
from bus.transport.subjects import partition_of
from bus.wire import Json

log = logging.getLogger(__name__)

LOOK_S = 30.0
CONCURRENT_CHECKS = 2  # each of full and partial ones
CONNECTIONS = 2 * CONCURRENT_CHECKS + 1  # a snapshot for each check, and one on which they all write


@dataclass(frozen=True, slots=True)
class Signed:
    checkpoint: Checkpoint
    head: str


@dataclass(slots=True)
class _Run:
    done: asyncio.Event = field(default_factory=asyncio.Event)
    outcome: Signed | Refusal = field(default_factory=internal)


class Verifier:
    def __init__(
        self, db: Database, bus: Connection, clock: Clock, partitions: Partitions, keyring: Keyring, tasks: TaskGroup
    ) -> None:
        self.keyring = keyring
        self._db = db
        self._partitions = partitions
        self._bus = bus
        self._clock = clock
        self._tasks = tasks
        self._turns = {full: anyio.Semaphore(CONCURRENT_CHECKS) for full in (False, True)}
        self._running: dict[tuple[str, bool], _Run] = {}
        self._waiting: dict[tuple[str, bool], _Run] = {}

    async def look(self, *, full: bool = False) -> None:
        BROKEN.set(await self._db.value(COUNT_FAULTS))
        which = list(self._partitions.held), self._clock() if full else None, limits.RECHECKED_A_DAY
        for circle in await self._db.column(CIRCLES_TO_VERIFY, *which, limits.VERIFIED_CIRCLES):
            if partition_of(circle) in self._partitions.held:  # a round can outlast a lease
                await self.verify(circle, full=full)

    async def verify(self, circle: str, *, full: bool = False) -> Signed | Refusal:
        """The result of a check that begins after this call. Callers share it; it goes on if they stop waiting."""
        if (run := self._waiting.get((circle, full))) is None:
            if len(self._waiting) >= limits.QUEUED_CHECKS:
                return unavailable("The verifier is too busy.")
            run = self._waiting[circle, full] = _Run()
            self._tasks.start_soon(self._run, circle, full, run)
        await run.done.wait()
        return run.outcome

    async def _run(self, circle: str, full: bool, run: _Run) -> None:
        if earlier := self._running.get((circle, full)):
            await earlier.done.wait()
        async with self._turns[full]:
            self._running[circle, full] = self._waiting.pop((circle, full))
            try:
                run.outcome = await self._sign(circle, full)
            except Refusal as refusal:
                run.outcome = refusal
            except DiskFull:
                run.outcome = disk_full()
            except StoreError:
                run.outcome = unavailable("The database is away or busy.")
            except Exception as bug:  # noqa: BLE001 - this is the check's supervisor
                if is_disk_full(bug):  # that of the signing folder
                    run.outcome = disk_full()
                else:
                    log_bug(log, "verifying a circle", bug)
        del self._running[circle, full]
        run.done.set()

    async def _sign(self, id_: str, full: bool) -> Signed:
        remembered = self.keyring.last_signed(id_)  # before the snapshot, which then holds all that this covers
        began = self._clock()
        async with self._db.transaction(snapshot=True) as snapshot:
            if not (circle := await snapshot.row(VERIFICATION, id_)):
                raise Refusal(Code.NOT_FOUND, "This circle was deleted with its tenant.")
            if circle["fault"] and not full:
                raise _not_signed(Broken(circle["fault_seq"], circle["fault"]))
            signed = [each for each in (remembered, self.keyring.own(id_, circle["note"])) if each]
            full = full or not signed
            try:
                tree = await check(snapshot, self._db, circle, signed, full=full)
            except Broken as broken:
                if full:
                    await self._record(circle, broken)
                    raise _not_signed(broken) from None
                tree = None
        if tree is None:  # a full check names the first place, or mends a stored tree that alone was wrong
            return await self._sign(id_, full=True)
        checkpoint = self.keyring.sign(id_, circle["fork"], tree.size, tree.root)
        if checkpoint != remembered and self.keyring.last_signed(id_) == remembered:
            self.keyring.remember(id_, checkpoint)
        if full or checkpoint.note != circle["note"]:
            await self._db.value(VERIFIED, id_, tree.size, checkpoint.note, self._clock(), began if full else None)
            await announce_access(self._bus, [], id_)  # names nobody, so only the circle's pages look again
        if circle["fault"]:  # it leaves the queue
            await self._tell_tenants(circle)
        return Signed(checkpoint, circle["head_hash"])

    async def _record(self, circle: Json, broken: Broken) -> None:
        log.error("The log of circle %s does not verify: %s", circle["circle"], broken)
        await self._db.value(VERIFICATION_FAILED, circle["circle"], broken.seq, broken.why, self._clock())
        BROKEN.set(await self._db.value(COUNT_FAULTS))
        await self._tell_tenants(circle)

    async def _tell_tenants(self, circle: Json) -> None:
        for tenant in filter(None, (circle["tenant"], circle["partner"])):
            await announce_change(self._bus, tenant)


def _not_signed(broken: Broken) -> Refusal:
    advice = "Repair it, or restore a backup; then run `agent-room verify`."
    return Refusal(Code.BLOCKED, f"The log does not verify, so it is not signed ({broken}). {advice}", seq=broken.seq)
