import json

import pytest

from tests.room import refused

SECRET = "amqp://app:hunter22@mq"


async def test_every_write_is_a_version_and_a_stale_one_is_refused(team):
    await team.worker.put_artifact(name="Plan.md", type="markdown", content="one")
    assert (await team.worker.put_artifact(name="plan.md", content="two", replaces=1))["version"] == 2
    with refused("conflict", "current version is 2"):
        await team.worker.put_artifact(name="plan.md", content="three", replaces=1)
    assert (await team.other.get_artifact(name="plan.md"))["content"] == "two"
    assert (await team.other.get_artifact(name="plan.md"))["type"] == "markdown"
    assert (await team.other.get_artifact(name="plan.md@1"))["content"] == "one"
    assert [(each["name"], each["version"]) for each in (await team.other.get_artifact())["artifacts"]] == [
        ("plan.md", 2)
    ]
    with refused("not_found"):
        await team.other.get_artifact(name="plan.md", version=3)


async def test_only_its_author_or_a_secretary_adds_a_version(room, team):
    await team.worker.put_artifact(name="plan", content="one")
    with refused("forbidden", "secretary"):
        await team.other.put_artifact(name="plan", content="mine")
    await (await room.agent("clerk", role="secretary")).put_artifact(name="plan", content="two")
    assert (await team.worker.put_artifact(name="plan", content="three"))["version"] == 3


async def test_a_large_one_is_read_in_pages_that_fit_a_result(team):
    content, pages = '"\n' * 32_768, [{"next": 0}]
    await team.worker.put_artifact(name="big", content=content)
    while pages[-1]["next"] is not None:
        pages.append(await team.other.get_artifact(name="big", offset=pages[-1]["next"]))
    assert "".join(page["content"] for page in pages[1:]) == content
    assert max(len(json.dumps(page)) for page in pages) <= 30_000


@pytest.mark.parametrize(
    "wrong",
    [{"content": "é" * 32_769}, {"type": "json"}, {"type": "link", "content": "javascript:x"}, {"name": "my plan"}],
    ids=["size", "json", "link", "name"],
)
async def test_what_does_not_fit_its_type_is_refused(team, wrong):
    with refused("invalid"):
        await team.worker.put_artifact(**{"name": "a", "content": "{no"} | wrong)


@pytest.mark.parametrize(
    ("name", "content"),
    [("fix.patch", "-a\r\n+b\n c\r\n"), ("a.txt", "a\r\n\r\nb"), ("a.json", "\ufeff{}\r\n")],
    ids=["mixed", "no last newline", "byte-order mark"],
)
async def test_line_ends_and_a_byte_order_mark_are_kept(team, name, content):
    await team.worker.put_artifact(name=name, content=content)
    assert (await team.other.get_artifact(name=name))["content"] == content


@pytest.mark.parametrize("char", "\x1b\r\0\x0c\u200b\u200d\u202e\u2028\ufeff", ids=ascii)
async def test_a_character_that_could_hide_text_is_refused_with_its_line(team, char):
    with refused("invalid", rf"line 3 has .*U\+{ord(char):04X}"):
        await team.worker.put_artifact(name="a.py", content=f"one\r\ntwo\n{SECRET[:14]}{char}{SECRET[14:]}\n")
    assert (await team.other.get_artifact())["artifacts"] == []


async def test_a_secret_between_kept_line_ends_is_held_and_masked(team):
    assert (await team.worker.put_artifact(name="env", content=f"\ufeff{SECRET}\r\n{SECRET}\r\n"))["quarantined"]
    assert "hunter22" not in str(await team.lead.list_quarantine())


async def test_a_secret_keeps_a_version_from_all_until_it_is_released(team):
    await team.worker.put_artifact(name="env", content="clean")
    put = await team.worker.put_artifact(name="env", content=SECRET)
    assert (put["quarantined"], put["patterns"]) == (True, ["url_password"])
    assert (await team.other.get_artifact(name="env"))["version"] == 1
    assert (await team.other.get_artifact(name="env", version=2))["withheld"] == "quarantined"
    seen = [await team.other.read(), await team.lead.waiting(), await team.lead.export_page()]
    assert "hunter22" not in str(seen)
    assert [item["what"] for item in seen[1]["waiting"]] == ["quarantine"]
    await team.lead.release_content(seq=put["seq"])
    assert (await team.other.get_artifact(name="env"))["content"] == SECRET


async def test_erasing_takes_the_name_too_and_frees_no_version_number(room, team):
    first, second = [await team.worker.put_artifact(name="zebra", content=text) for text in ("okapi", "tapir")]
    await team.lead.erase_content(seq=second["seq"])
    third = await team.worker.put_artifact(name="zebra", content="okapi", replaces=1)
    assert third["version"] == 3
    for put in (first, third):
        await team.lead.erase_content(seq=put["seq"])
    dump = await room.dump()
    assert [word for word in ("zebra", "okapi", "tapir") if word in dump] == []


async def test_evidence_cites_a_version_that_exists(team):
    task = await team.claimed()
    await team.worker.put_artifact(name="runs/report.md", content="12 passed")
    with refused("not_found", "version 2"):
        await team.worker.complete_task(task=task, evidence=["See runs/report.md@2."])
    await team.worker.complete_task(task=task, evidence=["On react@18; see `runs/Report.md@1`."])
    assert (await team.asker.get_task(task=task))["cites"] == ["runs/report.md@1"]
