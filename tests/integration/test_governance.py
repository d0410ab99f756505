import pytest

from tests.room import refused


async def proposed(team, **change):
    made = await team.worker.govern(action="propose", text="Claims run out mid-build", **change)
    return {name: made[name] for name in ("tension", "proposal_hash")}


async def queue(team):
    return [item["what"] for item in (await team.lead.waiting())["waiting"]]


async def test_adoption_waits_for_the_consent_period_a_human_and_the_hash(room, team):
    clerk = await room.agent("clerk", role="secretary")
    first = await proposed(team, policy='{"claim_s": 60}')
    assert await team.other.reasons() == ["proposal"]
    with refused("blocked", "can object until"):
        await team.lead.adopt_proposal(**first)
    room.clock.advance(hours=25)
    with refused("forbidden", "author or a facilitator"):
        await team.other.govern(action="propose", tension=first["tension"], policy={"claim_s": 90})
    second = await proposed(team, tension=first["tension"], policy={"claim_s": 120})
    assert await queue(team) == []
    room.clock.advance(hours=25)
    assert await queue(team) == ["adoption"]
    assert "Adopt</button>" in (await room.http.get("/", headers=team.lead.headers)).text
    with refused("stale_spec"):
        await team.lead.adopt_proposal(**first)
    await room.restart_host()
    assert (await team.lead.adopt_proposal(**second))["settings"]["claim_s"] == 120
    assert [await each.reasons() for each in (team.worker, clerk, team.other)] == [["adopted"], ["adopted"], []]


async def test_an_objection_outlasts_a_new_proposal_but_not_its_author(room, team):
    made = await proposed(team, role="reader", rights="read")
    await team.other.govern(action="object", tension=made["tension"], text="Too narrow")
    assert await team.worker.reasons() == ["objection"]
    made = await proposed(team, tension=made["tension"], role="reader", rights="read,post")
    room.clock.advance(hours=25)
    [listed] = (await team.asker.govern(action="list"))["tensions"]
    assert (listed["state"], listed["objections"]) == ("objected", [{"seq": 8, "by": "other", "text": "Too narrow"}])
    await team.lead.unassign_role(identity="other")
    assert (await team.lead.adopt_proposal(**made))["rights"] == ["post", "read"]


@pytest.mark.parametrize(
    ("code", "change"),
    [
        ("forbidden", {"role": "boss", "rights": ["read", "approve"]}),
        ("invalid", {"role": "lead-link", "rights": ["read"]}),
        ("invalid", {"policy": {"quota_factor": 11}}),
        ("invalid", {"policy": {"circle_posts_per_hour": 10**6}}),
        ("invalid", {"policy": "{no"}),
        ("invalid", {}),
    ],
)
async def test_no_proposal_gives_a_humans_right_or_lifts_the_servers_limits(team, code, change):
    with refused(code):
        await proposed(team, **change)
    assert (await team.worker.govern(action="list"))["tensions"] == []


async def test_a_delegation_changes_nothing_until_a_human_confirms_it(team):
    task = await team.claimed()
    with refused("forbidden", "assignee"):
        await team.other.update_task(task=task, action="delegate", to="asker")
    await team.worker.update_task(task=task, action="delegate", to="other", reason="They know the cart")
    assert (await queue(team), await team.other.reasons()) == (["delegation"], [])
    await team.lead.decline_delegation(task=task)
    assert (await queue(team), await team.worker.reasons()) == ([], ["declined"])
    await team.worker.update_task(task=task, action="delegate", to="other")
    assert (await team.lead.reassign_task(task=task))["assignee"] == "other"
    assert [await queue(team), await team.worker.reasons(), await team.other.reasons()] == [
        [],
        ["reassigned"],
        ["assigned"],
    ]
