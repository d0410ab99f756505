"""A backup of a room that is in full use, and what its restore keeps of each table."""

from contextlib import asynccontextmanager
from functools import partial

import asyncpg
from anyio import to_thread

from bus.contract.directory import HELD_BY_RESTORE
from bus.wire import stamp
from ops.common.home import Home
from ops.server.backup import back_up
from ops.server.restore import restore
from ops.server.settings import Settings
from tests.authenticator import Authenticator
from tests.dialogs import Laptop
from tests.integration.test_checks import Checker, deliver
from tests.room import fresh_database

EMPTIED = {"prompts", "last_words", "touches", "invites", "links", "share_offers", "checkers", "check_runs"}
ADDED_TO = {"entries", "switches", "audit"}
REWRITTEN = {"circles", "tokens", "passkeys", "brake_epoch", "tenant_epochs"}


def quietly(*_):
    pass


@asynccontextmanager
async def restored(room, servers, folder):
    """The rows of the room at its backup, and a connection to the database that this was restored into."""
    home, file = Home.at(folder), folder / "room.zip"
    async with room.host_down():
        saved = await rows_by_table(room.sql)
        with file.open("wb") as output:
            settings = Settings(database_url=room.database_url, signing_folder=room.signing)
            await to_thread.run_sync(back_up, home, settings, output, quietly)
    async with fresh_database(servers) as url:
        await to_thread.run_sync(partial(restore, home, Settings(database_url=url), file, quietly, install=False))
        sql = await asyncpg.connect(url)
        try:
            yield saved, sql
        finally:
            await sql.close()


async def rows_by_table(sql):
    tables = await sql.fetch(
        "SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename <> 'migrations'"
    )
    return {name: {row for (row,) in await sql.fetch(f"SELECT t::text FROM {name} t")} for (name,) in tables}


async def test_a_restore_keeps_every_row_but_those_that_let_someone_in(room, team, servers, tmp_path):
    checker, laptop = await Checker.add(room, team.lead), await Laptop.of(room, team.lead)
    await deliver(team)
    await checker.take()
    await team.claimed(title="Mend the search")
    await team.worker.reserve(paths=["search/**"])
    await team.worker.put_artifact(name="plan.md", type="markdown", content="First the index")
    await team.worker.post(kind="ask", body="Which index?", to="human")
    at = stamp(room.clock())
    used = {
        "session": "a" * 16,
        "identity": "worker",
        "first_at": at,
        "last_at": at,
        "input": 2,
        "cached": 9,
        "output": 1,
    }
    await room.http.post("/fleet", json={"sessions": [], "load": {"tokens": [used]}}, headers=laptop.headers)
    await laptop.sees(worker="working")
    await laptop.said(team.worker, "I am stuck")
    async with laptop.dialog(team.worker) as dialog:
        await team.lead.deny_prompt(prompt=dialog.id)
    await team.lead.mark_digest_read(until=at)
    await team.lead.get_checkpoint()
    await team.lead.create_circle(name="old")
    await team.lead.set_circle(circle="old", archived=True)
    await team.lead.invite_machine(machine="desk", identities=["other"])
    await Authenticator().enrol(room, await team.lead.make_link(enrols=True))

    async with restored(room, servers, tmp_path) as (saved, sql):
        found = await rows_by_table(sql)
    in_use = {"usage", "digest_places", "sightings", "passkeys", "push_key", "prompts", "last_words", "check_runs"}
    assert all(saved[name] for name in in_use)
    assert not any(found[name] for name in EMPTIED)
    assert all(saved[name] <= found[name] for name in ADDED_TO)
    assert all(len(saved[name]) == len(found[name]) for name in REWRITTEN)
    assert {name for name in saved if saved[name] != found[name]} <= EMPTIED | ADDED_TO | REWRITTEN


async def test_an_agent_that_its_own_human_stopped_is_not_offered_for_letting_back_in(room, team, servers, tmp_path):
    mara = await room.colleague("mara")
    await mara.create_identity(name="finch")
    await mara.stop(level="identity", name="finch", reason="Rewrites the tests")
    async with restored(room, servers, tmp_path) as (_, sql):
        reasons = dict(await sql.fetch("SELECT name, reason FROM switches WHERE level = 'identity'"))
    assert (reasons["finch"], reasons["worker"]) == ("Rewrites the tests", HELD_BY_RESTORE)
