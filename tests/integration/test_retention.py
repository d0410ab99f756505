"""What the sweep spares, and how it treats a jump of the clock."""

import pytest

from bus import limits

SECRET = "amqp://app:hunter22@mq"


@pytest.fixture
async def team(room):
    made = await room.team()
    await made.lead.set_circle(retention_days=7)
    return made


async def note(team, **arguments):
    return (await team.asker.post(**{"kind": "note", "body": "Done"} | arguments))["seq"]


async def erased(room, *seqs):
    """After the timers and the sweeper have had their turn."""
    room.clock.advance(hours=1)
    await room.host.timers.tick()
    await room.host.sweeper.look()
    return [(await room.lead.get_message(seq=seq)).get("withheld") == "erased" for seq in seqs]


async def test_an_ask_is_kept_and_stays_in_the_queue_until_it_is_answered(room, team):
    ask, plain = await note(team, kind="ask", to="worker"), await note(team)
    await team.worker.dismiss(up_to=plain)
    room.clock.advance(days=8)
    assert await erased(room, ask, plain) == [False, True]
    assert (await team.lead.waiting())["total"] == 1
    await team.worker.post(kind="answer", body="Yes", reply_to=ask)
    assert await erased(room, ask) == [True]


async def test_a_post_is_kept_while_it_has_a_pointer(room, team):
    handoff = await note(team, kind="handoff", to="worker")
    room.clock.advance(days=8)
    assert await erased(room, handoff) == [False]
    await team.worker.dismiss(up_to=handoff)
    assert await erased(room, handoff) == [True]


async def test_an_ask_is_kept_while_its_task_is_open(room, team):
    ask = await note(team, kind="ask", to="worker")
    task = (await team.proposed(from_ask=ask))["task"]
    await team.worker.dismiss(up_to=ask)
    room.clock.advance(days=8)
    assert await erased(room, ask) == [False]
    await team.lead.reject_task(task=task)
    assert await erased(room, ask) == [True]


@pytest.mark.parametrize("obstacle", ["open", "dated in the future"])
async def test_pages_of_posts_that_are_kept_do_not_hide_later_ones(room, team, monkeypatch, obstacle):
    monkeypatch.setattr(limits, "ERASED_PER_ENTRY", 2)
    days_ahead, to = (0, ["worker"]) if obstacle == "open" else (100, [])
    room.clock.step(days=days_ahead)
    kept = [await note(team, to=to) for _ in range(5)]
    room.clock.step(days=-days_ahead)
    later = await note(team)
    room.clock.advance(days=7)
    await room.host.timers.tick()
    room.clock.advance(days=2)
    assert await erased(room, *kept, later) == [False] * 5 + [True]


@pytest.mark.parametrize("down", [False, True], ids=["while running", "while down"])
async def test_after_a_jump_ahead_retention_and_quarantine_wait_a_day(room, team, down):
    seqs = [await note(team), await note(team, body=SECRET)]
    await room.host.timers.tick()
    if down:
        async with room.host_down():
            room.clock.step(days=8)
    else:
        room.clock.step(days=8)
    await room.host.timers.tick()
    assert await erased(room, *seqs) == [False, False]
    await room.restart_host()
    await room.host.timers.tick()
    room.clock.advance(hours=21)
    assert await erased(room, *seqs) == [False, False]
    room.clock.advance(hours=2)
    assert await erased(room, *seqs) == [True, True]


async def test_a_jump_that_is_put_right_erases_nothing_and_forgets_no_key(room, team):
    seq = await note(team, key="once")
    room.clock.step(days=400)
    assert await erased(room, seq) == [False]
    room.clock.step(days=-400)
    room.clock.advance(days=2)
    assert await erased(room, seq) == [False]
    assert await note(team, key="once") == seq


async def test_a_server_that_sleeps_every_night_still_sweeps(room, team):
    seq = await note(team)
    for _ in range(11):
        room.clock.advance(hours=8)
        await room.host.timers.tick()
        room.clock.step(hours=16)
        await room.host.timers.tick()
    assert await erased(room, seq) == [True]
