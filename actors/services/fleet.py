"""The fleet ingest actor. A report belongs to the machine whose token sent it, so it can name no other tenant."""

from datetime import datetime, timedelta

from actors.rules.presence import FOREMOST
from actors.runtime.announce import announce_change
from actors.runtime.clock import Clock
from actors.runtime.service import signed_in
from actors.store.database import Database
from actors.store.statements import (
    AGENTS_FOREIGN_TO_MACHINE,
    NOTE_SIGHTINGS,
    NOTE_USAGE,
    RENAMED_ON_MACHINE,
    REPORT_FLEET,
)
from bus import limits
from bus.access.identity import Principal
from bus.contract.base import AnyRequest
from bus.contract.fleet import ReportFleet, ReportTaken
from bus.refusals import Code, Refusal
from bus.transport.connection import Connection
from bus.transport.subjects import Changed
from bus.wire import Json

KEPT = timedelta(seconds=limits.USAGE_KEPT_S)
AHEAD = timedelta(days=1)  # how far a machine's clock may run ahead


class FleetIngest:
    def __init__(self, db: Database, bus: Connection, clock: Clock) -> None:
        self._db = db
        self._bus = bus
        self._clock = clock

    async def answer(self, request: AnyRequest, principal: Principal | None) -> ReportTaken:
        assert isinstance(request, ReportFleet)
        sensor, now, report = signed_in(principal), self._clock(), request.model_dump()
        # A machine whose clock runs ahead must not have waited for a negative time.
        sessions = [session | {"since": min(session["since"], now)} for session in report["sessions"]]
        used = report["load"].pop("tokens") if report["load"] else []
        await self._check_names(sensor.id, sessions, used)
        if (news := await self._db.value(REPORT_FLEET, sensor.id, sensor.token, now, sessions, report["load"])) is None:
            raise Refusal(Code.FORBIDDEN, "This sensor's token has ended. For a new one: agent-room machine add LABEL")
        await self._note_usage(sensor.tenant, used, now)
        if await self._db.column(NOTE_SIGHTINGS, sensor.id, sensor.tenant, _one_per_agent(sessions), now) or news:
            await announce_change(self._bus, sensor.tenant, Changed.QUEUE)
        await announce_change(self._bus, sensor.tenant, Changed.FLEET)
        return {"machine": sensor.name, "sessions": len(sessions)}

    async def _check_names(self, machine: str, sessions: list[Json], used: list[Json]) -> None:
        """Follow renames. A machine's word counts only for agents that can run on it, so any other name is dropped."""
        if not (named := [each for each in (*sessions, *used) if each["identity"]]):
            return
        rows = await self._db.rows(RENAMED_ON_MACHINE, machine, [each["identity"] for each in named])
        renamed = {row["former"]: row["name"] for row in rows}
        for each in named:
            each["identity"] = renamed.get(each["identity"], each["identity"])
        foreign = await self._db.column(AGENTS_FOREIGN_TO_MACHINE, machine, [each["identity"] for each in named])
        for each in named:
            if each["identity"] in foreign:
                each.update(identity=None, repo=None, branch=None)

    async def _note_usage(self, tenant: str, used: list[Json], now: datetime) -> None:
        if used:
            await self._db.value(NOTE_USAGE, tenant, used, now, now - KEPT, now + AHEAD, limits.SESSIONS_A_MINUTE)


def _one_per_agent(sessions: list[Json]) -> list[Json]:
    ranked = sorted(sessions, key=lambda each: (-FOREMOST.index(each["state"]), each["since"]))
    return list({each["identity"]: each for each in ranked if each["identity"]}.values())
