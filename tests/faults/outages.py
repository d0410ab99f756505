"""Faults of whole machines: a failover, a full disk, wrong clocks, and a long outage of every host."""

import asyncio
import errno
from contextlib import asynccontextmanager

import anyio

from actors.store.database import STATEMENT_S
from bus import limits
from tests.faults.faults import caught_committing, commits, on_each
from tests.faults.network import Link
from tests.faults.patience import eventually

SKEW_S = (0.5, 1.0)  # either way, so two clocks differ by up to the 2 s that the manual allows
WRONG_S = 3600
SPELL_S = 3  # of a wrong clock or a full disk
AWAY_S = 65  # in real time: longer than the stream keeps a command, and than the last reminder takes
SKIPPED_S = limits.USAGE_KEPT_S + 24 * 3600  # by the clocks: longer than the longest timer
IN_SYNC = "SELECT FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming'"
UNREPLICATED = "SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep'"


@asynccontextmanager
async def fail_over(room, work, dice, manner):
    """The primary's machine dies, and its address rejects or swallows all that is sent to it."""
    await _add_standby(room)
    with work.hurried():
        await work.goes_on()
    async with _promoted(room, manner, dice):
        yield


@asynccontextmanager
async def fail_over_late(room, work, dice):
    """The primary loses its standby first. A commit that a host then gives up on shows there, but has no copy."""
    await _add_standby(room)
    [(port,)] = await room.fetch("SELECT client_port FROM pg_stat_replication")
    with room.network.cut([Link(f"ct original proto-src {port}")], "silent", dice):
        await eventually(lambda: room.fetch(UNREPLICATED))
        await anyio.sleep(STATEMENT_S + 1.5)
        async with _promoted(room, "rejecting", dice):
            yield


async def _add_standby(room):
    await asyncio.to_thread(room.spare.start_as_standby_of, room.postgres)
    await _require_standbys(room.postgres, "*")
    await eventually(lambda: room.fetch(IN_SYNC))


@asynccontextmanager
async def _promoted(room, manner, dice):
    old, new = room.postgres, room.spare
    address = [Link.accepted_on(host.proxy.ports[old]) for host in room.hosts]
    with room.network.cut(address, manner, dice) as stopped:
        await on_each([old], "kill")
        await _require_standbys(new, "")
        assert (await new.fetch("SELECT pg_promote()"))[0][0]
        room.postgres, room.spare = new, old
        yield
        for host in room.hosts:
            await commits(host)
        assert stopped()


async def _require_standbys(server, names):
    await server.fetch(f"ALTER SYSTEM SET synchronous_standby_names = '{names}'")
    await server.fetch("SELECT pg_reload_conf()")


@asynccontextmanager
async def fill_disk(room, work, dice):
    """The database's. PostgreSQL may end itself over it, and is then started again once there is room."""
    assert room.postgres.folder.is_mount()
    ballast, before = room.postgres.folder / "ballast", _out_of_space(room)
    await asyncio.to_thread(_fill, ballast)
    with work.hurried():
        await eventually(lambda: _out_of_space(room) > before)
    await anyio.sleep(SPELL_S)
    ballast.unlink()
    await on_each([room.postgres], "start")
    yield


def _fill(ballast):
    with ballast.open("wb", buffering=0) as file:
        try:
            while True:
                file.write(bytes(2**20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise


def _out_of_space(room):
    return sum(host.proxy.out_of_space for host in room.hosts)


@asynccontextmanager
async def skew_clocks(room, work, dice):
    """Of each pair, one runs ahead and the other behind."""
    pairs = [dice.sample(pair, 2) for pair in (room.hosts, room.edges, [room.dashboard, room.postgres])]
    offsets = {each: sign * dice.uniform(*SKEW_S) for pair in pairs for each, sign in zip(pair, (1, -1), strict=True)}
    async with _moved(offsets):
        yield


@asynccontextmanager
async def wrong_clock(room, work, dice):
    """One is an hour off, and is then set right. Meanwhile the room may refuse commands, but break no promise."""
    async with _moved({dice.choice([*room.hosts, *room.edges, room.postgres]): dice.choice([WRONG_S, -WRONG_S])}):
        await anyio.sleep(SPELL_S)
    yield


@asynccontextmanager
async def _moved(offsets):
    print(f"  { {each.log_file.name: round(by_s, 1) for each, by_s in offsets.items()} }")
    await _move(offsets)
    yield
    await _move({each: -by_s for each, by_s in offsets.items()})


async def _move(offsets):
    for each, by_s in offsets.items():
        each.clock.move(by_s)
    for each in offsets:
        await each.clock.shows_in(each.time)


@asynccontextmanager
async def long_outage(room, work, dice):
    """Every host dies, one with a commit on its way. By their return every claim and offer has run out."""
    caught = await caught_committing(dice.choice(room.hosts))
    assert all(host.kill() for host in room.hosts)
    caught.proxy.release_commits()
    await anyio.sleep(AWAY_S)
    room.ahead_s += SKIPPED_S
    for stopped in (*room.hosts, room.spare):
        stopped.clock.move(SKIPPED_S)
    await _move(dict.fromkeys([*room.edges, room.dashboard, room.postgres], SKIPPED_S))
    await asyncio.gather(*(host.start() for host in room.hosts))
    yield
    assert await eventually(lambda: work.times_taken_back(work.held_task)) == 1
