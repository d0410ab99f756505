"""The disk fills up under a running room: all of its home under `up`, and the database's alone under `serve`."""

from contextlib import suppress

import asyncpg
import pytest

from bus.refusals import Refusal
from ops.server.private import private_servers
from tests.databases import empty_database, sql
from tests.deploy.rig import Service, get
from tests.disks import small_disk
from tests.processes import Machine
from tests.waiting import until

pytestmark = pytest.mark.slow

FULL = "disk is full"
RESERVE = "SELECT pg_relation_size(to_regclass('disk_reserve'))"


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path / "disk") as mounted:
        yield mounted


def furnish(machine):
    machine.run("circle", "create", "shop")
    machine.run("identity", "create", "wren")


def post(machine, body, **arguments):
    with machine.api() as api:
        return api.api("post", circle="shop", kind="note", body=body, **arguments)


def first_refusal(machine):
    """A few posts may still fit into pages that the database has."""
    for number in range(500):
        try:
            post(machine, f"{number} " + "filler " * 200)
        except Refusal as refusal:
            return refusal
    pytest.fail("Every post was taken.")


def says_full(url):
    return (answer := get(f"{url}/readyz")).status_code == 503 and FULL in answer.text


def is_ready(url):
    return get(f"{url}/readyz").is_success


def stop_works(machine):
    assert machine.json("stop", "identity", "wren", "--reason", "It fills the disk")["changed"]
    assert [each["name"] for each in machine.json("switches")["switches"]] == ["wren"]


def crash_over_wal(url):
    """Make PostgreSQL begin new WAL segments until it has no space for one."""
    with suppress(asyncpg.PostgresError, OSError):
        for _ in range(10):
            sql(url, "SELECT pg_logical_emit_message(true, 'test', ''), pg_switch_wal()")


def answers(url):
    with suppress(asyncpg.PostgresError, OSError):
        return sql(url, "SELECT true")


def test_under_up_everyone_hears_it_a_stop_works_and_the_room_recovers(disk):
    with Machine(disk.folder / "home") as machine:
        machine.up()
        furnish(machine)
        post(machine, "Before")
        disk.fill()
        refusal = first_refusal(machine)
        assert FULL in refusal.message
        assert says_full(machine.url)
        assert FULL in machine.run("doctor", code=1).stdout
        assert FULL in machine.run("post", "During", code=1).stderr
        assert FULL in machine.run("export", "shop", code=1).stderr
        assert "agent_room_disk_full 1.0" in get(f"{machine.url}/metrics").text
        assert machine.json("waiting")
        stop_works(machine)

        disk.free()
        until(lambda: is_ready(machine.url))
        post(machine, "After")
        assert machine.json("verify", "shop")["ok"]
        machine.run("backup", disk.folder.parent / "room.zip")
        assert b"disk_reserve" not in (disk.folder.parent / "room.zip").read_bytes()

        machine.down()
        disk.fill()
        assert "is full" in machine.run("up", "--port", 0, code=1).stderr


def test_under_serve_all_hosts_learn_it_and_postgres_survives_its_panic(disk, machine):
    with private_servers(disk.folder / "data") as outside:
        url = empty_database(outside)
        env = {"AGENT_ROOM_NATS_URL": outside.nats_url, "AGENT_ROOM_DATABASE_URL": url}
        door = Service.start(machine, "serve", "dashboard", env=env).ready()
        env["AGENT_ROOM_URL"] = door.url
        hosts = [Service.start(machine, "serve", "actors", env=env).ready() for _ in range(2)]
        furnish(machine)
        before = post(machine, "Before", key="before")

        disk.fill()
        assert FULL in first_refusal(machine).message
        until(lambda: all(says_full(each.url) for each in (door, *hosts)))
        with pytest.raises(Refusal, match=FULL) as refused:
            post(machine, "During", key="during")
        assert refused.value.details["key"] == "during"
        stop_works(machine)
        assert sql(url, RESERVE) is None

        disk.free()
        until(lambda: all(is_ready(each.url) for each in (door, *hosts)))
        assert sql(url, RESERVE) > 16 * 1024 * 1024
        machine.run("resume", "identity", "wren")

        disk.fill()
        started = sql(url, "SELECT min(backend_start) FROM pg_stat_activity")
        crash_over_wal(outside.database_url)
        until(lambda: all(says_full(each.url) for each in (door, *hosts)))
        until(lambda: answers(url))
        assert sql(url, "SELECT min(backend_start) FROM pg_stat_activity") > started
        stop_works(machine)

        disk.free()
        until(lambda: all(is_ready(each.url) for each in (door, *hosts)))
        assert post(machine, "Before", key="before") == before
        post(machine, "During", key="during")
        assert machine.json("verify", "shop")["ok"]
