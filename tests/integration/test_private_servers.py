"""The private NATS and PostgreSQL servers, run for real."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import asyncpg
import nats
import psutil
import pytest

from ops.common.patience import within
from ops.common.problem import Problem
from ops.server.private import private_servers, processes, programs

TIMEOUT_S = 30
OWNER = """
import pathlib, sys
from ops.server.private import private_servers
with private_servers(pathlib.Path(sys.argv[1])) as servers:
    print(servers.nats_url, servers.database_url, servers.nats.pid, servers.postgres.pid, flush=True)
    sys.stdin.read()
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Awkward on purpose: closed to other users, and with a name too long for a Unix socket."""
    return tmp_path_factory.mktemp("private") / ('it\'s "my" $földer ' * 8) / "data"


@pytest.fixture(scope="module")
def servers(data):
    with private_servers(data) as servers:
        yield servers


@pytest.fixture
def anyio_backend():
    return "asyncio"


@asynccontextmanager
async def database(url):
    connection = await asyncpg.connect(url, timeout=TIMEOUT_S, command_timeout=TIMEOUT_S)
    try:
        yield connection
    finally:
        await connection.close()


@asynccontextmanager
async def jetstream(url):
    async with await nats.connect(url, allow_reconnect=False) as client:
        yield client.jetstream()


@contextmanager
def owner_of(data):
    """Another process that runs the servers, and is killed on leaving the block."""
    command, root = [sys.executable, "-c", OWNER, data], Path(__file__).parents[2]
    with subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as owner:
        try:
            yield owner
        finally:
            owner.kill()


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.fixture
def bare_system(tmp_path, monkeypatch):
    """An empty folder, which is the only place where programs are looked for."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setattr(programs, "USUAL_FOLDERS", ())
    return folder


async def test_postgres_refuses_a_wrong_password(servers):
    with pytest.raises(asyncpg.InvalidPasswordError):
        await asyncpg.connect(servers.database_url, password="wrong")


def test_nats_refuses_a_client_without_the_password(servers):
    url = urlsplit(servers.nats_url)
    with socket.create_connection((url.hostname, url.port), TIMEOUT_S) as client, client.makefile() as replies:
        replies.readline()
        client.sendall(b"CONNECT {}\r\nPING\r\n")
        assert "Authorization Violation" in replies.readline()


def test_they_cannot_be_reached_on_another_address(servers):
    ports = {urlsplit(url).port for url in (servers.nats_url, servers.database_url)}
    listening = [each.laddr for each in psutil.net_connections() if each.status == psutil.CONN_LISTEN]
    assert {address for address in listening if address.port in ports} == {("127.0.0.1", port) for port in ports}


def test_passwords_are_in_no_command_line_and_no_file_that_others_can_read(servers, data):
    for server in (servers.nats, servers.postgres):
        password = urlsplit(server.url).password
        assert password not in " ".join(psutil.Process(server.pid).cmdline())
        files = [path for path in [*data.glob("*"), *data.glob("*/*")] if path.is_file()]
        assert {path.stat().st_mode & 0o777 for path in files if password.encode() in path.read_bytes()} == {0o600}


def test_ctrl_c_does_not_reach_them(servers):
    assert os.getsid(0) not in {os.getsid(servers.nats.pid), os.getsid(servers.postgres.pid)}


async def test_the_database_is_durable_and_searches_beyond_ascii(servers):
    async with database(servers.database_url) as connection:
        assert await connection.fetchval("SHOW fsync") == "on"
        assert await connection.fetchval("SELECT to_tsvector('simple', 'ÄRGER Ж')::text") == "'ärger':1 'ж':2"


async def test_failing_values_stay_out_of_the_log(servers):
    async with database(servers.database_url) as connection:
        await connection.execute("CREATE TEMP TABLE notes (body text CHECK (body = ''))")
        for statement in ("INSERT INTO notes VALUES ($1)", "SELECT $1::text::int"):
            with pytest.raises(asyncpg.PostgresError, match="confidential"):
                await connection.execute(statement, "confidential")
    assert "confidential" not in servers.postgres.log_file.read_text()


async def test_postgres_comes_back_from_a_crash_with_its_data_at_the_same_url(servers):
    url = servers.database_url
    async with database(url) as connection:
        await connection.execute("CREATE TABLE kept AS SELECT 7 AS number")
    servers.postgres.kill()
    assert not servers.postgres.running()
    servers.postgres.start()
    async with database(url) as connection:
        assert await connection.fetchval("SELECT number FROM kept") == 7


async def test_streams_outlive_a_restart(servers):
    url = servers.nats_url
    async with jetstream(url) as streams:
        await streams.add_stream(name="kept")
    servers.nats.stop()
    servers.nats.start()
    async with jetstream(url) as streams:
        assert len(await streams.streams_info()) == 1


def test_a_second_user_of_the_folder_is_refused_and_harms_nothing(servers, data):
    with pytest.raises(Problem, match="already using"), private_servers(data):
        pass
    assert servers.nats.running()
    assert servers.postgres.running()


def test_the_next_owner_takes_over_from_one_that_was_killed(tmp_path):
    with owner_of(tmp_path) as owner:
        nats_url, database_url, *leftovers = owner.stdout.readline().split()
    assert not any(has_ended(int(pid)) for pid in leftovers)
    with private_servers(tmp_path) as servers:
        assert all(has_ended(int(pid)) for pid in leftovers)
        assert (servers.nats_url, servers.database_url) == (nats_url, database_url)
        pids = servers.nats.pid, servers.postgres.pid
    assert all(map(has_ended, pids))
    assert servers.postgres.log_file.read_text().endswith("database system is shut down\n")


async def test_a_half_made_cluster_is_made_again(tmp_path):
    with owner_of(tmp_path):
        assert within(TIMEOUT_S, lambda: any(tmp_path.glob("postgres/*/global/pg_control")))
    assert not (tmp_path / "postgres/cluster").exists()
    with private_servers(tmp_path, nats=False) as servers:
        assert servers.nats_url is None
        async with database(servers.database_url) as connection:
            await connection.execute("CREATE DATABASE another")


def test_a_copy_of_a_folder_runs_beside_the_original_on_another_port(tmp_path):
    with private_servers(tmp_path / "original", postgres=False) as original:
        shutil.copytree(tmp_path / "original", tmp_path / "copy")
        with private_servers(tmp_path / "copy", postgres=False) as copy:
            assert copy.nats_url != original.nats_url
        assert original.nats.running()


def test_a_stranger_that_only_mentions_the_tag_is_left_alone(tmp_path):
    with subprocess.Popen(["grep", processes.tag_of(tmp_path)], stdin=subprocess.PIPE) as stranger:
        with private_servers(tmp_path, postgres=False):
            pass
        assert stranger.poll() is None


def test_a_frozen_server_still_stops_cleanly(tmp_path):
    with private_servers(tmp_path, postgres=False) as servers:
        os.kill(servers.nats.pid, signal.SIGSTOP)
    assert "Server Exiting" in servers.nats.log_file.read_text()


def test_a_restart_on_a_port_that_was_taken_says_why_it_failed(tmp_path):
    with private_servers(tmp_path, postgres=False) as servers:
        servers.nats.stop()
        url = urlsplit(servers.nats_url)
        with socket.create_server((url.hostname, url.port)), pytest.raises(Problem, match="address already in use"):
            servers.nats.start()


def test_data_from_another_major_version_is_explained(servers, data, tmp_path):
    shutil.copy(data / "postgres.json", tmp_path)
    (tmp_path / "postgres/cluster").mkdir(parents=True)
    (tmp_path / "postgres/cluster/PG_VERSION").write_text("99\n")
    with pytest.raises(Problem, match="made by PostgreSQL 99"), private_servers(tmp_path):
        pass


def test_a_damaged_password_file_is_explained(tmp_path):
    (tmp_path / "postgres.json").write_text("{")
    with pytest.raises(Problem, match=r"postgres\.json is damaged"), private_servers(tmp_path):
        pass


def test_a_server_that_is_missing_or_too_old_gets_the_command_that_installs_it(bare_system, tmp_path):
    script(bare_system / "apt-get", "exit 1")
    script(bare_system / "nats-server", "echo nats-server: v2.9.9")
    with pytest.raises(Problem, match=r"apt-get install postgresql nats-server$"), private_servers(tmp_path):
        pass


def test_homebrew_installs_only_what_is_missing(bare_system, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 501)
    script(bare_system / "nats-server", "echo nats-server: v2.10.1")
    script(bare_system / "brew", 'echo "$@" > "$0.arguments"')
    with pytest.raises(Problem, match="too old"), private_servers(tmp_path, install=True):
        pass
    assert (bare_system / "brew.arguments").read_text() == "install postgresql@17\n"
