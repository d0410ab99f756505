"""What an erasure leaves behind: statistics, dead rows and copies."""

import asyncpg
import pytest

from actors.store.migrate import migrate, migrate_to
from tests.room import fresh_database
from tests.waiting import eventually

MARKER = "zugzwang"
SECRET = "gh" + "p_" + "q7Rk2ZpV9wLx4TbN8cYh3MfD6gJs1AeU5oKi"
STATISTICS = "SELECT DISTINCT tablename FROM pg_stats s WHERE s::text LIKE '%' || $1 || '%'"
DEAD_ROWS = "SELECT dead_tuple_count FROM pgstattuple($1::text)"
FIRST_RELEASED_SCHEMA = 8


def seqs(result):
    return result["erased"], [copy["seq"] for copy in result["copies"]]


async def test_no_statistics_are_kept_on_content(room, team):
    for _ in range(3):
        await team.asker.post(kind="note", body=MARKER)
        await team.asker.put_artifact(name=f"{MARKER}.md", type="markdown", content=MARKER)
    await room.sql.execute("ANALYZE")
    assert await room.sql.fetch(STATISTICS, MARKER) == []


async def test_an_upgrade_deletes_the_statistics_that_were_kept(servers):
    async with fresh_database(servers) as url:
        sql = await asyncpg.connect(url)
        try:
            await migrate_to(sql, FIRST_RELEASED_SCHEMA)
            await sql.execute(f"""
                INSERT INTO contents (circle, seq, salt, words, terms)
                SELECT gen_random_uuid(), 1, sha256(''), '{MARKER}', '{{{MARKER}}}' FROM generate_series(1, 3);
                INSERT INTO artifacts SELECT circle, 1, circle, 1, 'text', circle, now(), words, true FROM contents;
                ANALYZE""")
            assert len(await sql.fetch(STATISTICS, MARKER)) == 2
            await migrate(url)
            assert await sql.fetch(STATISTICS, MARKER) == []
        finally:
            await sql.close()


@pytest.fixture
def quick_vacuum(monkeypatch):
    monkeypatch.setattr("actors.store.vacuum.LOOK_S", 0.05)


async def test_dead_rows_are_vacuumed_once_no_snapshot_needs_them(quick_vacuum, room, team):
    await room.sql.execute("CREATE EXTENSION pgstattuple")
    post = await team.asker.post(kind="note", body=MARKER)
    artifact = await team.asker.put_artifact(name=f"{MARKER}.md", type="markdown", content=MARKER)
    async with room.sql.transaction(isolation="repeatable_read"):  # as a backup holds one
        await room.sql.execute("SELECT FROM circles")
        for written in (post, artifact):
            await team.lead.erase_content(seq=written["seq"])
        await room.restart_host()

    async def vacuumed():
        return not await room.sql.fetchval("SELECT count(*) FROM vacuums_due")

    await eventually(vacuumed)
    assert [await room.sql.fetchval(DEAD_ROWS, table) for table in ("contents", "artifacts")] == [0, 0]


@pytest.mark.parametrize("erased", ["ask", "first spec", "task"])
async def test_erasing_names_the_copies_of_an_ask_that_became_a_task_and_can_erase_them(room, team, erased):
    await team.proposed(title="Unrelated")
    ask = (await team.asker.post(kind="ask", body=MARKER, to="worker"))["seq"]
    task = (await team.lead.task_from_ask(from_ask=ask))["task"]
    await team.lead.update_task(task=task, action="revise", title="Other")
    await team.lead.reject_task(task=task)
    await team.lead.task_from_ask(from_ask=ask)
    first, revised, again = ask + 1, ask + 2, ask + 4
    target, expected = {
        "ask": ({"seq": ask}, ([ask], [first, revised, again])),
        "first spec": ({"seq": first}, ([first], [ask, revised, again])),
        "task": ({"task": task}, ([first, revised], [ask, again])),
    }[erased]
    assert seqs(await team.lead.erase_content(**target)) == expected
    assert seqs(await team.lead.erase_content(**target, copies=True)) == (expected[1], [])
    assert MARKER not in await room.dump()
    assert (await team.lead.read(query="Unrelated"))["entries"]


async def test_an_artifacts_versions_are_copies_unless_only_one_of_them_held_a_secret(team):
    held, second, third = [
        (await team.asker.put_artifact(name="plan.md", type="markdown", content=content))["seq"]
        for content in (SECRET, MARKER, f"{MARKER} and more")
    ]
    await team.asker.put_artifact(name="other.md", type="markdown", content="Other")
    assert seqs(await team.lead.erase_content(seq=held)) == ([held], [])
    assert seqs(await team.lead.erase_content(seq=second)) == ([second], [third])
