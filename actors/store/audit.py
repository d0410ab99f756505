"""Writing one row of the audit list."""

from datetime import datetime

from actors.store.database import Sql
from actors.store.statements import AUDIT
from bus.access.identity import Principal
from bus.contract.base import AnyRequest


async def audit(
    db: Sql, now: datetime, by: Principal, request: AnyRequest, target: str, label: str | None = None
) -> None:
    await db.value(AUDIT, now, by.tenant, by.id, request.op, target, label)
