"""Fleet reports, from the edge's route to the map."""

import json
from contextlib import AsyncExitStack

import asyncpg
import pytest

from actors.store.migrate import migrate, migrate_to
from tests.room import fresh_database, refused

SESSION = {
    "id": "0123456789abcdef",
    "repo": "acme/shop",
    "branch": "main",
    "state": "waiting",
    "identity": "worker",
    "client": "claude-code",
    "since": "2026-01-02T03:04:05.000Z",
}
PRIVATE = SESSION | {"id": "e" * 16, "identity": None, "repo": "me/diary", "branch": "job-hunt"}
BLANKED = PRIVATE | {"repo": None, "branch": None}
FIRST_RELEASE_SCHEMA = 8


@pytest.fixture
async def report(room, team):
    sensor = (await team.lead.add_machine(machine="laptop"))["token"]

    def send(sessions=(SESSION,), token=sensor, **rest):
        return room.http.post(
            "/fleet", json={"sessions": sessions, **rest}, headers={"Authorization": f"Bearer {token}"}
        )

    send.token = sensor
    return send


async def test_a_report_shows_on_its_own_tenants_map_in_the_circles_that_it_concerns(room, team, report):
    nameless = SESSION | {"id": "f" * 16, "identity": None, "repo": None, "branch": None}
    assert (await report([SESSION, nameless], load={"cpu": 93})).is_success
    await team.worker.post(kind="ask", body="Anyone?")
    await team.lead.create_circle(name="yard")
    shop, yard = [await team.lead.get_map(circle=name) for name in ("shop", "yard")]
    assert (shop["machines"][0]["sessions"], yard["machines"][0]["sessions"]) == ([SESSION, nameless], [nameless])
    assert shop["messages"] == [{"from": "worker", "to": "lead", "posts": 1}]
    stranger = await room.tenant("next-door")
    await stranger.create_circle(name="shop")
    assert (await stranger.get_map())["machines"] == []
    with refused("not_found"):
        await stranger.get_load(machine="laptop")


@pytest.mark.parametrize(
    "wrong",
    [
        {"sessions": [SESSION | {"cwd": "/x"}]},
        {"host": "box"},
        {"load": {"disk": 1}},
        {"sessions": [SESSION | {"repo": "/a/b"}]},
    ],
)
async def test_any_other_field_is_refused(team, report, wrong):
    assert (await report(**wrong)).json()["code"] == "invalid"
    assert (await team.lead.get_map())["machines"][0]["reported_at"] is None


async def test_no_token_works_at_another_kinds_door(room, team, report):
    assert [(await report(token=who.token)).status_code for who in (team.worker, team.lead)] == [403, 403]
    for path in ("/mcp", "/api/status"):
        assert (await room.http.post(path, headers={"Authorization": f"Bearer {report.token}"})).status_code == 403


async def test_load_is_kept_for_24_hours(room, team, report):
    for cpu in (10, 20):
        await report(load={"cpu": cpu})
        room.clock.advance(hours=13)
    await room.host.timers.tick()
    assert [(row["cpu"], row["ram"]) for row in (await team.lead.get_load(machine="laptop"))["load"]] == [(20, None)]
    assert await room.sql.fetchval("SELECT count(*) FROM machine_load") == 1


async def test_a_machine_can_be_renamed_and_removed(team, report):
    await team.lead.rename_machine(machine="laptop", label="desk")
    assert (await report()).json()["machine"] == "desk"
    await team.lead.remove_machine(machine="desk")
    assert not (await report()).is_success
    assert (await team.lead.get_map())["machines"] == []


async def test_the_checkout_of_a_session_that_is_no_agents_is_dropped_from_a_report(room, team, report):
    unnamed = {name: value for name, value in PRIVATE.items() if name != "identity"}
    assert (await report([PRIVATE, SESSION, unnamed])).is_success
    guest = await room.human("visitor", role="guest")
    assert (await guest.get_map())["machines"][0]["sessions"] == [BLANKED, SESSION, BLANKED]
    assert "diary" not in await room.dump()


async def test_a_colleagues_machine_speaks_only_for_agents_that_can_run_on_it(room, team, report):
    mara = await room.colleague("mara")
    await room.agent("finch", by=mara)
    await room.agent("lark", by=mara)
    await team.lead.set_identity(identity="lark", human="lead")  # she still has its token
    sensor = (await mara.add_machine(machine="hers"))["token"]
    hers = [SESSION | {"identity": "finch", "id": "1" * 16}, SESSION | {"identity": "lark", "id": "2" * 16}]
    assert (await report([SESSION, *hers], token=sensor)).is_success
    [shown] = [each["sessions"] for each in (await team.lead.get_map())["machines"] if each["sessions"]]
    assert shown == [BLANKED | {"id": SESSION["id"]}, *hers]
    presences = [(await team.lead.ping(identity=name))["presence"] for name in ("worker", "finch")]
    assert presences == ["gone", "waiting"]


async def test_an_upgrade_drops_the_stored_checkouts_of_sessions_that_are_no_agents(servers):
    async with fresh_database(servers) as url, AsyncExitStack() as stack:
        stack.push_async_callback((sql := await asyncpg.connect(url)).close)
        await migrate_to(sql, FIRST_RELEASE_SCHEMA)
        await sql.execute("INSERT INTO tenants (name) VALUES ('default')")
        await sql.execute("INSERT INTO identities (tenant, name, kind) SELECT id, 'lead', 'human' FROM tenants")
        for name, sessions in (("busy", [PRIVATE, SESSION]), ("quiet", [])):
            await sql.execute(
                "INSERT INTO machines (tenant, joined_at, name, sessions) SELECT id, now(), $1, $2 FROM tenants",
                name,
                json.dumps(sessions),
            )
        await migrate(url)
        stored = await sql.fetch("SELECT sessions FROM machines ORDER BY name")
    assert [json.loads(row["sessions"]) for row in stored] == [[BLANKED, SESSION], []]
