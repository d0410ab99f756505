"""An actor host: every actor and service, put together and supervised. Any number of hosts can share one room."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import anyio

from actors.circle.actor import CircleActor
from actors.circle.mailroom import Mailroom
from actors.directory.service import Directory
from actors.jobs import dispatcher, sweeper
from actors.jobs.dispatcher import Dispatcher
from actors.jobs.loop_watch import LoopWatch
from actors.jobs.notifier import watch as notifying
from actors.jobs.notifier.courier import Courier
from actors.jobs.notifier.push import Pusher
from actors.jobs.notifier.watch import Notifier
from actors.jobs.sweeper import Sweeper
from actors.jobs.timers import TICK_S, Timers
from actors.queries.service import Queries
from actors.rules.model.allowances import DEFAULT_QUOTAS, Quotas
from actors.runtime import database_watch
from actors.runtime.clock import Clock, SteadyClock, system_clock
from actors.runtime.clock_watch import ClockWatch
from actors.runtime.database_watch import DatabaseWatch
from actors.runtime.disk_watch import DiskWatch
from actors.runtime.partitions import HOUSEKEEPING, RENEW_S, Partitions
from actors.runtime.service import serve
from actors.runtime.supervise import repeat
from actors.services.audit import FLUSH_S, Auditor
from actors.services.checks import Checks
from actors.services.digests import DigestPlaces
from actors.services.fleet import FleetIngest
from actors.services.inbox import Inboxes
from actors.services.kill_switch import KillSwitch
from actors.services.probe import Probe
from actors.services.prompts import Prompts
from actors.services.rooms import Rooms, RoomSettings
from actors.store import vacuum
from actors.store.database import Database, Disk
from actors.verifier import actor as verifying
from actors.verifier.actor import Verifier
from actors.verifier.keyring import Keyring
from actors.verifier.service import Notary
from bus.repos.github import GitHub
from bus.transport.connection import Connection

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
    prompts: Prompts
    dispatcher: Dispatcher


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
    public_url: str | None = None,
    keeps_reserve: bool = False,
    database_folder: Path | None = None,
) -> AsyncIterator[Host]:
    """Serve a migrated database for the length of the block. On leaving it, hand the partitions over and finish up."""
    async with AsyncExitStack() as stack:
        disk = Disk()
        writes = await stack.enter_async_context(Database.open(database_url, WRITE_CONNECTIONS, disk))
        reads = await stack.enter_async_context(Database.open(database_url, READ_CONNECTIONS, disk))
        switches = await stack.enter_async_context(Database.open(database_url, SWITCH_CONNECTIONS, disk, kept=True))
        checks = await stack.enter_async_context(Database.open(database_url, verifying.CONNECTIONS, disk))
        workers = await stack.enter_async_context(anyio.create_task_group())
        stack.callback(workers.cancel_scope.cancel)

        mailroom = Mailroom(bus, workers, lambda circle: CircleActor(circle, writes, bus, clock, quotas))
        partitions = Partitions(bus, workers, mailroom.accept, replicas)
        usual = writes, bus, clock
        notary = Notary(*usual, verifier := Verifier(checks, bus, clock, partitions, Keyring(signing_folder), workers))
        await notary.make_first_key()
        probe = Probe(reads, bus, verifier.keyring)
        watch = ClockWatch(writes, clock, steady, partitions)
        timers, sweeps = Timers(writes, bus, watch, partitions), Sweeper(writes, bus, watch, partitions)
        directory = Directory(*usual, verifier.keyring.forget, public_url)
        courier = Courier(*usual, await Pusher.load(writes), public_url)
        notifier = Notifier(*usual, steady, partitions, courier, workers)
        prompts, offers = Prompts(*usual, partitions), Dispatcher(*usual, steady, partitions)
        host = Host(bus, directory, timers, notifier, sweeps, verifier, partitions, probe, prompts, offers)
        stack.enter_context(bus.on_reconnect(partitions.start_over))
        stack.push_async_callback(_wind_down, partitions, mailroom)
        await partitions.balance()

        auditor = Auditor(writes, bus, clock)
        github = await stack.enter_async_context(GitHub.open())
        services = {
            "audit": auditor.answer,
            "channels": courier.answer,
            "checks": Checks(*usual).answer,
            "digests": DigestPlaces(writes, clock).answer,
            "directory": host.directory.answer,
            "fleet": FleetIngest(writes, bus, clock).answer,
            "inbox": Inboxes(writes, bus, clock).answer,
            "metrics": probe.answer,
            "prompts": host.prompts.answer,
            "query": Queries(reads, bus, clock, quotas).answer,
            "rooms": Rooms(*usual, rooms or RoomSettings(), github).answer,
            "verifier": notary.answer,
            "switch": KillSwitch(switches, bus, clock).answer,
        }
        seats = [await stack.enter_async_context(serve(bus, name, answer)) for name, answer in services.items()]
        await stack.enter_async_context(LoopWatch(writes, bus, quotas.turn_cap).following())
        await stack.enter_async_context(notifier.following())
        await stack.enter_async_context(offers.following())

        async def on_one_host(chore: Callable[[], Awaitable[None]]) -> None:
            if HOUSEKEEPING in partitions.held:
                await chore()

        chores = await stack.enter_async_context(anyio.create_task_group())
        stack.callback(chores.cancel_scope.cancel)
        if keeps_reserve:
            await chores.start(DiskWatch(writes, bus, database_folder).run)
        chores.start_soon(repeat, "renewing leases", partitions.balance, RENEW_S)
        reach = DatabaseWatch(switches, partitions, seats)
        chores.start_soon(repeat, "checking the database", reach.look, database_watch.LOOK_S)
        chores.start_soon(repeat, "writing audit rows", auditor.flush, FLUSH_S)
        chores.start_soon(repeat, "keeping time", timers.tick, TICK_S)
        chores.start_soon(repeat, "telling circles", partial(on_one_host, directory.finish_up), TICK_S)
        chores.start_soon(repeat, "dispatching", offers.tick, dispatcher.TICK_S)
        chores.start_soon(repeat, "tidying prompts", prompts.tidy, TICK_S)
        chores.start_soon(repeat, "telling humans", notifier.tick, notifying.TICK_S)
        chores.start_soon(repeat, "sweeping", sweeps.look, sweeper.LOOK_S)
        vacuum_erased = partial(on_one_host, partial(vacuum.vacuum_erased, writes, database_url))
        chores.start_soon(repeat, "vacuuming", vacuum_erased, vacuum.LOOK_S)
        for full in (False, True):
            chores.start_soon(repeat, "verifying", partial(verifier.look, full=full), verifying.LOOK_S)
        yield host


async def _wind_down(partitions: Partitions, mailroom: Mailroom) -> None:
    with anyio.move_on_after(DRAIN_S, shield=True):
        await partitions.hand_over()
        await mailroom.drained()
