"""The audit table: what admins did, and refusals that no chain records. It holds ids and codes only."""

from collections import Counter

from actors.runtime.announce import announce_change
from actors.runtime.clock import Clock
from actors.store.database import Database, StoreError
from actors.store.statements import AUDIT_REFUSALS
from bus import limits
from bus.access.identity import Principal
from bus.contract.base import AnyRequest
from bus.contract.guardrails import NoteRefusal
from bus.contract.results import Nothing
from bus.transport.connection import Connection

FLUSH_S = 1.0
COLUMNS = ("at", "tenant", "identity", "action", "code")


class Auditor:
    """Counts refusals into one row a minute for each identity, action and code, so that a flood writes little."""

    def __init__(self, db: Database, bus: Connection, clock: Clock) -> None:
        self._db = db
        self._bus = bus
        self._clock = clock
        self._pending: Counter[tuple[object, ...]] = Counter()

    async def answer(self, request: AnyRequest, principal: Principal | None) -> Nothing:
        assert isinstance(request, NoteRefusal)
        minute = self._clock().replace(second=0, microsecond=0)
        if len(self._pending) >= limits.PENDING_AUDIT_ROWS:  # still counted, but no longer by who it was
            principal = None
        who = (principal.tenant, principal.id) if principal else (None, None)
        self._pending[minute, *who, request.action, request.code] += 1
        return {}

    async def flush(self) -> None:
        counts, self._pending = self._pending, Counter()
        rows = [dict(zip(COLUMNS, key, strict=True), times=times) for key, times in counts.items()]
        try:
            if rows:
                await self._db.value(AUDIT_REFUSALS, rows)
        except StoreError:
            self._pending += counts
            raise
        for tenant in {str(row["tenant"]) for row in rows if row["tenant"]}:
            await announce_change(self._bus, tenant)
