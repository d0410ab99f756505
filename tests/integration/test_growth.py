"""What a change, a second host, a long log and a long life cost. All of it is counted, and nothing is timed."""

import json
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager

import anyio
import pytest

from actors.runtime.partitions import Partitions
from actors.store import database
from actors.store.statements import STATEMENTS
from actors.verifier.check import check
from bus import limits
from bus.access.identity import Kind, Principal, Right
from bus.contract.posts import Post
from bus.transport import client
from bus.transport.connection import Connection
from bus.transport.subjects import partition_of
from ops.bench.seed import seed
from tests.channels import receiving
from tests.integration.test_dashboard import live_page
from tests.integration.test_stalls import listening
from tests.room import refused
from tests.waiting import eventually

NAMES = {sql: name.lower() for name, sql in STATEMENTS.items()}


@pytest.fixture
def ran(monkeypatch):
    """How often the hosts have run each statement, by its name."""
    counts = Counter()

    def counting(fetch):
        async def counted(self, sql, arguments):
            counts[NAMES.get(sql)] += 1
            return await fetch(self, sql, arguments)

        return counted

    for each in (database.Sql, database.Database):
        monkeypatch.setattr(each, "_fetch", counting(each._fetch))
    return counts


async def test_an_actor_reloads_for_its_own_tenants_tokens_and_for_no_other_reason(room, team, ran):
    stranger = await room.tenant("next-door")
    await stranger.create_identity(name="theirs")
    first = await team.asker.post(kind="note", body="Once", key="once")
    ran.clear()
    await stranger.revoke_token(identity="theirs")
    await team.asker.post(kind="note", body="After their revoke")
    assert await team.asker.post(kind="note", body="Once", key="once") == first
    assert ran["meters"] == 0
    await team.lead.revoke_token(identity="other")
    await team.asker.post(kind="note", body="After ours")
    assert ran["meters"] == 1


async def test_an_actor_that_knows_a_guests_token_commits_nothing_after_a_brake_of_any_side(room, team):
    admin = await room.tenant("globex")
    await team.lead.offer_share(circle="shop", partner="globex")
    await admin.accept_share(circle="shop@default")
    guest = await room.agent("guest", by=admin)
    ids = await room.sql.fetchrow(
        "SELECT tenant::text, t.id::text FROM tokens t JOIN identities i ON i.id = identity WHERE name = 'guest'"
    )

    async def post():
        """Past the door, as a command that was already on its way."""
        epoch = await room.sql.fetchval("SELECT epoch FROM brake_epoch")
        sender = Principal(guest.id, "guest", Kind.AGENT, *ids, frozenset(Right), epoch=epoch)
        await client.send(room.bus, team.circle, Post(kind="note", body="Hello"), sender)

    for human, level in ((admin, "tenant"), (team.lead, "tenant"), (team.lead, "server")):
        await post()
        await human.stop(level=level, reason="Testing")
        with refused("stopped"):
            await post()
        await human.resume(level=level)
        await guest.post(kind="note", body=f"The door has heard that the {level} was resumed")
    await admin.revoke_token(identity="guest")
    with refused("forbidden"):
        await post()


async def test_a_new_member_is_news_only_to_itself_and_to_the_pages_that_show_its_circle(room, team, ran):
    elsewhere = (await team.lead.create_circle(name="elsewhere"))["id"]
    newcomer = await room.agent("newcomer", circle="elsewhere")
    async with AsyncExitStack() as stack:
        queries = ("?watch=post.", f"?circle={elsewhere}&watch=post.")
        concerned, unconcerned = [await stack.enter_async_context(live_page(room, team.lead, q)) for q in queries]
        for page in (concerned, unconcerned):
            await page.recv()
        await team.asker.status()
        await newcomer.status()
        ran.clear()
        await team.lead.assign_role(circle="shop", identity="newcomer", role="contributor")
        await concerned.send("next")
        while "other" not in json.loads(await concerned.recv())["changes"]:
            await concerned.send("next")
        await team.asker.status()
        assert ran["token_holder"] == 0
        await newcomer.post(kind="note", body="Hello", circle="elsewhere")
        assert ran["token_holder"] == 1
        news = {"heads": {}}
        while not news["heads"]:
            await unconcerned.send("next")
            news = json.loads(await unconcerned.recv())
            assert "other" not in news["changes"]


async def test_removing_a_machine_is_news_only_to_those_who_used_it(room, team, ran):
    await team.lead.add_machine(machine="laptop")
    sensor = {"Authorization": f"Bearer {(await team.lead.add_machine(machine='desk'))['token']}"}
    await team.asker.status()
    ran.clear()
    await team.lead.remove_machine(machine="laptop")
    assert (await room.http.post("/leave", json={}, headers=sensor)).is_success
    await team.asker.status()
    assert ran["token_holder"] == 1  # the sensor's, when it asked to leave
    assert (await room.http.post("/leave", json={}, headers=sensor)).status_code == 401


async def settle(*hosts):
    """Say that it lives; give the surplus up; take what is free."""
    for host in hosts * 3:
        await host.balance()
    return [host.held for host in hosts]


async def test_only_the_share_of_a_host_that_comes_or_goes_changes_hands(servers):
    async with Connection.open(servers.nats_url, "test") as bus, anyio.create_task_group() as tasks:
        hosts, shares = [], []
        try:
            for count in range(1, 6):
                hosts.append(Partitions(bus, tasks, None, 1))
                earlier, shares = shares, await settle(*hosts)
                assert all(now <= before for now, before in zip(shares, earlier, strict=False))
                assert sorted(each for share in shares for each in share) == list(range(limits.PARTITIONS))
                assert min(map(len, shares)) == limits.PARTITIONS // count >= max(map(len, shares)) - 1
            await hosts.pop(1).hand_over()
            del shares[1]
            assert all(now >= before for now, before in zip(await settle(*hosts), shares, strict=True))
            assert sum(len(host.held) for host in hosts) == limits.PARTITIONS
        finally:
            for host in hosts:
                await host.hand_over()


@asynccontextmanager
async def two_hosts(room):
    """Both hosts, and the name and id of a circle in the partitions of each."""
    async with room.another_host() as second:
        await eventually(lambda: len(second.partitions.held) == len(room.host.partitions.held) == limits.PARTITIONS / 2)
        circles, made = {}, 0
        while len(circles) < 2:
            circle = await room.lead.create_circle(name=f"circle-{(made := made + 1)}")
            circles[partition_of(circle["id"]) in second.partitions.held] = circle
        yield (room.host, circles[False]), (second, circles[True])


@pytest.mark.slow
async def test_each_host_verifies_and_keeps_time_for_its_own_circles(room):
    async with two_hosts(room) as ((first, its_circle), (second, their_circle)):
        await second.verifier.look()
        signed = {row[0] for row in await room.sql.fetch("SELECT circle::text FROM verifications")}
        assert (their_circle["id"] in signed, its_circle["id"] in signed) == (True, False)

        for number, circle in enumerate((its_circle, their_circle)):
            agent = await room.agent(f"agent-{number}", circle=circle["circle"])
            spec = {"type": "work", "title": "Fix", "requirement": "Fix it.", "criteria": ["Fixed"]}
            task = await room.lead.create_task(circle=circle["circle"], suggested=[agent.name], **spec)
            await room.lead.approve_task(task=task["task"], spec_hash=task["spec_hash"], ok=True)
            await agent.claim_task(task=task["task"])
        async with first.timers._ticking:
            room.clock.advance(seconds=limits.CLAIM_S + 1)
            await second.timers.tick()
            assert await room.sql.fetchval("SELECT circle::text FROM tasks WHERE state = 'claimed'") == its_circle["id"]
            assert await room.sql.fetchval("SELECT count(*) FROM tasks WHERE state = 'claimed'") == 1


@pytest.mark.slow
async def test_the_database_and_the_bus_agree_on_partitions(room):
    rows = await room.sql.fetch(
        "SELECT id::text, partition_of(id) FROM (SELECT gen_random_uuid() AS id FROM generate_series(1, 1000)) ids"
    )
    assert all(partition_of(id_) == partition for id_, partition in rows)
    assert {partition for _, partition in rows} == set(range(limits.PARTITIONS))


async def test_the_verifier_needs_no_connection_of_the_commits(room, team):
    for number in range(16):  # enough for a subtree to be stored
        await team.asker.post(kind="note", body=f"{number}")
    pool = room.host.timers._db._connection
    async with AsyncExitStack() as stack:
        for _ in range(pool.get_max_size()):
            await stack.enter_async_context(pool.acquire())
        assert (await room.host.verifier.verify(team.circle, full=True)).checkpoint.size > 16


@pytest.mark.slow
async def test_a_long_log_is_read_whole_less_often(room, team, monkeypatch):
    size = (await room.host.verifier.verify(team.circle, full=True)).checkpoint.size
    monkeypatch.setattr(limits, "RECHECKED_A_DAY", size / 2.5, raising=False)
    checked = []
    for _ in range(6):
        room.clock.advance(days=1, minutes=1)
        began = room.clock()
        await room.host.verifier.look(full=True)
        checked.append(await room.sql.fetchval("SELECT full_at >= $1 FROM verifications", began))
    assert checked == [False, False, True] * 2


@pytest.mark.slow
async def test_a_full_check_and_an_export_read_each_row_a_few_times_at_most(room, team):
    await seed(room.database_url, team.circle, entries := 20_000)
    await room.sql.execute("ANALYZE")  # the statistics are what misleads the planner
    rows_read = "SELECT sum(idx_tup_fetch + seq_tup_read) FROM pg_stat_xact_user_tables"
    async with database.Database.open(room.database_url, 2) as db, db.transaction(snapshot=True) as snapshot:
        circle = await snapshot.row(STATEMENTS["VERIFICATION"], team.circle)
        await check(snapshot, db, circle, [], full=True)
        assert entries <= (by_the_check := await snapshot.value(rows_read)) <= 3 * entries
        for after in range(0, entries, limits.EXPORT_ROWS):
            await snapshot.rows(STATEMENTS["EXPORT_PAGE"], team.circle, after, entries, limits.EXPORT_ROWS, 10**9)
        assert entries <= await snapshot.value(rows_read) - by_the_check <= 3 * entries


async def test_meters_go_once_they_count_nothing(room, team):
    async def metered(scope):
        return {row[0] for row in await room.sql.fetch("SELECT key FROM meters WHERE scope = $1", scope)} - {"circle"}

    tenant = await room.sql.fetchval("SELECT id::text FROM tenants")
    await team.lead.create_circle(name="elsewhere")
    await team.lead.assign_role(circle="elsewhere", identity="asker", role="contributor")
    await team.asker.post(kind="note", body="Hello", to=["other"], circle="shop")
    await eventually(lambda: metered(tenant))
    room.clock.advance(minutes=59)
    await room.restart_host()
    await team.worker.post(kind="note", body="Within their hour")
    await room.host.sweeper.look()
    assert (await metered(team.circle), await metered(tenant)) == (
        {team.asker.id, team.other.id, team.worker.id},
        {team.other.id},
    )
    room.clock.advance(minutes=62)
    await team.lead.post(kind="note", body="Later", circle="shop")
    await room.host.sweeper.look()
    assert (await metered(team.circle), await metered(tenant)) == (set(), set())


async def test_a_pool_that_waits_costs_nothing_until_an_agent_listens(room, team, ran):
    task = await team.approved(suggested=[])
    await eventually(lambda: room.host.dispatcher._stirred or room.host.dispatcher._pools)
    await room.host.dispatcher.look()
    ran.clear()
    for _ in range(10):
        await room.host.dispatcher.tick()
    assert not ran.keys() & {"circles", "circles_with_pools", "pools_of_tenants", "signs_of_life"}

    async def offered():
        await room.host.dispatcher.tick()
        return [each["task"] for each in (await team.worker.inbox())["pointers"] if each["reason"] == "offered"]

    async with listening(room, team.worker):
        assert await eventually(offered) == [task]
    assert not ran["circles_with_pools"]


@pytest.mark.slow
async def test_the_pool_is_offered_in_the_order_in_which_it_is_claimed(room, team):
    older = await team.approved(suggested=[], priority=3)
    await team.approved(suggested=[])
    room.clock.advance(seconds=1)
    await team.lead.update_task(task=older, action="revise", priority=2)
    async with listening(room, team.worker):
        await room.host.dispatcher.look()
        assert [each["task"] for each in (await team.worker.inbox())["pointers"]] == [older]


async def test_the_notifier_leaves_a_human_alone_until_something_can_reach_her_queue(room, team):
    notifier = room.host.notifier

    async def next_look_s():
        room.clock.advance(seconds=40)
        await notifier.look(watched.human.id)
        return watched.due_s - room.clock.steady()

    async with receiving() as hook:
        await team.lead.set_webhook(url=hook.url, link="https://room.example")
        await eventually(lambda: notifier._doubted or notifier._watched)
        await notifier.call_roll()
        [watched] = notifier._watched.values()
        assert await next_look_s() > limits.QUIET_ROUND_S
        await team.claimed()
        await eventually(lambda: watched.due_s <= room.clock.steady() + 15)
        assert await next_look_s() <= 15
