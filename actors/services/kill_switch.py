"""The kill-switch actor. It has its own subject and its own connections, so no backlog delays it.

The guarantee is PostgreSQL's: every commit holds a shared lock and checks the switches, and `stop` takes that lock
exclusively. What goes out on the bus is only a hint.
"""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass

from actors.rules.guards.quarantine import refuse_secrets
from actors.rules.model.rights import effective
from actors.runtime.announce import announce_change, ask_to_reread
from actors.runtime.clock import Clock
from actors.runtime.disk_watch import drawing_on_reserve
from actors.runtime.service import signed_in
from actors.store.database import Database, retry_if_contended
from actors.store.guardrails import require_valid_token
from actors.store.seats import load_seats
from actors.store.statements import (
    AGENTS_BY_ONE_CIRCLE,
    AGENTS_WITH_POINTERS,
    CIRCLES_WITH_CLAIMS,
    PARTNERS_OF,
    RESUME,
    STOP,
    STOPPER,
    SWITCH,
    SWITCH_TARGETS,
    Statement,
)
from bus import limits
from bus.access.changes import EVERYONE, AccessChange
from bus.access.identity import Kind, Principal, Right
from bus.contract.base import AnyRequest, Command
from bus.contract.guardrails import Counted, Level, ReleaseClaims, Resume, Stop, Switched, Switching, TellStopped
from bus.refusals import Code, Refusal, listing
from bus.transport import client, subjects
from bus.transport.connection import Connection
from bus.wire import Json

CIRCLE_S = limits.REQUEST_TIMEOUT_S / 2  # how long a stop waits for the circles
WHO_MAY = {
    Level.SERVER: "the server's owner",
    Level.TENANT: "an admin",
    Level.CIRCLE: "an admin or a moderator of that circle",
}


@dataclass(frozen=True, slots=True)
class Target:
    level: Level
    id: str | None = None
    name: str | None = None
    tenant: str | None = None
    identity: str | None = None
    own_stops_only: bool = False  # it is the caller's own agent, and she is no admin

    @property
    def scope(self) -> tuple[str | None, str | None, str | None]:
        return self.tenant, self.identity, self.id if self.level is Level.CIRCLE else None


class KillSwitch:
    def __init__(self, db: Database, bus: Connection, clock: Clock) -> None:
        self._db = db
        self._bus = bus
        self._clock = clock

    async def answer(self, request: AnyRequest, principal: Principal | None) -> Switched:
        assert isinstance(request, Switching)
        by = signed_in(principal)
        if by.kind is not Kind.HUMAN or Right.MODERATE not in by.ceiling:
            raise Refusal(Code.FORBIDDEN, "Only a human whose token has the right `moderate` can do this.")
        refuse_secrets(request)
        switch = request.switch if isinstance(request, Resume) else None
        target = await (self._target(request, by) if switch is None else self._target_of(switch, by))
        if isinstance(request, Stop):
            outcome = await self._stop(request, target, by)
        else:
            outcome = await self._resume(target, by, switch)
        if target.tenant:
            await announce_change(self._bus, target.tenant)
        else:
            await self._bus.publish(subjects.ACCESS_CHANGED, EVERYONE.encode())
        return outcome

    async def _stop(self, request: Stop, target: Target, by: Principal) -> Switched:
        row = target.level, target.id, target.name, target.tenant, target.identity
        changed = await drawing_on_reserve(
            self._db, lambda: self._throw(STOP, *row, request.reason, by.id, request.message)
        )
        result = Switched(level=target.level, name=target.name, stopped=True, changed=changed)
        if target.tenant and target.identity:  # ends its open waits
            await ask_to_reread(self._bus, target.tenant, target.identity)
        # At once, because two waits for a slow circle, one after the other, would outlast the caller's patience.
        await asyncio.gather(
            self._leave_message(request, target, by, result), self._release_claims(request, target, result)
        )
        return result

    async def _resume(self, target: Target, by: Principal, switch: int | None) -> Switched:
        changed = await self._throw(RESUME, target.id, by.id, switch, target.own_stops_only, target.tenant)
        if target.own_stops_only and not changed and (stopper := await self._db.value(STOPPER, target.id)):
            raise Refusal(Code.FORBIDDEN, f"{stopper} has stopped your agent, so you cannot resume it. Ask {stopper}.")
        if switch is not None and not changed:
            raise Refusal(Code.STALE_SPEC, "That stop was resumed already. Look at the switches that are on now.")
        # The doors learn the new epoch before anyone is woken.
        await self._bus.deliver({subjects.ACCESS_CHANGED: (await self._freed_by(target)).encode()})
        for agent in await self._db.rows(AGENTS_WITH_POINTERS, *target.scope):
            await ask_to_reread(self._bus, agent["tenant"], agent["id"])
        return Switched(level=target.level, name=target.name, stopped=False, changed=changed)

    async def _freed_by(self, target: Target) -> AccessChange:
        """A stop of a circle also stops those who try to join it, and one of a tenant stops its guests."""
        if target.identity:
            return AccessChange.of([target.identity])
        if target.tenant is None:
            return EVERYONE
        return AccessChange.of([target.tenant, *await self._db.column(PARTNERS_OF, target.tenant)])

    async def _throw(self, statement: Statement, *arguments: object) -> bool:
        return await retry_if_contended(lambda: self._db.value(statement, *arguments)) is not None

    async def _release_claims(self, request: Stop, target: Target, result: Switched) -> None:
        """A circle that is slow to answer cannot undo the stop. It is counted as unconfirmed."""
        if request.release_claims:
            command = ReleaseClaims(holder=target.identity, tenant=target.tenant)
            circles = await self._db.column(CIRCLES_WITH_CLAIMS, *target.scope)
            released = await self._counts((circle, command) for circle in circles)
            result["released"], result["circles_unconfirmed"] = sum(released), len(circles) - len(released)

    async def _leave_message(self, request: Stop, target: Target, by: Principal, result: Switched) -> None:
        """Each agent gets it in one circle only, so it is woken once."""
        if message := request.message:
            circles = await self._db.rows(AGENTS_BY_ONE_CIRCLE, *target.scope)
            commands = (
                (row["circle"], TellStopped(by=by.id, agents=row["agents"], message=message))
                for row in circles[: limits.TOLD_CIRCLES]
            )
            result["message_kept_for"] = kept_for = sum(await self._counts(commands))
            result["message_not_kept_for"] = sum(len(row["agents"]) for row in circles) - kept_for

    async def _counts(self, commands: Iterable[tuple[str, Command[Counted]]]) -> list[int]:
        """From those circles that answer in time."""
        sent = (client.send(self._bus, circle, command, None, patience_s=CIRCLE_S) for circle, command in commands)
        answers = await asyncio.gather(*sent, return_exceptions=True)
        return [answer["count"] for answer in answers if not isinstance(answer, BaseException)]

    async def _target_of(self, switch: int, by: Principal) -> Target:
        """The owner may resume any tenant's switch. Anyone else needs the same rights as for resuming by name."""
        if not (row := await self._db.row(SWITCH, switch, by.id)):
            raise Refusal(Code.NOT_FOUND, "There is no such switch. See: agent-room switches")
        if not row.pop("by_owner"):
            return await self._target(Resume(level=row["level"], name=row["name"]), by)
        await require_valid_token(self._db, by, self._clock())
        return Target(Level(row.pop("level")), **row)

    async def _target(self, request: Switching[Switched], by: Principal) -> Target:
        assert request.level
        level, now = request.level, self._clock()
        _, rows = await asyncio.gather(
            require_valid_token(self._db, by, now), self._db.rows(SWITCH_TARGETS, by.id, level, request.name, now)
        )
        me, found = rows[0], [row for row in rows if row["id"]]
        seats = {} if me["admin"] else await load_seats(self._db, by.id)
        if level is not Level.SERVER:
            sees_all = me["admin"] or level is Level.TENANT
            found = [row for row in found if sees_all or row["human"] == by.id or seats.keys() & row["circles"]]
            _require_one(found, level)
        moderated = {id_ for id_, seat in seats.items() if Right.MODERATE in effective(by, seat.roles)}
        own = bool(found) and found[0]["human"] == by.id
        if not (me["owner"] if level is Level.SERVER else me["admin"] or own or moderated & set(found[0]["circles"])):
            who = WHO_MAY.get(level, "its own human, an admin or a moderator of one of its circles")
            raise Refusal(Code.FORBIDDEN, f"Only {who} can do this. Ask them.")
        fields = {name: found[0][name] for name in ("id", "name", "tenant", "identity") if found}
        return Target(level, **fields, own_stops_only=own and not me["admin"])


def _require_one(found: list[Json], level: Level) -> None:
    if not found:
        where = "identity" if level is Level.TOKEN else level
        raise Refusal(Code.NOT_FOUND, f"There is no such {level}. See: agent-room {where} list")
    if len(found) > 1:
        raise Refusal(Code.INVALID, f"Say which {level}: {listing(sorted(row['name'] for row in found))}.")
    if found[0]["kind"] == Kind.HUMAN:
        raise Refusal(Code.INVALID, "A stop holds agents only. To shut a human out: agent-room identity revoke NAME")
