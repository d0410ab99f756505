"""Each command happens once, whatever becomes of its copies, its host or its commit."""

import asyncio
import time
import uuid
from collections import Counter
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import replace
from urllib.parse import urlsplit

import anyio
import pytest

from actors.circle.actor import CircleActor
from actors.circle.mailroom import Mailroom
from actors.runtime import database_watch
from actors.store.database import Database
from actors.store.migrate import MIGRATIONS, REVISIONS, ROUTINES, TooNew, migrate
from bus import limits
from bus.access.tokens import fingerprint
from bus.contract.base import Envelope
from bus.contract.directory import CheckToken
from bus.contract.posts import Post
from bus.contract.tasks import ClaimTask
from bus.transport import client, subjects
from bus.wire import dumps, loads
from tests.room import refused
from tests.waiting import PATIENCE_S, eventually


@pytest.fixture
def order(room, team):
    """A command as a door puts it on the bus. Sending the same one again is a copy."""

    async def make(command, by="lead", left_s=PATIENCE_S):
        holder = await client.ask(room.bus, CheckToken(fingerprint=fingerprint(getattr(team, by).token)))
        id_, deadline = str(uuid.uuid4()), time.time() + left_s
        return Envelope(command.op, command.arguments(), holder["principal"], id_, id_, deadline)

    return make


async def reply_to(room, subject, envelope):
    replies = asyncio.Queue()
    with room.bus.reply_subject(replies.put_nowait) as reply, room.bus.reply_subject(lambda _: None) as ack:
        await room.bus.publish(subject, dumps(replace(envelope, reply=reply)), ack)
        return loads((await asyncio.wait_for(replies.get(), PATIENCE_S)).data)


@asynccontextmanager
async def thawed_host(room, circle):
    """A host that was frozen, and still takes commands without its lease. Yields the subject that reaches it."""
    async with Database.open(room.database_url, 4) as db, anyio.create_task_group() as tasks:
        mailroom = Mailroom(room.bus, tasks, lambda id_: CircleActor(id_, db, room.bus, room.clock))
        async with room.bus.subscription(subject := f"thawed.{circle}", mailroom.accept):
            yield subject
        tasks.cancel_scope.cancel()


@asynccontextmanager
async def losing_one_answer(url, to):
    """A relay to the database. It hangs up in place of the first answer to a statement with these bytes."""
    address, lost = urlsplit(url), asyncio.Event()

    async def relay(reader, writer):
        from_database, to_database = await asyncio.open_connection(address.hostname, address.port)
        doomed = False

        async def pump(source, sink):
            nonlocal doomed
            with suppress(ConnectionError), closing(sink):
                while (data := await source.read(65536)) and not (doomed and sink is writer):
                    if to in data and not lost.is_set():
                        doomed = True
                        lost.set()
                    sink.write(data)

        await asyncio.gather(pump(reader, to_database), pump(from_database, writer))

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as server:
        yield url.replace(f":{address.port}/", f":{server.sockets[0].getsockname()[1]}/"), lost


async def bodies(team):
    return [entry["body"] for entry in (await team.lead.read(kind="note", limit=200))["entries"]]


async def test_an_actor_that_is_behind_decides_on_the_present(room, team, order):
    proposed = await team.proposed()
    async with thawed_host(room, team.circle) as thawed:
        await reply_to(room, thawed, await order(Post(kind="note", body="loads the circle"), "worker"))
        await team.lead.approve_task(task=proposed["task"], spec_hash=proposed["spec_hash"], ok=True)
        reply = await reply_to(room, thawed, await order(ClaimTask(task=proposed["task"]), "worker"))
    assert reply["result"]["state"] == "claimed"


async def test_a_retry_with_its_key_gives_the_same_result_and_one_entry(team):
    task = await team.approved()
    for call in (
        lambda: team.asker.post(kind="ask", body="once", to="other", key="post"),
        lambda: team.proposed(key="proposal"),
        lambda: team.worker.claim_task(task=task, key="claim"),
    ):
        first, head = await call(), (await team.lead.read())["head"]
        assert await asyncio.gather(call(), call()) == [first, first]
        assert (await team.lead.read())["head"] == head
    assert await team.other.reasons() == ["ask"]


async def test_a_key_binds_its_arguments_its_identity_and_only_a_success(room, team):
    with refused("not_found"):
        await team.asker.post(kind="note", body="a", to="nobody", key="k")
    first = await team.asker.post(kind="note", body="a", key="k")
    with refused("conflict"):
        await team.asker.post(kind="note", body="b", key="k")
    assert (await team.other.post(kind="note", body="b", key="k"))["seq"] > first["seq"]
    room.clock.advance(days=7, seconds=1)
    await room.host.timers.tick()
    assert (await team.asker.post(kind="note", body="b", key="k"))["seq"] > first["seq"]


async def test_a_copy_of_a_refused_command_cannot_succeed_later(room, team, order):
    proposed, stream = await team.proposed(), subjects.command(team.circle)
    claim = await order(ClaimTask(task=proposed["task"]), "worker")
    no = await reply_to(room, stream, claim)
    await team.lead.approve_task(task=proposed["task"], spec_hash=proposed["spec_hash"], ok=True)
    assert await reply_to(room, stream, claim) == no
    assert no["refusal"]["code"] == "wrong_state"


async def test_a_command_past_its_deadline_is_not_applied(room, team, order):
    reply = await reply_to(room, subjects.command(team.circle), await order(Post(kind="note", body="late"), left_s=-1))
    assert reply["refusal"]["code"] == "unavailable"
    assert await bodies(team) == []


async def test_a_commit_whose_answer_is_lost_is_found_again(room, team):
    async with losing_one_answer(room.database_url, to=b"just once") as (url, lost):
        direct, room.database_url = room.database_url, url
        await room.restart_host()
        await team.asker.post(kind="note", body="just once", to="worker")
        room.database_url = direct
        await room.restart_host()
    assert lost.is_set()
    assert (await bodies(team), await team.worker.reasons()) == (["just once"], ["note"])


async def test_a_command_that_trips_a_constraint_harms_no_other_in_its_batch(room, team, order):
    await room.sql.execute("ALTER TABLE contents ADD CHECK (words NOT LIKE '%poison%')")
    orders = [await order(Post(kind="note", body=body)) for body in ("before", "poison", "after")]
    async with room.host_down():  # so that all three wait together
        replies = asyncio.gather(*(reply_to(room, subjects.command(team.circle), each) for each in orders))
        await eventually(lambda: room.queued_commands(3))
    assert (await replies)[1]["refusal"]["code"] == "internal"
    assert await bodies(team) == ["before", "after"]


async def test_with_no_answer_in_time_the_caller_gets_a_key_to_retry_with(room, team, monkeypatch):
    monkeypatch.setattr(limits, "COMMAND_DEADLINE_S", 0.3)
    async with room.sql.transaction():
        await room.sql.execute("SELECT FROM circles FOR UPDATE")
        with refused("unconfirmed") as caught:
            await team.asker.post(kind="note", body="once")
    monkeypatch.undo()
    await team.asker.post(kind="note", body="once", key=caught.value.details["key"])
    assert await bodies(team) == ["once"]


async def test_a_full_circle_refuses_at_once_and_its_neighbour_goes_on(room, team, order):
    await team.lead.create_circle(name="neighbour")
    lead = Envelope.decode(dumps(await order(Post(kind="note", body="x")))).principal
    async with room.sql.transaction():
        await room.sql.execute("SELECT FROM circles WHERE name = 'shop' FOR UPDATE")
        flood = [
            asyncio.create_task(client.send(room.bus, team.circle, Post(kind="note", body="x"), lead))
            for _ in range(limits.QUEUED_COMMANDS + 20)
        ]
        await eventually(lambda: sum(sent.done() for sent in flood) == 20)
        assert {sent.exception().code for sent in flood if sent.done()} == {"unavailable"}
        assert (await team.lead.post(kind="note", body="hello", circle="neighbour"))["seq"] == 3
    await asyncio.wait(flood)
    assert (
        await room.sql.fetchval("SELECT count(*) FROM entries WHERE kind = 'post.note'") == limits.QUEUED_COMMANDS + 1
    )


async def test_hosts_share_the_partitions_and_take_back_those_of_one_that_leaves(room, team):
    async with room.another_host() as second:
        await eventually(lambda: len(second.partitions.held) == len(room.host.partitions.held) == limits.PARTITIONS / 2)
        assert not second.partitions.held & room.host.partitions.held
        await team.asker.post(kind="note", body="with two hosts")
    await team.asker.post(kind="note", body="with one again")
    await eventually(lambda: len(room.host.partitions.held) == limits.PARTITIONS)


async def test_when_all_hosts_lose_the_database_at_once_one_stays_to_say_so(room, monkeypatch):
    monkeypatch.setattr(database_watch, "CUT_OFF_S", 0)  # no answer comes so soon
    async with room.another_host() as second, Database.open(room.database_url, 1) as db:
        hosts = room.host.partitions, second.partitions
        await asyncio.gather(*(database_watch.DatabaseWatch(db, each, seats=[]).look() for each in hosts))
        assert not all(each.resting for each in hosts)
        monkeypatch.undo()


async def test_migrating_twice_changes_nothing_and_a_newer_database_is_left_alone(room, team):
    await asyncio.gather(migrate(room.database_url), migrate(room.database_url))
    assert await room.sql.fetchval("SELECT count(*) FROM migrations") == len(MIGRATIONS)
    await room.sql.execute("INSERT INTO migrations VALUES ($1)", len(MIGRATIONS) + 1)
    with pytest.raises(TooNew):
        await migrate(room.database_url)


async def test_an_older_host_leaves_newer_routines_alone_though_the_schema_is_the_same(room, monkeypatch, tmp_path):
    (changed := tmp_path / "changed.sql").write_text(
        "CREATE OR REPLACE FUNCTION numbers(list jsonb) RETURNS bigint[] LANGUAGE sql RETURN ARRAY[7::bigint]"
    )
    with monkeypatch.context() as newer:
        newer.setattr("actors.store.migrate.ROUTINES", [*ROUTINES, changed])
        newer.setattr("actors.store.migrate.REVISIONS", [*REVISIONS, "its digest"])
        await migrate(room.database_url)
    with pytest.raises(TooNew, match="SQL routines"):
        await migrate(room.database_url)
    assert await room.sql.fetchval("SELECT numbers('[1]')") == [7]


async def test_two_live_hosts_cannot_fork_a_circle_or_double_a_command(room, team, order):
    orders = [await order(Post(kind="note", body=str(number))) for number in range(60)]

    async def work_through(subject, mine):
        return {each.id: (await reply_to(room, subject, each))["result"]["seq"] for each in mine}

    async with thawed_host(room, team.circle) as thawed:
        ways = work_through(subjects.command(team.circle), orders), work_through(thawed, orders[::-1])
        one, other = await asyncio.gather(*ways)
    assert one == other
    assert len(set(one.values())) == 60
    assert Counter(await bodies(team)) == Counter(map(str, range(60)))
