"""Prompts: who sees one, who rules on it, and where its text goes."""

import uuid

import anyio
import pytest

from actors.store.backup import Snapshot
from bus.access.tokens import fingerprint
from tests.dialogs import Laptop, shown
from tests.room import Human, browser_of, refused
from tests.waiting import eventually

CHOICES = [{"label": "Redis", "description": ""}, {"label": "SQL", "description": ""}]
QUESTION = {"kind": "question", "questions": [{"question": "Which?", "options": CHOICES, "several": False}]}


@pytest.fixture
async def laptop(room, team):
    return await Laptop.of(room, team.lead)


async def prompts(human, **filters):
    return [item for item in (await human.waiting(**filters))["waiting"] if item["what"] == "prompt"]


async def has_none(human):
    return not await prompts(human)


async def test_a_ruling_is_for_one_prompt_and_one_hash_and_is_given_once(room, team, laptop):
    task = await team.claimed()
    async with laptop.dialog(team.worker) as one, laptop.dialog(team.worker) as twin:
        item = (await prompts(team.lead))[0]
        assert (item["prompt"], item["prompt_hash"], item["text"]) == (one.id, one.hash, "make deploy")
        assert (item["who"], item["machine"], item["repo"], item["task"]) == ("worker", "laptop", "acme/shop", task)
        with refused("stale_spec"):
            await team.lead.allow_prompt(prompt=twin.id, prompt_hash=one.hash)
        await team.lead.allow_prompt(**one.which)
        assert await one.ruling() == one.which | {"by": laptop.human, "verdict": "allow", "reason": None, "answers": []}
        for again in (team.lead.allow_prompt(**one.which), team.lead.deny_prompt(prompt=one.id)):
            with refused("wrong_state"):
                await again
        async with laptop.dialog(team.worker, shown("rm -rf /"), prompt=one.id) as reused:
            assert reused.first["refusal"]["code"] == "conflict"
        assert [item["prompt"] for item in await prompts(team.lead)] == [twin.id]
        await team.lead.deny_prompt(prompt=twin.id[:8], reason="Use staging")
        assert (await twin.ruling())["reason"] == "Use staging"
    entries = (await team.lead.read_chain(task=task))["entries"][-2:]
    assert [entry["says"].split()[2:4] for entry in entries] == [["lead", "allowed"], ["lead", "denied"]]
    assert one.hash in "".join((await team.lead.export_page())["lines"])
    assert twin.hash in (await team.lead.list_audit())["audit"][0]["says"]


async def test_of_rulings_at_the_same_moment_one_counts(team, laptop):
    counted = []

    async def rule(op, **arguments):
        if (await team.lead.http.post(f"/api/{op}", json=arguments, headers=team.lead.headers)).is_success:
            counted.append(op)

    async with laptop.dialog(team.worker) as dialog:
        async with anyio.create_task_group() as tasks:
            for _ in range(4):
                tasks.start_soon(lambda: rule("allow_prompt", **dialog.which))
                tasks.start_soon(lambda: rule("deny_prompt", prompt=dialog.id))
        assert counted == [f"{(await dialog.ruling())['verdict']}_prompt"]


async def test_no_agent_and_no_other_human_reads_or_rules_on_a_prompt(room, team):
    mara = await room.colleague("mara")
    finch, hers = await room.agent("finch", by=mara), await Laptop.of(room, mara)
    async with hers.dialog(finch) as dialog:
        for other in (team.lead, await room.human("ines"), await room.tenant("next-door")):
            for op, arguments in {"get_prompt": {}, "deny_prompt": {}, "allow_prompt": dialog.which}.items():
                with refused("not_found"):
                    await other.call(op, {"prompt": dialog.id} | arguments)
        assert await has_none(team.lead)
        for path in ("/api/get_prompt", "/api/allow_prompt", "/api/waiting", "/said"):
            assert (await room.http.post(path, json=dialog.which, headers=finch.headers)).status_code == 403
        assert (await room.http.post("/api/allow_prompt", json=dialog.which, headers=hers.headers)).status_code == 403
        assert (await mara.get_prompt(prompt=dialog.id))["shown"] == dialog.asked["shown"]

        as_mara = Human(room.http, "mara", (await team.lead.rotate_token(identity="mara"))["token"])
        assert [item["text"] for item in await prompts(as_mara)] == [None]
        with refused("forbidden", "someone else issued your token"):
            await as_mara.allow_prompt(**dialog.which)
        await as_mara.add_machine(machine="laptop")
        assert await has_none(as_mara)


async def test_a_browser_denies_and_answers_but_never_allows(room, team, laptop):
    browser = await browser_of(room, team.lead)
    async with laptop.dialog(team.worker) as command, laptop.dialog(team.worker, shown(**QUESTION)) as question:
        with refused("forbidden", "A browser cannot allow"):
            await browser.allow_prompt(**command.which)
        with refused("invalid", "not a question"):
            await browser.answer_prompt(**command.which, answers=["Yes"])
        with refused("invalid", "one answer per question"):
            await browser.answer_prompt(**question.which, answers=["Redis", "SQL"])
        await browser.answer_prompt(**question.which, answers=["Neither"])
        await browser.deny_prompt(prompt=command.id)
        assert ((await question.ruling())["answers"], (await command.ruling())["verdict"]) == (["Neither"], "deny")


async def test_what_was_not_shown_whole_can_only_be_denied(team, laptop):
    async with laptop.dialog(team.worker, shown(whole=False)) as dialog:
        with refused("forbidden", "masked or cut"):
            await team.lead.allow_prompt(**dialog.which)
        await team.lead.deny_prompt(prompt=dialog.id)
    async with laptop.dialog(team.worker, shown("ls\u202e")) as hiding:
        assert "invisible" in hiding.first["refusal"]["message"]


@pytest.mark.parametrize("accepted", [None, str(uuid.uuid4())], ids=["nobody", "someone else"])
async def test_a_machine_that_has_not_accepted_its_human_reports_only_that_a_session_waits(
    room, team, laptop, accepted
):
    async with laptop.dialog(team.worker, human=accepted) as dialog:
        assert [(item["text"], item["prompt_hash"]) for item in await prompts(team.lead)] == [(None, None)]
        with refused("forbidden", "reports only that a session waits"):
            await team.lead.deny_prompt(prompt=dialog.id)
        assert not await room.sql.fetchval("SELECT count(shown) FROM prompts")


async def test_a_prompt_is_in_the_queue_exactly_while_its_machine_waits(room, team, laptop):
    async with laptop.dialog(team.worker) as dialog:
        assert len(await prompts(team.lead)) == 1
    await eventually(lambda: has_none(team.lead))
    with refused("wrong_state", "waits no longer"):
        await team.lead.allow_prompt(**dialog.which)

    async with laptop.dialog(team.worker, **dialog.asked):
        await team.lead.allow_prompt(**dialog.which)
    async with laptop.dialog(team.worker, **dialog.asked) as after_an_outage:
        assert after_an_outage.first["ruling"]["verdict"] == "allow"

    await room.sql.execute(
        "UPDATE prompts SET ruling = NULL, connection = gen_random_uuid()"
    )  # as a killed edge leaves it
    await room.host.prompts.tidy()
    assert await has_none(team.lead)


async def test_a_session_that_only_the_sensor_sees_waiting_is_in_the_queue_once(team, laptop):
    await laptop.sees(worker="waiting", other="waiting", nobody="waiting", asker="idle")
    async with laptop.dialog(team.worker):
        listed = {(item["who"], item["text"]) for item in await prompts(team.lead)}
        assert listed == {("worker", "make deploy"), ("other", None), ("claude-code", None)}
        assert {item["who"] for item in await prompts(team.lead, circle="shop")} == {"worker", "other"}
    await laptop.sees(worker="working")
    await eventually(lambda: has_none(team.lead))


async def test_its_words_are_in_no_other_table_and_no_backup_and_go_after_a_week(room, team, laptop):
    await team.claimed()
    await laptop.said(team.worker, "xyzzy, or not?")
    async with laptop.dialog(team.worker, shown("echo xyzzy")) as dialog:
        await team.lead.deny_prompt(prompt=dialog.id, reason="No xyzzy")
    assert (await room.dump()).count("xyzzy") == 3
    saved = []
    async with Snapshot.open(room.database_url) as snapshot:
        for table in await snapshot.tables():
            await snapshot.copy(table, saved.append)
    assert fingerprint(team.worker.token).encode() in b"".join(saved)
    assert b"xyzzy" not in b"".join(saved)
    room.clock.advance(days=7, minutes=1)
    await room.host.timers.tick()
    assert "xyzzy" not in await room.dump()
