"""Rows to brakes and meters, and meters to rows."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime

from pydantic import TypeAdapter

from actors.rules.model.brakes import Brakes
from actors.rules.model.meters import Meter
from actors.store.database import Sql
from actors.store.statements import BRAKES, METERS
from bus.access.identity import Principal
from bus.wire import Json

BRAKES_READER, METER = TypeAdapter(Brakes), TypeAdapter(Meter)


async def load_brakes(db: Sql, tenant: str, *tokens: str) -> Brakes:
    return BRAKES_READER.validate_python(await db.value(BRAKES, tenant, list(tokens)))


async def require_valid_token(db: Sql, caller: Principal, now: datetime) -> Brakes:
    """A door may have cached a token that has ended since. Returns the brakes of the caller's tenant."""
    brakes = await load_brakes(db, caller.tenant, caller.token)
    brakes.require_token(caller, now)
    return brakes


async def load_meters(db: Sql, scope: str, keys: Iterable[str] | None = None) -> dict[str, Meter]:
    rows = await db.rows(METERS, scope, None if keys is None else list(keys))
    return {row["key"]: METER.validate_python(row["meter"]) for row in rows}


def meter_rows(meters: Mapping[str, Meter]) -> list[Json]:
    return [
        {"key": key, "meter": meters[key]._asdict(), "due_at": _moment(meters[key].due_ms)} for key in sorted(meters)
    ]


def _moment(ms: int | None) -> datetime | None:
    return datetime.fromtimestamp(ms / 1000, UTC) if ms else None
