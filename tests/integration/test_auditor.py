"""What an auditor gets: one signed file with the decisions of some days, and a commit by its short hash."""

import json
from datetime import timedelta

import pytest

from actors.chain.decisions import verify_decisions
from actors.chain.verify import Broken, Trust, read_header
from bus.signing.checkpoints import VerifierKey
from tests.room import refused

pytestmark = pytest.mark.anyio
COMMIT = "5f2a8c1e9b7d4a6c3e1f0a2b4c6d8e0f1a3b5c7d"


def between(room, first_day, last_day):
    return {
        name: (room.clock() + timedelta(days=days)).isoformat()
        for name, days in (("since", first_day), ("until", last_day))
    }


async def exported(human, days):
    page, lines = {"next": ""}, []
    while page["next"] is not None:
        page = await human.export_decisions(**days, cursor=page["next"])
        lines += page["lines"]
    return lines


async def test_the_file_has_the_ranges_decisions_of_all_circles_in_words_and_shows_any_change(room, team, monkeypatch):
    monkeypatch.setattr("bus.limits.PAGE_ITEMS", 2)
    await team.approved(title="Too early")
    room.clock.advance(days=3)
    await team.approved(title="In range")
    mara = await room.human("mara", None, admin=True)
    await mara.create_circle(name="private")
    await mara.assign_role(identity="worker")
    task = await mara.create_task(type="question", title="Hidden", requirement="R", criteria="C", suggested="worker")
    await mara.approve_task(task=task["task"], spec_hash=task["spec_hash"], note="Hidden too")
    await (await room.tenant("other")).create_circle(name="foreign")
    lines = await exported(team.lead, between(room, -1, 1))
    decisions = [each["decision"] for each in map(json.loads, lines) if "decision" in each]
    assert [f"{each['circle']}: {each['who']} {each['says']}" for each in decisions] == [
        "shop: lead approved “In range” for worker",
        "shop: lead gave “In range” the terminal ok",
        "private: mara approved a task whose title cannot be shown for worker",
    ]
    assert decisions[2]["token_issued_by"] == "lead"
    assert "made the identity mara" in "".join(lines)
    assert [word for word in ("Hidden", "foreign", "made the identity worker") if word in "".join(lines)] == []

    trust = Trust([VerifierKey.parse((await team.lead.list_keys())["keys"][0]["key"])])
    assert verify_decisions(*read_header(lines), trust)["decisions"] == 3
    edited = [line.replace("mara", "lead") for line in lines]
    for changed in (lines[:-1], [lines[0], *lines[2:]], [*lines, lines[1]], edited):
        with pytest.raises(Broken):
            verify_decisions(*read_header(changed), trust)


async def test_only_an_admin_gets_it_and_a_cursor_serves_only_its_own_export(room, team):
    days = between(room, -1, 1)
    with refused("forbidden"):
        await exported(await room.human("mara"), days)
    cursor = (await team.lead.export_decisions(**days))["next"]
    for other in (
        between(room, -2, 1) | {"cursor": cursor},
        days | {"cursor": (await team.lead.get_checkpoint())["checkpoint"]},
    ):
        with refused("invalid", "cursor"):
            await team.lead.export_decisions(**other)


async def test_a_commit_is_found_by_any_start_of_its_hash(team):
    await team.worker.complete_task(task=(task := await team.claimed()), evidence=f"In commit {COMMIT}.")
    for query in (COMMIT[:7], COMMIT[:8].upper(), f"commit {COMMIT[:12]}", COMMIT):
        assert [each["task"] for each in (await team.lead.read(query=query))["entries"]] == [task]
    assert (await team.lead.read(query=f"{COMMIT[:7]}00"))["entries"] == []
