"""`up` in the shells, limits and homes of real machines, and on databases that others host."""

import os
import runpy
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import httpx2
import pytest

from ops.common.problem import Problem
from ops.server.private import packages, postgres
from ops.server.private.programs import NATS, POSTGRES, Program
from ops.server.settings import load_settings
from tests.databases import empty_database
from tests.processes import PROGRAM, Machine, unused_port
from tests.waiting import until

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
OF_OTHER_DATABASES = {
    "PGSSLMODE": "require",
    "PGSSLNEGOTIATION": "direct",
    "PGTARGETSESSIONATTRS": "standby",
    "PGSERVICE": "production",
    "PGPORT": "none",
}


def is_ready(machine):
    return httpx2.get(f"{machine.url}/readyz", trust_env=False).is_success


@pytest.mark.slow
def test_a_home_without_its_modes_starts_in_a_shell_that_is_set_up_for_another_database(tmp_path):
    (tmp_path / ".postgresql").mkdir()
    (tmp_path / ".postgresql" / "postgresql.crt").write_text("not for the room")
    with Machine(tmp_path / "home", **OF_OTHER_DATABASES) as first:
        first.up()
        first.run("backup", cwd=tmp_path)
    subprocess.run(["cp", "-r", "--no-preserve=mode", first.folder, tmp_path / "copy"], check=True, umask=0o022)
    with Machine(tmp_path / "copy") as copy:
        copy.up()
        assert [path.stat().st_mode & 0o077 for path in (copy.home.data, copy.home.login_file)] == [0, 0]


@pytest.mark.slow
def test_the_server_raises_its_limit_on_open_files_and_says_when_that_is_reached(tmp_path):
    limited = ("sh", "-c", 'ulimit -Sn 256; ulimit -Hn 400; exec "$@"', "sh", PROGRAM)
    with Machine(tmp_path / "home", limited) as machine:
        machine.up()
        address = "127.0.0.1", urlsplit(machine.url).port
        with ExitStack() as held:
            for _ in range(300):
                held.enter_context(socket.create_connection(address))
            assert is_ready(machine)
            for _ in range(120):
                held.enter_context(socket.create_connection(address))
            until(lambda: "limit of 400 open files" in machine.log)
        until(lambda: is_ready(machine))


@contextmanager
def pgbouncer(url, *settings):
    direct = urlsplit(url)
    with unused_port() as free:
        port = urlsplit(free).port
    with TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        (folder / "users").write_text(f'"{direct.username}" "{direct.password}"\n')
        lines = [
            *("[databases]", f"* = host=127.0.0.1 port={direct.port}", "[pgbouncer]", "pool_mode = transaction"),
            *("listen_addr = 127.0.0.1", f"listen_port = {port}", "unix_socket_dir =", f"auth_file = {folder}/users"),
        ]
        (folder / "ini").write_text("\n".join([*lines, *settings, ""]))
        user = "nobody" if os.geteuid() == 0 else None
        with subprocess.Popen([PGBOUNCER, folder / "ini"], user=user, stderr=subprocess.PIPE, text=True) as process:
            try:
                assert any("process up" in line for line in process.stderr)
                yield url.replace(f":{direct.port}/", f":{port}/")
            finally:
                process.kill()


def why_not_up(machine, servers, url):
    env = {"AGENT_ROOM_DATABASE_URL": url, "AGENT_ROOM_NATS_URL": servers.nats_url}
    said = machine.run("up", "--port", 0, env=env, code=1).stderr
    assert ("Traceback" in said, urlsplit(url).password in said) == (False, False)
    return " ".join(said.split())


@pytest.mark.slow
@pytest.mark.skipif(not PGBOUNCER, reason="PgBouncer is not installed")
@pytest.mark.parametrize("setting", ["", "ignore_startup_parameters = jit"])
def test_a_pooler_is_named(machine, servers, setting):
    with pgbouncer(empty_database(servers), setting) as url:
        assert "direct address" in why_not_up(machine, servers, url)


@pytest.mark.slow
def test_a_hosted_url_works_or_its_option_is_named(machine, servers):
    url = empty_database(servers)
    assert "sslmode=verify-full" in why_not_up(machine, servers, f"{url}?channel_binding=require")
    assert "an option that PostgreSQL does not know" in why_not_up(machine, servers, f"{url}?schema=public")
    machine.up(env={"AGENT_ROOM_DATABASE_URL": f"{url}?connect_timeout=10&sslmode=prefer&channel_binding=prefer"})


@pytest.mark.parametrize(("platform", "method"), [("darwin", "fsync_writethrough"), ("linux", None)])
def test_commits_reach_the_disk_on_macos(monkeypatch, platform, method):
    monkeypatch.setattr(sys, "platform", platform)
    assert runpy.run_path(postgres.__file__)["SETTINGS"].get("wal_sync_method") == method


@pytest.mark.parametrize(
    ("manager", "says"),
    [("dnf", "dnf install postgresql-server nats-server"), ("other", "conda-forge postgresql nats-server")],
)
def test_without_apt_get_or_homebrew_the_packages_are_named(monkeypatch, tmp_path, manager, says):
    (tmp_path / manager).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(Program, "is_installed", lambda _: False)
    with pytest.raises(Problem, match=says):
        packages.require([POSTGRES, NATS], install=True)


def test_projects_that_are_not_json_are_named(machine, monkeypatch):
    monkeypatch.setenv("AGENT_ROOM_PROJECTS", "acme/shop")
    with pytest.raises(Problem, match="AGENT_ROOM_PROJECTS is not JSON"):
        load_settings(machine.home)
