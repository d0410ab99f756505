"""Quarantine and erasure, and where words never go."""

import json
import logging

import pytest

from actors.chain.export import header_line
from actors.chain.verify import Broken, verify_export
from ops.client.wake.wake_line import wake_line
from tests.room import refused
from tests.waiting import eventually

MARKER = "Zugzwang"
SECRET = "gh" + "p_" + "q7Rk2ZpV9wLx4TbN8cYh3MfD6gJs1AeU5oKi"


async def exported(human):
    page = await human.export_page()
    return [header_line(page["circle"], page["size"], page["head"]), *page["lines"]]


async def test_a_post_with_a_secret_waits_masked_until_a_human_releases_it(team):
    posted = await team.asker.post(kind="ask", body=f"Is {SECRET[:9]}\u200b{SECRET[9:]} right?", to="worker")
    assert (posted["quarantined"], posted["patterns"], posted["recipients"]) == (True, ["github"], [])
    assert await team.worker.reasons() == []
    assert (await team.worker.get_message(seq=posted["seq"]))["withheld"] == "quarantined"
    [waiting], [held] = (await team.lead.waiting())["waiting"], (await team.lead.list_quarantine())["quarantine"]
    assert waiting["text"] == held["body"] == "Is [masked: github] right?"
    verify_export(before := await exported(team.lead))
    assert SECRET not in str(before)

    await team.lead.release_content(seq=posted["seq"])
    assert await team.worker.reasons() == ["ask"]
    assert SECRET in (await team.worker.get_message(seq=posted["seq"]))["body"]
    assert (await team.lead.waiting())["waiting"] == []
    with pytest.raises(Broken, match=f"seq {posted['seq']}"):  # quarantine no longer explains its absence
        verify_export([(after := await exported(team.lead))[0], *before[1:], after[-1]])


async def test_what_nobody_releases_is_erased_after_seven_days(room, team):
    seq = (await team.asker.post(kind="note", body=SECRET))["seq"]
    room.clock.advance(days=7, seconds=1)
    await room.host.timers.tick()
    assert (await team.lead.get_message(seq=seq))["withheld"] == "erased"
    assert SECRET not in await room.dump()


async def test_a_secret_in_any_other_field_is_refused(room, team):
    task = await team.claimed()
    for call in (
        team.proposed(criteria=["Works", f"Uses {SECRET}"]),
        team.worker.complete_task(task=task, evidence=[SECRET]),
        team.lead.stop(level="tenant", reason=f"{SECRET} leaked"),
    ):
        with refused("secret_found", "github"):
            await call
    assert SECRET not in await room.dump()


async def test_only_a_moderator_releases_or_erases(room, team):
    seq, member = (
        (await team.asker.post(kind="note", body=SECRET))["seq"],
        await room.human("member", role="contributor"),
    )
    for call in (member.release_content(seq=seq), member.erase_content(seq=seq), member.list_quarantine()):
        with refused("forbidden"):
            await call


async def test_words_stay_in_their_one_table_and_erasure_leaves_none(room, team, caplog):
    caplog.set_level(logging.DEBUG, "actors")
    heard = []

    async def listen(message):
        heard.append(message.data.decode())

    async with room.bus.subscription("room.event.>", listen), room.bus.subscription("room.inbox.>", listen):
        ask = (await team.asker.post(kind="ask", body=MARKER, to="worker", key=MARKER))["seq"]
        leak = (await team.asker.post(kind="note", body=f"{MARKER} {SECRET}", to="worker"))["seq"]
        proposed = await team.proposed(title=MARKER, requirement=MARKER, criteria=[MARKER])
        task = proposed["task"]
        await team.lead.approve_task(task=task, spec_hash=proposed["spec_hash"], note=MARKER, ok=True)
        await team.lead.reassign_task(task=task, assign="worker", note=MARKER)
        await team.worker.claim_task(task=task, key=f"{MARKER}!")
        await team.worker.complete_task(task=task, evidence=[MARKER])
        await team.asker.review_task(task=task, verdict="reject", reason=MARKER)
        with refused("forbidden"):
            await team.other.update_task(task=task, action="cancel", reason=MARKER)
        with refused("not_found"):
            await team.other.post(circle="elsewhere", kind="note", body=MARKER)
        pointers = (await team.worker.inbox())["pointers"]
        await eventually(lambda: any("action.refused" in each for each in heard))

    async def audit():
        return [row for row in (await team.lead.list_audit())["audit"] if row["code"]]

    metrics = (await room.http.get("/metrics")).text
    assert MARKER not in json.dumps([heard, pointers, wake_line("worker", pointers), await eventually(audit), metrics])
    assert MARKER not in caplog.text + await room.dump(without="contents")
    seen = [await team.worker.read(limit=200), await team.asker.status(), await exported(team.lead)]
    assert MARKER in str(seen)
    assert SECRET not in str(seen)

    assert SECRET in await room.dump()
    for erased in ({"seq": ask}, {"seq": leak}, {"task": task}):
        await team.lead.erase_content(**erased)
    dump = await room.dump()
    assert MARKER not in dump
    assert SECRET not in dump
    verify_export(await exported(team.lead))
    with refused("wrong_state", "erased"):
        await team.worker.claim_task(task=task)
