"""An actor host: every actor and service, put together and supervised. Any number of hosts can share one room."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import anyio

from actors import sweeper
from actors.audit import FLUSH_S, Auditor
from actors.circle.actor import CircleActor
from actors.circle.rules.allowances import DEFAULT_QUOTAS, Quotas
from actors.clock import Clock, SteadyClock, system_clock
from actors.clock_watch import ClockWatch
from actors.directory import Directory
from actors.fleet import FleetIngest
from actors.inbox import Inboxes
from actors.kill_switch import KillSwitch
from actors.mailroom import Mailroom
from actors.metrics import Probe
from actors.notifier import LOOK_S, Notifier
from actors.partitions import RENEW_S, Partitions
from actors.queries.service import Queries
from actors.quota import QuotaActor
from actors.rooms import Rooms, RoomSettings
from actors.service import serve
from actors.store import vacuum
from actors.store.database import Database
from actors.supervise import repeat
from actors.sweeper import Sweeper
from actors.timers import TICK_S, Timers
from actors.verifier import actor as verifying
from actors.verifier.actor import Verifier
from actors.verifier.keyring import Keyring
from actors.verifier.service import Notary
from bus.connection import Connection
from bus.github import GitHub

WRITE_CONNECTIONS = 8
READ_CONNECTIONS = 6
SWITCH_CONNECTIONS = 2
DRAIN_S = 3.0


@dataclass(frozen=True, slots=True)
class Host:
    bus: Connection
    directory: Directory
    timers: Timers
    notifier: Notifier
    sweeper: Sweeper
    verifier: Verifier
    partitions: Partitions
    probe: Probe


@asynccontextmanager
async def run_host(
    bus: Connection,
    database_url: str,
    signing_folder: Path,
    *,
    clock: Clock = system_clock,
    steady: SteadyClock = time.monotonic,
    quotas: Quotas = DEFAULT_QUOTAS,
    rooms: RoomSettings | None = None,
    replicas: int = 1,
) -> AsyncIterator[Host]:
    """Serve a migrated database for the length of the block. On leaving it, hand the partitions over and finish up."""
    async with AsyncExitStack() as stack:
        writes = await stack.enter_async_context(Database.open(database_url, WRITE_CONNECTIONS))
        reads = await stack.enter_async_context(Database.open(database_url, READ_CONNECTIONS))
        switches = await stack.enter_async_context(Database.open(database_url, SWITCH_CONNECTIONS, kept=True))
        snapshots = await stack.enter_async_context(Database.open(database_url, verifying.CONNECTIONS))
        workers = await stack.enter_async_context(anyio.create_task_group())
        stack.callback(workers.cancel_scope.cancel)

        mailroom = Mailroom(bus, workers, lambda circle: CircleActor(circle, writes, bus, clock, quotas))
        partitions = Partitions(bus, workers, mailroom.accept, replicas)
        usual = writes, bus, clock
        notary = Notary(*usual, verifier := Verifier(snapshots, *usual, Keyring(signing_folder), workers))
        await notary.make_first_key()
        probe = Probe(reads, bus, verifier.keyring)
        watch = ClockWatch(writes, clock, steady)
        timers, sweeps = Timers(writes, bus, watch), Sweeper(writes, bus, watch)
        host = Host(bus, Directory(*usual), timers, Notifier(*usual), sweeps, verifier, partitions, probe)
        stack.enter_context(bus.on_reconnect(partitions.start_over))
        stack.push_async_callback(_wind_down, partitions, mailroom)
        await partitions.balance()

        auditor = Auditor(writes, bus, clock)
        github = await stack.enter_async_context(GitHub.open())
        services = {
            "audit": auditor.answer,
            "directory": host.directory.answer,
            "fleet": FleetIngest(writes, bus, clock).answer,
            "inbox": Inboxes(writes, bus, clock).answer,
            "metrics": probe.answer,
            "query": Queries(reads, bus, clock, quotas).answer,
            "rooms": Rooms(*usual, rooms or RoomSettings(), github).answer,
            "verifier": notary.answer,
            "switch": KillSwitch(switches, bus, clock).answer,
        }
        for name, answer in services.items():
            await stack.enter_async_context(serve(bus, name, answer))
        await stack.enter_async_context(QuotaActor(writes, bus, quotas.turn_cap).following())

        async def for_all_hosts(chore: Callable[[], Awaitable[None]]) -> None:
            if 0 in partitions.held:
                await chore()

        chores = await stack.enter_async_context(anyio.create_task_group())
        stack.callback(chores.cancel_scope.cancel)
        chores.start_soon(repeat, "renewing leases", partitions.balance, RENEW_S)
        chores.start_soon(repeat, "writing audit rows", auditor.flush, FLUSH_S)
        chores.start_soon(repeat, "keeping time", partial(for_all_hosts, host.timers.tick), TICK_S)
        chores.start_soon(repeat, "calling webhooks", partial(for_all_hosts, host.notifier.look), LOOK_S)
        chores.start_soon(repeat, "sweeping", partial(for_all_hosts, host.sweeper.look), sweeper.LOOK_S)
        vacuum_erased = partial(for_all_hosts, partial(vacuum.vacuum_erased, writes, database_url))
        chores.start_soon(repeat, "vacuuming", vacuum_erased, vacuum.LOOK_S)
        for full in (False, True):
            look = partial(for_all_hosts, partial(verifier.look, full=full))
            chores.start_soon(repeat, "verifying", look, verifying.LOOK_S)
        yield host


async def _wind_down(partitions: Partitions, mailroom: Mailroom) -> None:
    with anyio.move_on_after(DRAIN_S, shield=True):
        await partitions.hand_over()
        await mailroom.drained()
