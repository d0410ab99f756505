"""From a query to the function that answers it."""

from collections.abc import Awaitable, Callable
from typing import Any

from actors.queries import (
    artifacts,
    board,
    evidence,
    fleet,
    governance,
    guardrails,
    history,
    inbox,
    log,
    people,
    reservations,
    reserved_files,
    search,
    status,
    tasks,
    waiting,
)
from actors.queries.reader import Reader
from actors.rules.model.allowances import Quotas
from actors.rules.model.seats import Seat
from actors.runtime.clock import Clock
from actors.runtime.service import signed_in
from actors.store.database import Database
from actors.store.guardrails import load_brakes
from actors.store.statements import SEATS
from bus import contract
from bus.access.identity import Principal
from bus.contract.base import Request
from bus.transport.connection import Connection
from bus.wire import Json

ANSWERS: dict[type[Request], Callable[[Reader, Any], Awaitable[Json]]] = {
    contract.circles.Status: status.status,
    contract.circles.Members: people.members,
    contract.circles.ListCircles: people.list_circles,
    contract.circles.ListRoles: people.list_roles,
    contract.directory.ListIdentities: people.list_identities,
    contract.directory.ListTenants: people.list_tenants,
    contract.machines.ListMachines: people.list_machines,
    contract.machines.Ping: people.ping_target,
    contract.guardrails.ListSwitches: guardrails.list_switches,
    contract.guardrails.Standing: guardrails.standing,
    contract.guardrails.ListQuarantine: guardrails.list_quarantine,
    contract.guardrails.ListAudit: guardrails.list_audit,
    contract.guardrails.ListQuotas: guardrails.list_quotas,
    contract.browsers.Account: people.account,
    contract.fleet.GetMap: fleet.get_map,
    contract.fleet.GetLoad: fleet.get_load,
    contract.tasks.GetSpec: tasks.get_spec,
    contract.posts.Read: search.read_or_search,
    contract.evidence.GetVerification: evidence.get_verification,
    contract.evidence.GetTaskLinks: evidence.get_task_links,
    contract.governance.ListTensions: governance.list_tensions,
    contract.sharing.ListShares: governance.list_shares,
    contract.rooms.News: log.news,
    contract.artifacts.GetArtifact: artifacts.get_artifact,
    contract.reservations.ListReservations: reservations.list_reservations,
    contract.reservations.CheckPaths: reserved_files.check_paths,
    contract.posts.ReadChain: history.read_chain,
    contract.posts.GetMessage: log.get_message,
    contract.posts.ExportPage: log.export_page,
    contract.inbox.Inbox: inbox.inbox,
    contract.inbox.OpenPointers: inbox.open_pointers,
    contract.inbox.Waiting: waiting.waiting,
    contract.tasks.ListTasks: tasks.list_tasks,
    contract.tasks.GetTask: tasks.get_task,
    contract.tasks.GetTaskInContext: board.get_task_in_context,
    contract.tasks.GetBoard: board.get_board,
    contract.tasks.LocateTask: tasks.locate_task,
}
WHILE_STOPPED = (contract.guardrails.Standing, contract.inbox.OpenPointers)  # they then tell nothing else


class Queries:
    def __init__(self, db: Database, bus: Connection, clock: Clock, quotas: Quotas) -> None:
        self._db = db
        self._bus = bus
        self._clock = clock
        self._quotas = quotas

    async def answer(self, query: Request, principal: Principal | None) -> Json:
        me = signed_in(principal)
        async with self._db.transaction(snapshot=True) as db:
            brakes, now = await load_brakes(db, me.tenant, me), self._clock()
            brakes.require_token(me, now)
            if not isinstance(query, WHILE_STOPPED):
                brakes.require_running(me)
            seats = {row["id"]: Seat.from_row(row) for row in await db.rows(SEATS, me.id)}
            reader = Reader(db, self._bus, me, now, seats, brakes, self._quotas)
            await reader.keep_to_its_shares()
            return await ANSWERS[type(query)](reader, query)
