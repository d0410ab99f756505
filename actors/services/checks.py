"""The checks service: it gives checkers their tokens, deals deliveries out in turn, and passes their verdicts on."""

from contextlib import suppress
from typing import cast

from actors.directory.issuing import mint, require_lasting_token
from actors.directory.machines import find_machine
from actors.rules.model.state import Circle, Task
from actors.rules.tasks.attendance import Crew, job_for
from actors.rules.tasks.checks import in_office, no_verdict_needed
from actors.runtime.announce import announce_access
from actors.runtime.clock import Clock
from actors.runtime.service import signed_in
from actors.store.checkers import load_crews
from actors.store.circles import load_circles
from actors.store.database import Database, Sql
from actors.store.guardrails import load_brakes
from actors.store.seats import circle_names
from actors.store.statements import (
    BEGIN_RUN,
    CHECKER_CALLS,
    COMMIT_IS_ABSENT,
    ISSUE_CHECKER_TOKEN,
    KEEP_RUNS,
    TAKE_TURNS,
    UNLANDED,
)
from bus import limits
from bus.access import tokens
from bus.access.addressing import choose_circle
from bus.access.identity import Principal
from bus.contract.base import AnyRequest
from bus.contract.checks import (
    AddChecker,
    CheckerWork,
    NewChecker,
    RecordCheck,
    RecordLanding,
    ReportCheck,
    ReportLanding,
    SeatChecker,
    Sighted,
    TakeDelivery,
    Unlanded,
)
from bus.contract.results import AnyResult, Nothing
from bus.refusals import Code, Refusal
from bus.transport import client, subjects
from bus.transport.connection import Connection


class Checks:
    def __init__(self, db: Database, bus: Connection, clock: Clock) -> None:
        self._db = db
        self._bus = bus
        self._clock = clock

    async def answer(self, request: AnyRequest, principal: Principal | None) -> AnyResult:
        by = signed_in(principal)
        if isinstance(request, AddChecker):
            return await self._add(request, by)
        circle = await self._circle_of(by)
        match request:
            case TakeDelivery():
                return await self._take(circle, by.id, request)
            case ReportCheck():
                return await self._report(circle, by.id, request)
        assert isinstance(request, ReportLanding)
        return await client.send(self._bus, circle.id, RecordLanding(checker=by.id, **request.model_dump()), None)

    async def _add(self, request: AddChecker, by: Principal) -> NewChecker:
        """The circle's rules go first. If this is interrupted after them, a repeat gives the checker its token."""
        await require_lasting_token(self._db, by)
        names = await circle_names(self._db, by.id, request.circle)
        circle = choose_circle(names, request.circle)
        machine = await find_machine(self._db, by.tenant, request.machine) if request.machine else None
        await client.send(self._bus, circle, SeatChecker(**request.model_dump(exclude={"circle", "machine"})), by)
        token = mint(tokens.Prefix.CHECKER)
        if not await self._db.value(ISSUE_CHECKER_TOKEN, request.checker, circle, machine, tokens.fingerprint(token)):
            raise Refusal(Code.CONFLICT, "A checker of another circle has this id. Remove it here, and use a new id.")
        await announce_access(self._bus, [request.checker])
        return {"checker": request.checker, "circle": names[circle], "token": token}

    async def _circle_of(self, checker: Principal) -> Circle:
        if (id_ := await self._db.value(CHECKER_CALLS, checker.id, checker.token, self._clock())) is None:
            raise Refusal(Code.FORBIDDEN, "This checker's token has ended. For a new one: agent-room repo add")
        [circle] = await load_circles(self._db, [id_])
        in_office(circle, checker.id)
        return circle

    async def _take(self, circle: Circle, checker: str, request: TakeDelivery) -> CheckerWork:
        brakes, repo_id = await load_brakes(self._db, circle.tenant), circle.checkers[checker].repo_id
        due = [task for task in circle.pending() if not brakes.touch(task.worker or "", [circle.id])]
        seqs = [task.submission for task in due]
        work = CheckerWork(job=None, dropped=[seq for seq in request.holding if seq not in seqs])
        async with self._db.transaction() as db:
            await db.value(TAKE_TURNS, circle.id)
            await db.value(KEEP_RUNS, checker, seqs, request.holding)
            crew = await self._crew(db, circle)
            free = [task for task in due if request.free and crew.is_free_for(checker, task)]
            hopeless = [task for task in free if crew.members[checker].run_of(task).tries >= limits.CHECK_TRIES]
            if task := next((task for task in free if task not in hopeless), None):
                await db.value(BEGIN_RUN, checker, task.submission)
                work["job"] = job_for(circle, task, repo_id)
        for task in [*hopeless, *filter(crew.nobody_has, due)]:  # the others may have gone since it last looked
            with suppress(Refusal):
                await self._record(circle, checker, task, given_up=task in hopeless)
        if request.free:
            work["unlanded"] = cast(list[Unlanded], await self._db.rows(UNLANDED, circle.id, repo_id, limits.UNLANDED))
        return work

    async def _report(self, circle: Circle, checker: str, request: ReportCheck) -> Nothing:
        if (task := next((each for each in circle.pending() if each.submission == request.delivery), None)) is None:
            raise no_verdict_needed()
        if request.found is None:
            await self._db.value(COMMIT_IS_ABSENT, checker, request.delivery)
            if not (await self._crew(self._db, circle)).nobody_has(task):
                await self._bus.publish(subjects.checkers(circle.tenant, circle.id))  # it is another's turn
                return {}
        return await self._record(circle, checker, task, request.found)

    async def _crew(self, db: Sql, circle: Circle) -> Crew:
        return (await load_crews(db, [circle], self._clock()))[0]

    async def _record(
        self, circle: Circle, checker: str, task: Task, found: Sighted | None = None, *, given_up: bool = False
    ) -> Nothing:
        verdict = RecordCheck(
            checker=checker, task=task.id, delivery=task.submission or 0, found=found, given_up=given_up
        )
        return await client.send(self._bus, circle.id, verdict, None)
