"""The fence, the receipts and the leases."""

import asyncio
import time
import uuid
from collections import Counter
from unittest.mock import AsyncMock

import pytest

from actors.circle.actor import CircleActor
from actors.rules.model.receipts import Key, Order
from actors.store import circles as store
from actors.store.database import Away, Database
from actors.store.migrate import MIGRATIONS, TooNew, migrate
from bus import limits
from bus.access.identity import Kind, Principal, Right
from bus.contract.posts import Post
from bus.contract.tasks import ClaimTask
from bus.transport import client
from tests.room import refused
from tests.waiting import eventually


@pytest.fixture
async def new_actor(room, team):
    """Actors of the team's circle that hold no lease, like those of a host that was frozen and thawed."""
    async with Database.open(room.database_url, 4) as db:
        yield lambda: CircleActor(team.circle, db, room.bus, room.clock)


@pytest.fixture
async def order(room, team):
    """Orders from the human, whom no quota limits, or from an agent."""

    async def make(command, by="lead", left_s=10):
        row = await room.sql.fetchrow(
            "SELECT i.id::text, name, kind, tenant::text, t.id::text AS token"
            " FROM identities i JOIN tokens t ON t.identity = i.id WHERE name = $1",
            by,
        )
        principal = Principal(row["id"], by, Kind(row["kind"]), row["tenant"], row["token"], frozenset(Right))
        key = Key.of(principal.id, command.key or uuid.uuid4().hex, command)
        return Order(str(uuid.uuid4()), principal, command, key, time.time() + left_s)

    return make


async def bodies(team):
    return [entry["body"] for entry in (await team.lead.read(kind="note", limit=200))["entries"]]


async def test_two_live_actors_cannot_fork_a_circle_or_double_a_command(team, new_actor, order):
    orders = [await order(Post(kind="note", body=str(number))) for number in range(60)]

    async def work_through(actor, mine):
        return {each.id: (await actor.handle([each]))[each.id]["result"]["seq"] for each in mine}

    one, other = await asyncio.gather(work_through(new_actor(), orders), work_through(new_actor(), orders[::-1]))
    assert one == other
    assert len(set(one.values())) == 60
    assert Counter(await bodies(team)) == Counter(map(str, range(60)))


async def test_an_actor_that_is_behind_decides_on_the_present(team, new_actor, order):
    task = (await team.proposed())["task"]
    stale = new_actor()
    await stale.handle([await order(Post(kind="note", body="loads the circle"))])
    await team.lead.approve_task(task=task, spec_hash=(await team.lead.get_task(task=task))["spec_hash"], ok=True)
    [reply] = (await stale.handle([await order(ClaimTask(task=task), "worker")])).values()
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


async def test_a_copy_of_a_refused_command_cannot_succeed_later(team, new_actor, order):
    proposed = await team.proposed()
    claim = await order(ClaimTask(task=proposed["task"]), "worker")
    no = await new_actor().handle([claim])
    await team.lead.approve_task(task=proposed["task"], spec_hash=proposed["spec_hash"], ok=True)
    assert await new_actor().handle([claim]) == no
    assert no[claim.id]["refusal"]["code"] == "wrong_state"


async def test_a_command_past_its_deadline_is_not_applied(team, new_actor, order):
    [reply] = (await new_actor().handle([await order(Post(kind="note", body="late"), left_s=-1)])).values()
    assert reply["refusal"]["code"] == "unavailable"
    assert await bodies(team) == []


async def test_a_commit_whose_answer_is_lost_is_found_again(team, monkeypatch):
    commit = store.commit

    async def lose_the_answer(*arguments):
        monkeypatch.undo()
        await commit(*arguments)
        raise Away("ConnectionDoesNotExistError")

    monkeypatch.setattr(store, "commit", lose_the_answer)
    await team.asker.post(kind="note", body="once", to="worker")
    assert (await bodies(team), await team.worker.reasons()) == (["once"], ["note"])


@pytest.fixture
async def ahead(new_actor, order, monkeypatch):
    """An actor that has just handled one post, and was shown the next batch while it wrote that."""

    async def prepare(following, *, first=None, fail=False):
        actor, commit = new_actor(), store.commit

        async def show_the_next(*arguments):
            monkeypatch.undo()
            actor.decide_ahead(following)
            if fail:
                raise Away("ConnectionDoesNotExistError")
            await commit(*arguments)

        monkeypatch.setattr(store, "commit", show_the_next)
        await actor.handle([first or await order(Post(kind="note", body="first"))])
        return actor

    return prepare


@pytest.mark.parametrize(("fail", "look_ups"), [(False, 0), (True, 1)])
async def test_a_batch_decided_ahead_stands_only_if_the_one_before_committed(
    room, team, ahead, order, monkeypatch, fail, look_ups
):
    following = [await order(Post(kind="note", body=body, to="worker")) for body in "ab"]
    actor = await ahead(following, fail=fail)
    monkeypatch.setattr(store, "look_up", spy := AsyncMock(wraps=store.look_up))
    await actor.handle(following)
    assert spy.await_count == look_ups
    assert (await bodies(team), await team.worker.reasons()) == (["first", "a", "b"], ["note", "note"])


async def test_a_batch_decided_ahead_gives_way_to_other_orders_and_other_writers(team, ahead, order):
    a, b, c = [await order(Post(kind="note", body=body)) for body in "abc"]
    await (await ahead([a])).handle([b])
    actor = await ahead([c])
    await team.asker.post(kind="note", body="between")
    await actor.handle([c])
    assert await bodies(team) == ["first", "b", "first", "between", "c"]


async def test_a_retry_that_was_decided_ahead_is_not_doubled(team, ahead, order):
    first, retry = [await order(Post(kind="note", body="once", key="k")) for _ in range(2)]
    replies = await (await ahead([retry], first=first)).handle([retry])
    assert await bodies(team) == ["once"]
    assert replies[retry.id]["result"]["seq"] == (await team.lead.read())["head"]


async def test_a_reply_to_a_post_of_the_batch_before_finds_it(team, ahead, order):
    seq = (await team.lead.read())["head"] + 1
    reply = await order(Post(kind="note", body="reply", reply_to=seq))
    assert (await (await ahead([reply])).handle([reply]))[reply.id]["result"]["seq"] == seq + 1


async def test_a_command_that_trips_a_constraint_harms_no_other_in_its_batch(room, team, new_actor, order):
    await room.sql.execute("ALTER TABLE contents ADD CHECK (words NOT LIKE '%poison%')")
    orders = [await order(Post(kind="note", body=body)) for body in ("before", "poison", "after")]
    replies = await new_actor().handle(orders)
    assert replies[orders[1].id]["refusal"]["code"] == "internal"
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
    lead = (await order(Post(kind="note", body="x"))).principal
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


async def test_migrating_twice_changes_nothing_and_a_newer_database_is_left_alone(room, team):
    await asyncio.gather(migrate(room.database_url), migrate(room.database_url))
    assert await room.sql.fetchval("SELECT count(*) FROM migrations") == len(MIGRATIONS)
    await room.sql.execute("INSERT INTO migrations VALUES ($1)", len(MIGRATIONS) + 1)
    with pytest.raises(TooNew):
        await migrate(room.database_url)
