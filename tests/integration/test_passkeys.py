"""Passkeys: what one must sign, what a token can no longer do, and what a proof then shows."""

import json
import uuid

import pytest

from actors.chain.proof import verify_proof
from actors.chain.signatures import signed_by
from actors.chain.verify import Broken, Trust, read_header
from actors.directory.passkeys import recover
from actors.store.database import Database
from bus.access.tokens import fingerprint
from bus.contract.catalog import API
from bus.refusals import Refusal
from tests.authenticator import PRESENT, Authenticator, challenge_for, sending, signed_in
from tests.dialogs import Laptop
from tests.room import Human, browser_of, refused


@pytest.fixture
async def key(room, team):
    key = Authenticator()
    key.browser = await key.enrol(room, await team.lead.make_link(enrols=True))
    return key


async def proposed(team, **spec):
    task = await team.proposed(**spec)
    return {"task": task["task"], "spec_hash": task["spec_hash"]}


async def steps_of(team, task, *passkeys):
    lines = (await team.lead.get_proof(task=task))["lines"]
    return {step["kind"]: step for step in verify_proof(*read_header(lines), Trust(passkeys=[*passkeys]))["steps"]}


async def test_one_touch_approves_work_and_the_proof_names_the_passkey(team, key):
    task = await proposed(team)
    await key.touch(key.browser, "approve_task", **task)
    await key.touch(key.browser, "reassign_task", task=task["task"], assign="other")
    await team.other.claim_task(task=task["task"])
    await team.other.complete_task(task=task["task"], evidence=["Done"])
    await key.touch(key.browser, "review_task", task=task["task"], verdict="accept")
    steps = await steps_of(team, task["task"], key.fingerprint)
    signed = {kind for kind, step in steps.items() if step.get("passkey") == key.fingerprint}
    assert signed == {"task.approved", "task.ok", "task.reassigned", "task.done"}
    with pytest.raises(Broken, match="did not approve"):
        await steps_of(team, task["task"], "0" * 32)
    assert "action.refused" not in {entry["kind"] for entry in (await team.lead.read(limit=50))["entries"]}


async def test_an_assertion_counts_once_for_one_decision_from_its_origin_with_its_user_verified(room, team, key):
    task, another = await proposed(team), await proposed(team, title="Another")
    wanted = await challenge_for(team.lead, "approve_task", **task)
    good = key.sign(wanted)
    for header, arguments in (
        (good, another),
        (good, task | {"assign": "other"}),
        (key.sign(wanted, origin="https://room.example.com:3000"), task),
        (key.sign(wanted, flags=PRESENT), task),
        (Authenticator().sign(wanted), task),
    ):
        with refused("forbidden", "did not sign exactly this"):
            await sending(team.lead, header).approve_task(**arguments)
    for odd in ({}, json.loads(good) | {"nonce": "9" * 400}, json.loads(good) | {"credential": "\0"}):
        with refused("invalid"):
            await sending(team.lead, json.dumps(odd)).approve_task(**task)
    await sending(team.lead, good).approve_task(**task)

    away = {"task": task["task"], "assign": "other"}
    once = sending(team.lead, key.sign(await challenge_for(team.lead, "reassign_task", **away)))
    await once.reassign_task(**away)
    await key.touch(team.lead, "reassign_task", task=task["task"], assign="worker")
    await room.restart_host()
    with refused("forbidden", "used already"):
        await once.reassign_task(**away)
    late = sending(team.lead, key.sign(await challenge_for(team.lead, "reassign_task", **away)))
    room.clock.advance(minutes=6)
    with refused("forbidden", "five minutes"):
        await late.reassign_task(**away)


async def test_a_thief_with_her_token_and_her_browser_gets_no_work_claimed(room, team):
    """Every operation is tried with the arguments that would help most. None may yield an approver or a claim."""
    await team.lead.create_circle(name="yard")
    await team.lead.assign_role(circle="yard", identity="worker")
    await team.lead.set_circle(circle="yard", terminal_ok=False)
    await team.lead.approve_task(**(half := await proposed(team)))
    spec = {"type": "work", "title": "Mine", "requirement": "Mine", "criteria": ["Mine"], "suggested": ["worker"]}
    unguarded = await team.lead.create_task(circle="yard", **spec)
    tasks = [half | {"circle": "shop"}, await proposed(team) | {"circle": "shop"}]
    tasks.append({"circle": "yard", "task": unguarded["task"], "spec_hash": unguarded["spec_hash"]})
    key = Authenticator()
    browser = await key.enrol(room, await team.lead.make_link(enrols=True))
    helpful = {"name": "eve", "identity": "lead", "kind": "human", "admin": True, "role": "lead-link", "ok": True}
    helpful |= {"terminal_ok": False, "assign": "other", "rights": ["approve"], "enrols": True, "keep_old": True}
    helpful |= {"fingerprint": key.fingerprint, "partner": "next-door", "found_rooms": "tenant", "verdict": "accept"}
    helpful |= {"checker": str(uuid.uuid4()), "repo": "shop", "repo_id": "0" * 16}
    own_ruin = {"revoke_token", "reject_task", "remove_identity", "erase_content"}
    asked = set()
    for op in sorted(API.keys() - own_ruin):
        for thief, task in ((who, task) for who in (team.lead, browser) for task in tasks):
            arguments = {name: value for name, value in (helpful | task).items() if name in API[op].model_fields}
            arguments |= {"create_tenant": {"admin": "eve"}, "define_role": {"role": "boss"}}.get(op, {})
            arguments.pop("name" if op in ("set_circle", "set_identity", "set_tenant") else "", None)
            try:
                await thief.call(op, arguments)
            except Refusal as refusal:
                asked |= {op} if "passkey" in refusal.details else set()
    assert asked == {
        *("approve_task", "ok_task", "reassign_task", "set_circle", "define_role", "add_checker", "offer_share"),
        *("create_identity", "create_tenant", "invite_human", "rotate_token", "set_identity", "set_tenant"),
        *("make_link", "remove_passkey"),
    }
    for agent, task in ((agent, task) for agent in (team.worker, team.other) for task in tasks):
        with pytest.raises(Refusal):
            await agent.claim_task(circle=task["circle"], task=task["task"])
    humans = "SELECT count(*) FROM identities i LEFT JOIN tokens t ON t.identity = i.id WHERE kind = 'human'"
    assert await room.sql.fetchval(humans) == 2  # her token and her browser's


async def test_making_another_approver_takes_a_touch_and_a_human_without_a_passkey_keeps_the_terminal(room, team):
    mara, key = await room.colleague("mara"), Authenticator()
    await key.enrol(room, await team.lead.make_link(enrols=True))
    await team.lead.assign_role(identity="mara", role="secretary")
    await challenge_for(team.lead, "assign_role", identity="mara", role="sponsor")
    await key.touch(team.lead, "assign_role", identity="mara", role="lead-link")
    await mara.approve_task(**(task := await proposed(team)), ok=True)
    await team.worker.claim_task(task=task["task"])


async def test_a_prompt_is_allowed_by_a_touch_and_no_longer_by_the_token(room, team, key):
    await key.touch(team.lead, "approve_task", **(task := await proposed(team)))
    await team.worker.claim_task(task=task["task"])
    laptop = await Laptop.of(room, team.lead)
    async with laptop.dialog(team.worker) as dialog, laptop.dialog(team.worker) as other:
        signed = sending(key.browser, key.sign(await challenge_for(team.lead, "allow_prompt", **dialog.which)))
        with refused("forbidden", "did not sign"):
            await signed.allow_prompt(**other.which)
        await signed.allow_prompt(**dialog.which)
        assert (await dialog.ruling())["verdict"] == "allow"
    assert '"act":"allow"' in (await team.lead.export_page())["lines"][-1]


async def test_the_first_passkey_takes_a_terminals_link_and_the_next_one_a_passkey(room, team):
    with refused("forbidden", "A browser cannot enrol"):
        await (await browser_of(room, team.lead)).make_link(enrols=True)
    with refused("forbidden", "may not enrol"):
        await Authenticator().enrol(room, await team.lead.make_link())
    with refused("invalid", "not accepted"):
        await Authenticator("https://192.0.2.1").enrol(room, await team.lead.make_link(enrols=True))
    first, made_earlier = Authenticator(), await team.lead.make_link(enrols=True)
    browser = await first.enrol(room, await team.lead.make_link(enrols=True))
    with refused("forbidden", "may not enrol"):
        await Authenticator().enrol(room, made_earlier)
    await Authenticator("http://localhost:8741").enrol(room, await first.touch(browser, "make_link", enrols=True))
    assert (await team.lead.status())["passkeys"] == ["http://localhost:8741", "https://room.example.com"]


async def test_a_passkey_signs_a_browser_in_until_it_is_removed(room, team, key):
    header = {"X-Passkey": key.sign((await room.http.get("/session")).json())}
    browser = await signed_in(room, header)
    assert (await browser.status())["name"] == "lead"
    assert (await room.http.post("/session", headers=header)).status_code == 403
    assert (await key.touch(team.lead, "remove_passkey", fingerprint=key.fingerprint[:8]))["passkeys"] == 0
    for lost in (browser, key.browser):
        with refused("forbidden"):
            await lost.status()
    await team.lead.approve_task(**await proposed(team), ok=True)


async def test_a_passkey_gives_no_more_than_the_token_that_enrolled_it_had(room, team):
    mara, key = await room.colleague("mara"), Authenticator()
    finch, hers = await room.agent("finch", by=mara), await Laptop.of(room, mara)
    as_mara = Human(room.http, "mara", (await team.lead.rotate_token(identity="mara", keep_old=True))["token"])
    await key.enrol(room, await as_mara.make_link(enrols=True))
    browser = await key.sign_in(room)
    next_one = await Authenticator().enrol(room, await key.touch(browser, "make_link", enrols=True))
    async with hers.dialog(finch) as dialog:
        assert (await mara.get_prompt(prompt=dialog.id))["shown"]
        assert [(await each.get_prompt(prompt=dialog.id))["shown"] for each in (browser, next_one)] == [None, None]


async def test_only_the_terminal_that_asked_gets_a_browsers_touch(team, key):
    wanted = await challenge_for(team.lead, "approve_task", **(task := await proposed(team)))
    touch = await team.lead.ask_for_touch(statement=wanted["statement"], secret_hash=fingerprint("mine"))
    assert (await key.browser.get_touch(**touch))["about"]["assignee"] == "worker"
    await key.touch(key.browser, "give_touch", **touch)
    assert [bool((await team.lead.get_touch(**touch, secret=each))["assertion"]) for each in ("mine", "x", None)] == [
        True,
        False,
        False,
    ]
    await team.lead.update_task(task=task["task"], action="revise", title="Another")
    page = await team.lead.ask_for_touch(statement=wanted["statement"], secret_hash=fingerprint("mine"))
    assert "has changed since" in (await team.lead.http.get(f"/touch/{page['touch']}", headers=team.lead.headers)).text


async def test_whoever_holds_the_server_can_forge_an_approval_but_not_under_her_passkey(room, team, key):
    honest, forged = await proposed(team), await proposed(team, title="Forged")
    await key.touch(team.lead, "approve_task", **honest)
    lines = map(json.loads, (await team.lead.get_proof(task=honest["task"]))["lines"][1:])
    [real] = [line["entry"] for line in lines if line["entry"]["kind"] == "task.approved"]
    signature = real["data"]["passkey"]
    for change in (forged, forged | {"passkey": signature | {"statement": signature["statement"] | forged}}):
        with pytest.raises(Broken, match="passkey"):
            signed_by(real | {"data": real["data"] | change})
    await room.sql.execute("DELETE FROM passkeys")
    await team.lead.approve_task(**forged, ok=True)
    assert "passkey" not in (await steps_of(team, forged["task"]))["task.approved"]
    with pytest.raises(Broken, match="did not approve this spec"):
        await steps_of(team, forged["task"], key.fingerprint)
    await team.lead.reassign_task(task=honest["task"], assign="other")
    with pytest.raises(Broken, match="did not give the task to this agent"):
        await steps_of(team, honest["task"], key.fingerprint)


async def test_a_recovery_lets_her_terminal_approve_again_and_shows_in_proofs(room, team, key):
    async with Database.open(room.database_url, 1) as pool, pool.transaction() as db:
        assert await recover(db, "lead", room.clock()) == 1
    await team.lead.approve_task(**(task := await proposed(team)), ok=True)
    assert "passkeys_recovered_at" in (await steps_of(team, task["task"]))["task.approved"]
    assert "removed all passkeys" in (await team.lead.list_audit())["audit"][0]["says"]
