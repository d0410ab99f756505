"""`backup` and `restore`, as the person who runs a server uses them."""

import asyncio
import json
import shutil
import stat
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit
from zipfile import ZipFile

import asyncpg
import httpx2
import pytest

from actors.store import migrate
from ops.client.link.http import client_options
from ops.common.problem import Denied, Problem
from ops.server import backup_file
from ops.server.backup import back_up
from ops.server.backup_file import BackupReader
from ops.server.restore import restore
from ops.server.settings import Settings
from tests.checkouts import git
from tests.databases import empty_database, sql
from tests.processes import Api, Machine
from tests.room import Agent, refused
from tests.terminal import on_terminal
from tests.waiting import until

FIXTURE = Path(__file__).parents[1] / "fixtures" / "backup-format-1.zip"
KEPT = FIXTURE.with_suffix(".json")  # what the room in it showed before it was backed up


def quietly(*_):
    pass


def agent_posts(machine, token, body):
    async def post():
        async with httpx2.AsyncClient(**client_options(machine.url, None), verify=False) as http:
            return await Agent(http, "worker", token).post(kind="note", body=body)

    return asyncio.run(post())


def members_of(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def altered(path, members=None, **manifest):
    """The fixture as a sound zip, with other contents."""
    found = members_of(FIXTURE) | (members or {})
    found["manifest.json"] = json.dumps(json.loads(found["manifest.json"]) | manifest)
    with ZipFile(path, "w") as archive:
        for name, data in found.items():
            if data is not None:
                archive.writestr(name, data)
    return path


def read_whole(path):
    with BackupReader.of(path) as reader:
        return reader.manifest, reader.keys, [b"".join(reader.chunks(table)) for table in reader.manifest.tables]


@contextmanager
def load_on(machine, writers=3):
    done, seqs = threading.Event(), []

    def write():
        with machine.api() as api:
            while not done.is_set():
                seqs.append(api.api("post", kind="note", body=f"tab\t, line\n\\.\n\\N ü 🛒 {uuid.uuid4()}")["seq"])

    with ThreadPoolExecutor(writers) as pool:
        running = [pool.submit(write) for _ in range(writers)]
        try:
            yield seqs
        finally:
            done.set()
        for each in running:
            each.result()


@pytest.fixture
def database(servers):
    return empty_database(servers)


@pytest.mark.slow
def test_a_backup_under_load_restores_verifies_and_works_after_resume(machine, tmp_path):
    file = tmp_path / "room.zip"
    shutil.copy(FIXTURE, file)
    with Machine(tmp_path / "old", AGENT_ROOM_LIMITS="bench") as old:
        old.up()
        with old.api() as api:
            api.api("create_circle", name="shop")
            token = api.api("create_identity", name="worker")["token"]
            api.api("assign_role", identity="worker")
            with load_on(old) as seqs:
                until(lambda: len(seqs) > 20)
                before = api.api("get_checkpoint")
                saved = old.json("backup", file)
                until(lambda: max(seqs) > saved["entries"])
            api.api("revoke_token", identity="worker")
        assert "already using" in old.run("restore", file, code=1).stderr
    assert saved["entries"] >= before["size"]
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert token.encode() not in b"".join(members_of(file).values())

    assert "resume server" in machine.run("restore", file).stdout
    signing = machine.home.data / "signing"
    assert [(each.name, stat.S_IMODE(each.stat().st_mode)) for each in signing.iterdir()] == [("keys.json", 0o600)]
    machine.up()
    assert "signed in as lead" in machine.log
    assert machine.json("verify", "--key", before["keys"][0])["size"] == saved["entries"] + 1
    with machine.api() as api:
        after = api.api("get_checkpoint")
        assert after["keys"] == before["keys"]
        assert after["checkpoint"].splitlines()[0] != before["checkpoint"].splitlines()[0]
        server, agent = api.api("list_switches")["switches"]
        assert (server["level"], agent["name"]) == ("server", "worker")
        assert "Restored from a backup" in server["reason"]
    with refused("stopped"):
        agent_posts(machine, token, "Too early")
    assert machine.json("resume", "server")["held"] == ["worker"]
    with refused("stopped"):
        agent_posts(machine, token, "Revoked since the backup")
    machine.run("resume", "identity", "worker")
    assert agent_posts(machine, token, "Back at work")["seq"] > saved["entries"] + 1


def test_a_stopped_room_is_backed_up_and_never_overwritten(machine, tmp_path):
    first = machine.json("restore", FIXTURE)
    assert "not empty" in machine.run("restore", FIXTURE, code=1).stderr
    second = machine.json("backup", cwd=tmp_path)
    assert second["entries"] == first["entries"] + first["circles"]
    assert Path(second["file"]).parent == machine.home.data / "backups"
    assert members_of(second["file"])["keys.json"] == members_of(FIXTURE)["keys.json"]
    assert not (machine.home.data / "postgres" / "cluster" / "postmaster.pid").exists()


def test_a_backup_of_format_1_opens_whole_and_verifies(machine, database):
    """Every later version must pass this. Never make the fixture again."""
    kept, env = json.loads(KEPT.read_text("utf-8")), {"AGENT_ROOM_DATABASE_URL": database}
    assert machine.json("restore", FIXTURE, env=env)["left_out"] == []
    machine.up(env=env)
    with machine.api() as api:
        for name, circle in kept["circles"].items():
            assert machine.json("verify", name, "--key", kept["key"])["ok"]
            *lines, fork = api.api("export_page", circle=name, up_to=len(circle["lines"]) + 1)["lines"]
            assert list(map(json.loads, lines)) == circle["lines"]
            assert json.loads(fork)["entry"]["kind"] == "circle.restored"
            assert api.api("get_checkpoint", circle=name, since=circle["checkpoint"])["proof"]
        assert api.api("get_task", circle="shop", task=kept["done"])["state"] == "done"
        assert api.api("get_artifact", circle="shop", name="plan.md")["version"] == 2
        assert "rounding" in json.dumps(api.api("read", circle="shop", query="rounding"))
        spec = {"type": "work", "title": "After", "requirement": "More", "criteria": ["Done"], "suggested": ["worker"]}
        assert api.api("create_task", circle="shop", **spec)["state"] == "proposed"
    assert sql(database, "SELECT count(*) = count(DISTINCT position) FROM tasks")
    with pytest.raises(asyncpg.RaiseError, match="append-only"):
        sql(database, "DELETE FROM entries")
    with pytest.raises(asyncpg.ForeignKeyViolationError):
        sql(database, "DELETE FROM tenants")


def test_later_migrations_run_on_the_restored_rows(machine, database, tmp_path, monkeypatch):
    (later := tmp_path / "later.sql").write_text("CREATE TABLE later AS SELECT name FROM circles")
    monkeypatch.setattr(migrate, "MIGRATIONS", [*migrate.MIGRATIONS, later])
    for module in ("actors.store.migrate", "ops.server.restore"):
        monkeypatch.setattr(f"{module}.SCHEMA", len(migrate.MIGRATIONS))
    settings = Settings(database_url=database)
    restore(machine.home, settings, FIXTURE, quietly, install=False)
    with (tmp_path / "again.zip").open("wb") as file:
        manifest = back_up(machine.home, settings, file, quietly)
    assert manifest.tables["later"].rows == manifest.tables["circles"].rows == 2


def test_tables_that_are_not_the_rooms_are_left_out_and_named(machine, database, tmp_path):
    tables = json.loads(members_of(FIXTURE)["manifest.json"])["tables"] | {"blog": {"columns": ["title"], "rows": 1}}
    file = altered(tmp_path / "shared.zip", {"tables/blog.copy": b"Hello\n"}, tables=tables)
    assert restore(machine.home, Settings(database_url=database), file, quietly, install=False).left_out == ["blog"]


def test_a_backup_holds_up_neither_a_commit_nor_a_stop_and_sees_neither(machine, database, tmp_path):
    settings = Settings(database_url=database)
    restore(machine.home, settings, FIXTURE, quietly, install=False)
    change = "WITH added AS (INSERT INTO tenants (name) VALUES (gen_random_uuid())) SELECT pull_brakes()"

    def meanwhile(*_):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(sql, f"{database}?lock_timeout=1s", change).result()

    with (tmp_path / "again.zip").open("wb") as file:
        assert back_up(machine.home, settings, file, meanwhile).tables["tenants"].rows == 1
    assert sql(database, "SELECT count(*) FROM tenants") > 1


def test_a_restore_that_fails_half_way_leaves_nothing(machine, database, tmp_path):
    settings, identities = Settings(database_url=database), members_of(FIXTURE)["tables/identities.copy"]
    orphans = altered(
        tmp_path / "orphans.zip", {"tables/identities.copy": str(uuid.uuid4()).encode() + identities[36:]}
    )
    for unfit in (orphans, altered(tmp_path / "older.zip", schema_version=2)):
        with pytest.raises(Problem, match="does not fit"):
            restore(machine.home, settings, unfit, quietly, install=False)
    assert sql(database, "SELECT to_regclass('migrations')") is None
    assert list(settings.signing_in(machine.home).iterdir()) == []


@pytest.mark.parametrize("name", ["keys.json", "signed/a-circle"])
def test_a_signing_folder_in_use_is_left_alone(machine, database, name):
    settings = Settings(database_url=database)
    (file := settings.signing_in(machine.home) / name).parent.mkdir(parents=True)
    file.write_text("another room's")
    with pytest.raises(Problem, match="Move it away"):
        restore(machine.home, settings, FIXTURE, quietly, install=False)
    assert file.read_text() == "another room's"


def test_a_damaged_file_is_refused_before_anything_is_made(machine, tmp_path):
    (file := tmp_path / "cut.zip").write_bytes(FIXTURE.read_bytes()[:-100])
    assert "damaged" in machine.json("restore", file, code=1)["message"]
    assert not machine.home.data.exists()


def test_no_changed_byte_or_cut_goes_unnoticed_if_it_matters(tmp_path):
    whole, expected, file = FIXTURE.read_bytes(), read_whole(FIXTURE), tmp_path / "damaged.zip"
    for at in range(0, len(whole), 41):
        file.write_bytes(whole[:at])
        with pytest.raises(Problem, match="damaged"):
            read_whole(file)
        file.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        try:
            found = read_whole(file)
        except Problem:
            continue
        assert found == expected


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"members": {"tables/tasks.copy": None}}, "damaged"),
        ({"members": {"tables/tasks.copy": b""}}, "damaged"),
        ({"members": {"keys.json": None}}, "damaged"),
        ({"format": backup_file.FORMAT + 1, "tables": "another shape"}, "Upgrade agent-room"),
        ({"schema_version": migrate.SCHEMA + 1}, "Upgrade agent-room"),
    ],
)
def test_a_backup_with_parts_missing_or_from_a_later_version_says_so(tmp_path, change, said):
    with pytest.raises(Problem, match=said):
        read_whole(altered(tmp_path / "other.zip", **change))


def test_a_backup_that_fails_keeps_the_last_one_and_shows_no_password(machine, database, tmp_path):
    shutil.copy(FIXTURE, file := tmp_path / "room.zip")
    wrong = database.replace(urlsplit(database).password, "hunter22")
    for url, said in (("", "There is no room"), (database, "holds no room"), (wrong, "Cannot use PostgreSQL")):
        error = machine.run("backup", "-o", file, code=1, env={"AGENT_ROOM_DATABASE_URL": url}).stderr
        assert said in error
        assert "hunter22" not in error
    assert file.read_bytes() == FIXTURE.read_bytes()
    assert sorted(each.name for each in tmp_path.iterdir()) == ["home", "room.zip"]


@pytest.mark.slow
def test_after_a_restore_no_human_gets_in_and_the_owner_picks_the_agents(running, machine, tmp_path):
    secret = "ghp_" + "k3Jd8sQpv9Lm2xZt" * 3
    with running.api() as api:
        api.api("create_circle", name="shop")
        nina = api.api("create_identity", name="nina", kind="human", admin=True)["token"]
        gail = api.api("create_tenant", name="globex", admin="gail")["token"]
        agents = {name: api.api("create_identity", name=name)["token"] for name in ("kept", "fired", "gone")}
        for name in agents:
            api.api("assign_role", circle="shop", identity=name)
        api.api("revoke_token", identity="gone")
        invite = api.api("invite_machine", machine="laptop", identities=["kept"])["invite"]
        link = {"Authorization": f"Bearer {api.api('make_link')['code']}"}
        session = httpx2.post(f"{running.url}/session", headers=link, trust_env=False).json()["session"]
        held = api.api("post", circle="shop", kind="note", body=f"Use {secret}")["seq"]
    running.run("backup", file := tmp_path / "room.zip")
    assert secret.lower().encode() not in b"".join(members_of(file).values()).lower()

    machine.run("restore", file)
    machine.up()
    for token, path in ((nina, "/api/status"), (gail, "/api/status"), (invite, "/join")):
        with pytest.raises(Denied), Api.at(machine.url, token) as server:
            server.request("POST", path)
    browser = {"Origin": machine.url, "Authorization": f"Bearer {session}"}
    assert httpx2.post(f"{machine.url}/api/status", headers=browser, trust_env=False).status_code == 401
    with machine.api() as api:
        assert api.api("get_message", seq=held)["withheld"] == "erased"
        assert api.api("waiting")["waiting"] == []
    machine.run("verify", "shop")

    with on_terminal(machine, "resume", "server") as terminal:
        terminal.expect("Let which back in?")
        assert [name in terminal.screen for name in agents] == [True, True, False]
        terminal.type("Kept")
        terminal.finish()
    assert agent_posts(machine, agents["kept"], "Back at work")
    with refused("stopped"):
        agent_posts(machine, agents["fired"], "Me too")

    handed = machine.json("identity", "rotate", "gail@globex")["token_file"]
    with Api.at(machine.url, Path(handed).read_text().strip()) as api:
        assert api.api("status")["tenant"] == "globex"
    assert "can still sign in" in machine.run("identity", "rotate", "gail@globex", code=1).stderr


def test_a_backup_goes_nowhere_that_git_would_track_and_replaces_only_a_backup(running, tmp_path):
    git(tmp_path, "init", "-q")
    (tmp_path / "docs").mkdir()
    (tmp_path / ".gitignore").write_text("ignored.zip\nnotes.txt\n")
    (tmp_path / "notes.txt").write_text("Buy milk")
    assert Path(running.json("backup", cwd=tmp_path)["file"]).is_relative_to(running.home.data)
    for place in (".", "room.zip", "docs", tmp_path / "docs" / "a b.zip"):
        assert "git would track" in running.run("backup", place, cwd=tmp_path, code=1).stderr
    assert "is not a backup" in running.run("backup", "notes.txt", cwd=tmp_path, code=1).stderr
    assert (tmp_path / "notes.txt").read_text() == "Buy milk"
    running.run("backup", "ignored.zip", cwd=tmp_path)
    git(tmp_path, "add", "-A")
    assert git(tmp_path, "ls-files") == ".gitignore\n"


def test_a_home_inside_a_checkout_gives_git_no_token_or_key(running):
    running.run("identity", "create", "tracked")
    running.run("backup")
    git(checkout := running.folder.parent, "init", "-q")
    try:
        staged = git(checkout, "ls-files", "--others", "--exclude-standard", "home").split()
    finally:
        shutil.rmtree(checkout / ".git")
    assert set(staged) == {"home/.gitignore", "home/server-url", "home/up.log"}
