"""What time alone brings about. Changes to a circle are sent to its actor as commands, like any other.

Each host looks after the circles and tenants of its partitions.
"""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta

import anyio

from actors.directory.issuing import LONG_AGO
from actors.jobs.reminders import remind
from actors.rules.model.meters import millis
from actors.rules.rooms import SHUT_OUT_MS
from actors.runtime.announce import announce_change, announce_ended_token
from actors.runtime.clock_watch import ClockReading, ClockWatch
from actors.runtime.partitions import HOUSEKEEPING, REMINDING, Partitions
from actors.store.database import Database
from actors.store.statements import (
    CIRCLES_WITH_CLAIMS_DUE,
    CIRCLES_WITH_LAPSES,
    CIRCLES_WITH_REFUSALS_DUE,
    CIRCLES_WRITTEN_AFTER,
    DELETE_CODES_RUN_OUT,
    END_TOKENS_FOR_GOOD,
    ERASE_PROMPTS,
    FORGET_TALKS_ACROSS_CIRCLES,
    QUARANTINE_DUE,
    SWEEP_LOAD,
    SWEEP_NONCES,
    SWEEP_POST_COUNTS,
    SWEEP_RECEIPTS,
    SWEEP_USAGE,
    TENANTS_WITH_MORE_WAITING,
    TOKENS_RUN_OUT,
)
from bus import limits
from bus.contract.base import AnyCommand
from bus.contract.guardrails import ExpireQuarantine, SumUpRefusals
from bus.contract.machines import Touch
from bus.contract.rooms import LapseMembers
from bus.contract.tasks import ExpireClaims
from bus.refusals import Refusal
from bus.transport import client
from bus.transport.connection import Connection

TICK_S = 2.0
LAPSE_S = 60.0  # between looks at the members who stay because something is open
STEP_BACK = timedelta(seconds=2)  # the clocks of two hosts may differ by this much


class Timers:
    def __init__(self, db: Database, bus: Connection, watch: ClockWatch, partitions: Partitions) -> None:
        self._db = db
        self._bus = bus
        self._watch = watch
        self._partitions = partitions
        self._held: list[int] = []  # at the last tick
        self._last: ClockReading | None = None
        self._next_lapse_s = float("-inf")
        self._to_touch: list[str] = []
        self._ticking = anyio.Lock()

    async def tick(self) -> None:
        async with self._ticking:
            time, held = await self._watch.read(), list(self._partitions.held)
            last = self._last or time
            expected = last.now + timedelta(seconds=time.steady_s - last.steady_s)
            await self._end_for_good(held, time.now, since_last_tick=(last.now, expected))
            if {*held} - {*self._held} or time.now < expected - STEP_BACK:
                await self._look_for_circles_ahead(held, time.now)
            await self._announce_more_waiting(held, last.now, time.now)
            self._last, self._held = time, held
            if REMINDING in held:
                await remind(self._db, self._bus, time.now)
            await self._send_all([*await self._due(time), *await self._lapses(time), *self._touches()])
            if HOUSEKEEPING in held:
                await self._sweep(time)

    async def _announce_more_waiting(self, held: list[int], since: datetime, now: datetime) -> None:
        overdue = timedelta(seconds=limits.ASK_OVERDUE_S)
        for tenant in await self._db.column(TENANTS_WITH_MORE_WAITING, since, now, overdue, held):
            await announce_change(self._bus, tenant)

    async def _sweep(self, time: ClockReading) -> None:
        """The database does all of this work, so sharing it among hosts would gain nothing."""
        await self._db.value(SWEEP_RECEIPTS, time.believed, limits.SWEPT_RECEIPTS)
        await self._db.value(SWEEP_POST_COUNTS)
        await self._db.value(SWEEP_NONCES, time.believed - timedelta(seconds=limits.KEY_KEPT_S))
        await self._db.value(ERASE_PROMPTS, time.believed - timedelta(seconds=limits.PROMPT_KEPT_S))
        await self._db.value(SWEEP_LOAD, time.now - timedelta(seconds=limits.LOAD_KEPT_S))
        usage_from = time.believed - timedelta(seconds=limits.USAGE_KEPT_S)
        await self._db.value(SWEEP_USAGE, usage_from, limits.SWEPT_MINUTES)

    async def _end_for_good(self, held: list[int], now: datetime, since_last_tick: tuple[datetime, datetime]) -> None:
        """Make the end of tokens, invites and links independent of the clock, which may step back.

        If it has just done so, the steady clock says which of them ran out since the last tick.
        """
        if HOUSEKEEPING in held:
            await self._db.value(DELETE_CODES_RUN_OUT, now, *since_last_tick)
        tokens = await self._db.rows(TOKENS_RUN_OUT, LONG_AGO, now, *since_last_tick, limits.ENDED_TOKENS, held)
        for tenant in {token["tenant"] for token in tokens}:
            holders = {token["id"]: token["identity"] for token in tokens if token["tenant"] == tenant}
            await self._db.value(END_TOKENS_FOR_GOOD, list(holders), LONG_AGO, tenant)
            for identity in set(holders.values()):
                await announce_ended_token(self._bus, tenant, identity)

    async def _look_for_circles_ahead(self, held: list[int], now: datetime) -> None:
        """The clock may have stepped back. Any command moves a circle's meters to the present, so each gets one."""
        if circles := await self._db.column(CIRCLES_WRITTEN_AFTER, now + STEP_BACK, held):
            await self._db.value(FORGET_TALKS_ACROSS_CIRCLES)
            self._to_touch = circles

    def _touches(self) -> list[tuple[str, AnyCommand]]:
        circles, self._to_touch = self._to_touch[: limits.TOUCHED_CIRCLES], self._to_touch[limits.TOUCHED_CIRCLES :]
        return [(circle, Touch()) for circle in circles]

    async def _due(self, time: ClockReading) -> list[tuple[str, AnyCommand]]:
        now, held = time.now, self._held
        overdue = await self._db.rows(QUARANTINE_DUE, time.believed - timedelta(seconds=limits.QUARANTINE_S), held)
        return [
            *((circle, ExpireClaims()) for circle in await self._db.column(CIRCLES_WITH_CLAIMS_DUE, now, held)),
            *((circle, SumUpRefusals()) for circle in await self._db.column(CIRCLES_WITH_REFUSALS_DUE, now, held)),
            *((row["circle"], ExpireQuarantine(seq=row["seq"])) for row in overdue),
        ]

    async def _lapses(self, time: ClockReading) -> list[tuple[str, AnyCommand]]:
        """Those whom a change of the tenant's setting shuts out go at the next tick; the others within a minute."""
        looks_at_all = time.steady_s >= self._next_lapse_s
        until_ms = millis(time.believed) if looks_at_all else SHUT_OUT_MS
        circles = await self._db.column(CIRCLES_WITH_LAPSES, until_ms, SHUT_OUT_MS, self._held)
        if looks_at_all and not circles:
            self._next_lapse_s = time.steady_s + LAPSE_S
        return [(circle, LapseMembers(until_ms=until_ms)) for circle in circles]

    async def _send_all(self, due: Iterable[tuple[str, AnyCommand]]) -> None:
        async with anyio.create_task_group() as tasks:
            for circle, command in due:
                tasks.start_soon(self._send, circle, command)

    async def _send(self, circle: str, command: AnyCommand) -> None:
        with suppress(Refusal):  # still due at the next tick
            await client.send(self._bus, circle, command, None)
