"""`agent-room serve` on servers that are the operator's own."""

import signal
from contextlib import ExitStack
from pathlib import Path

import anyio
import asyncpg
import httpx2
import pytest

from bus import limits
from ops.common.credentials import human_token
from ops.common.problem import Problem
from ops.server.hosting import actor_host
from ops.server.settings import load_settings
from tests.deploy.rig import Service, certificate, free_port, get, nats_server
from tests.processes import Machine
from tests.room import Agent, Human, fresh_database
from tests.waiting import eventually

CIRCLES = 8


@pytest.fixture
async def database_url(servers):
    async with fresh_database(servers) as url:
        yield url


@pytest.mark.slow
async def test_hosts_wait_for_nats_share_fairly_and_hand_over_under_load(database_url, tmp_path):
    (cert, key), port = certificate(tmp_path, "nats"), free_port()
    config = {
        "authorization": {"token": "sesame"},
        "tls": {"cert_file": cert, "key_file": key, "ca_file": cert, "verify": True},
    }
    env = {
        "AGENT_ROOM_NATS_URL": f"tls://127.0.0.1:{port}",
        "AGENT_ROOM_NATS_TOKEN": "sesame",
        "AGENT_ROOM_NATS_CA_FILE": cert,
        "AGENT_ROOM_NATS_CERT_FILE": cert,
        "AGENT_ROOM_NATS_KEY_FILE": key,
        "AGENT_ROOM_LIMITS": "bench",
    }
    with ExitStack() as nats, Machine(tmp_path / "home", **env) as machine:
        with_database = {"AGENT_ROOM_DATABASE_URL": database_url}
        leaving, staying = (Service.start(machine, "serve", "actors", env=with_database) for _ in range(2))
        edge, dashboard = (Service.start(machine, "serve", door) for door in ("edge", "dashboard"))
        await eventually(lambda: answers(leaving))
        assert get(f"{leaving.url}/readyz").status_code == 503
        nats.enter_context(nats_server(tmp_path, port, config))
        for service in (leaving, staying, edge, dashboard):
            service.ready()
        await eventually(lambda: len(leaving.partitions) == len(staying.partitions) == limits.PARTITIONS // 2)
        assert sorted(leaving.partitions + staying.partitions) == list(range(limits.PARTITIONS))

        async with http_to(edge) as tools, http_to(dashboard) as api:
            owner = Human(api, "lead", human_token(machine.home))
            agent = Agent(tools, "writer", (await owner.create_identity(name="writer"))["token"])
            posts = {f"circle-{n}": 0 for n in range(CIRCLES)}
            for circle in posts:
                await owner.create_circle(name=circle)
                await owner.assign_role(circle=circle, identity="writer", role="contributor")
            done = anyio.Event()

            async def write(circle):
                while not done.is_set():
                    await agent.post(circle=circle, kind="note", body=f"Note {posts[circle]} in {circle}")
                    posts[circle] += 1

            async def read():
                while not done.is_set():
                    await agent.inbox()

            async with anyio.create_task_group() as load:
                for circle in posts:
                    load.start_soon(write, circle)
                    load.start_soon(read)
                await eventually(lambda: min(posts.values()) > 3)
                leaving.process.send_signal(signal.SIGTERM)
                await eventually(lambda: leaving.process.poll() is not None)
                before = dict(posts)
                await eventually(lambda: all(posts[circle] > before[circle] + 1 for circle in posts))
                done.set()

        assert leaving.process.returncode == 0
        await eventually(lambda: len(staying.partitions) == limits.PARTITIONS)
        for service in (staying, edge, dashboard):
            service.process.terminate()
        assert [service.process.wait(20) for service in (staying, edge, dashboard)] == [0, 0, 0]
    sql = await asyncpg.connect(database_url)
    assert await sql.fetchval("SELECT count(*) FROM contents WHERE words::text LIKE '%Note %'") == sum(posts.values())
    await sql.close()


def test_a_host_that_waits_for_postgres_says_so_and_stops_when_told(machine):
    env = {
        "AGENT_ROOM_NATS_URL": f"nats://127.0.0.1:{free_port()}",
        "AGENT_ROOM_DATABASE_URL": f"postgresql://me:sesame@127.0.0.1:{free_port()}/room",
    }
    host = Service.start(machine, "serve", "actors", env=env).says("Waiting for it.")
    assert [get(host.url + path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
    host.process.terminate()
    assert host.process.wait(10) == 0
    assert "PostgreSQL" in host.log
    assert "sesame" not in host.log


def test_a_door_with_the_wrong_password_does_not_wait(machine, tmp_path):
    with nats_server(tmp_path, port := free_port(), {"authorization": {"user": "me", "password": "right"}}):
        env = {"AGENT_ROOM_NATS_URL": f"nats://me:sesame@127.0.0.1:{port}"}
        done = machine.run("serve", "dashboard", "--port", 0, env=env, code=1)
    assert done.stderr.startswith("NATS refuses the credentials.")
    assert "sesame" not in done.stderr


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        (lambda url: url.replace("@", "0@"), "InvalidPasswordError"),
        (lambda url: url.replace("?", "_other?"), "InvalidCatalogNameError"),
        (lambda url: url.replace("sslmode=disable", "sslmode=sometimes"), "Cannot use PostgreSQL"),
    ],
)
async def test_a_wrong_database_url_is_final(servers, database_url, machine, change, advice):
    with pytest.raises(Problem, match=advice) as caught:
        async with actor_host(servers.nats_url, change(database_url), load_settings(machine.home), machine.home):
            pass
    assert caught.type is Problem


async def test_a_database_without_the_tls_that_its_url_demands_is_not_used(servers, database_url, machine):
    url = database_url.replace("sslmode=disable", "sslmode=require")
    with pytest.raises(Problem, match="offers no TLS"):
        async with actor_host(servers.nats_url, url, load_settings(machine.home), machine.home):
            pass


async def test_a_signing_folder_that_cannot_be_written_is_not_blamed_on_postgres(servers, database_url, machine):
    settings = load_settings(machine.home, signing_folder=Path(__file__) / "signing")
    with pytest.raises(Problem, match="Cannot save the signing key") as caught:
        async with actor_host(servers.nats_url, database_url, settings, machine.home):
            pass
    assert caught.type is Problem


async def test_one_nats_node_cannot_keep_three_copies(database_url, machine, tmp_path):
    settings = load_settings(machine.home, replicas=3)
    with nats_server(tmp_path, port := free_port(), {}), pytest.raises(Problem, match="AGENT_ROOM_REPLICAS=1"):
        async with actor_host(f"nats://127.0.0.1:{port}", database_url, settings, machine.home):
            pass


def answers(service):
    try:
        return get(f"{service.url}/healthz").is_success
    except httpx2.TransportError:
        return False


def http_to(service):
    return httpx2.AsyncClient(base_url=service.url, trust_env=False, verify=False, timeout=20)
