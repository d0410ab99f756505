"""What was ended stays ended, and a record says who else has held a human's token."""

import pytest

from actors.chain.proof import verify_proof
from actors.chain.verify import Trust, read_header
from tests.channels import receiving
from tests.room import Human, browser_of, refused


async def redeemed(room, invite, **body):
    return await room.http.post("/join", json=body, headers={"Authorization": f"Bearer {invite}"})


@pytest.mark.parametrize(
    ("op", "arguments"),
    [
        ("rotate_token", {"identity": "nina"}),
        ("revoke_token", {"identity": "nina"}),
        ("revoke_token", {"identity": "worker"}),
        ("create_identity", {"name": "accomplice", "kind": "human", "admin": True}),
        ("invite_machine", {"machine": "lair", "identities": ["worker"]}),
        ("make_link", {}),
        ("set_webhook", {"url": "https://example.org/hook", "link": "https://example.org"}),
    ],
)
async def test_a_token_in_its_grace_period_issues_and_ends_nothing(room, team, op, arguments):
    old = await room.human("nina", admin=True)
    browser = await browser_of(room, old)
    new = Human(room.http, "nina", (await old.rotate_token(identity="nina"))["token"])
    for replaced in (old, browser):
        with refused("forbidden", match="has been replaced"):
            await replaced.call(op, arguments)
    assert (await old.status())["name"] == "nina"
    await new.call(op, arguments)


async def test_an_invite_ends_with_the_token_that_made_it_and_with_its_machine(room, team):
    nina = await room.human("nina", admin=True)
    hers = (await nina.invite_machine(machine="lair", identities=["worker"]))["invite"]
    await room.lead.revoke_token(identity="nina")
    await room.lead.add_machine(machine="laptop")
    spare = (await room.lead.invite_machine(machine="laptop", identities=["worker"]))["invite"]
    await room.lead.remove_machine(machine="laptop")
    assert [(await redeemed(room, invite)).status_code for invite in (hers, spare)] == [403, 403]


async def test_the_invites_and_the_webhook_of_a_stolen_laptop_end_with_its_removal(room, team):
    thief = await room.colleague("nina")
    way_back = (await thief.invite_human(name="nina"))["invite"]
    async with receiving() as hook:  # only the owner could set a webhook on this machine through the API
        await room.sql.execute(
            "INSERT INTO channels (identity, url, link) SELECT id, $1, $1 FROM identities WHERE name = 'nina'",
            hook.origin,
        )
        await room.lead.remove_machine(machine="nina-1")
    assert (await redeemed(room, way_back)).status_code == 403
    nina = await room.colleague("nina", circle=None)
    assert (await nina.account())["webhook"] is None


async def test_an_invite_ends_as_soon_as_its_token_is_replaced(room, team):
    old = await room.human("nina")
    invites = [
        (await each.invite_machine(machine="lair", identities=["finch"]))["invite"]
        for each in (old, await browser_of(room, old))
    ]
    await old.rotate_token(identity="nina", grace_s=600)
    assert [(await redeemed(room, invite)).status_code for invite in invites] == [403, 403]


async def test_an_invite_is_taken_again_only_with_the_same_key_and_that_ends_the_first_tokens(room, team):
    invite = (await room.lead.invite_machine(machine="laptop", identities=["finch"]))["invite"]
    first = (await redeemed(room, invite, key="mine")).json()["tokens"]["finch"]
    assert [(await redeemed(room, invite, **body)).status_code for body in ({}, {"key": "theirs"})] == [403, 403]
    second = (await redeemed(room, invite, key="mine")).json()["tokens"]["finch"]
    asked = [await room.http.get("/standing", headers={"Authorization": f"Bearer {each}"}) for each in (first, second)]
    assert [response.status_code for response in asked] == [401, 200]


async def test_of_two_rotations_at_once_only_one_finishes(room, team):
    first, second = [await room.lead.rotate_token(identity="worker", keep_old=True) for _ in "12"]
    await room.lead.finish_rotation(identity="worker", token_id=second["token_id"], grace_s=0)
    with refused("conflict"):
        await room.lead.finish_rotation(identity="worker", token_id=first["token_id"], grace_s=0)
    assert (await room.http.get("/standing", headers={"Authorization": f"Bearer {second['token']}"})).is_success


async def test_a_webhook_ends_with_its_human_and_does_not_come_back(room, team):
    nina = await room.human("nina")
    await nina.set_webhook(url="https://example.org/hook", link="https://example.org")
    await room.lead.revoke_token(identity="nina")
    again = Human(room.http, "nina", (await room.lead.rotate_token(identity="nina"))["token"])
    assert (await again.account())["webhook"] is None


@pytest.mark.parametrize("disguise", ["none", "rotating again", "a browser"])
async def test_a_proof_names_whoever_issued_the_approvers_token(room, team, disguise):
    await room.human("nina")
    mallory = await room.human("mallory", circle=None, admin=True)
    posing = Human(room.http, "nina", (await mallory.rotate_token(identity="nina"))["token"])
    if disguise == "rotating again":
        posing = Human(room.http, "nina", (await posing.rotate_token(identity="nina"))["token"])
    elif disguise == "a browser":
        posing = await browser_of(room, posing)
    task = await team.proposed()
    await posing.approve_task(task=task["task"], spec_hash=task["spec_hash"])
    await room.lead.ok_task(task=task["task"], spec_hash=task["spec_hash"])
    steps = verify_proof(*read_header((await room.lead.get_proof(task=task["task"]))["lines"]), Trust())["steps"]
    assert [(step["by"], step.get("token_issued_by")) for step in steps] == [
        ("asker", None),
        ("nina", "mallory"),
        ("lead", None),
    ]
