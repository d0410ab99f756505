"""Compose's own commands, settings, NATS config and Caddyfile, as local processes. Only the addresses differ."""

import json
import re
import ssl
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.parse import urlsplit

import anyio
import httpx2
import pytest
from websockets.asyncio.client import connect

from bus import limits
from bus.access import tokens
from bus.contract.rooms import GITHUB_TOKEN_HEADER
from ops.common.credentials import human_token
from tests.deploy.rig import DEPLOY, Service, certificate, compose_config, free_port, get, listening, nats_server, tool
from tests.processes import Machine
from tests.room import Agent, Human, fresh_database

NATS_PASSWORD = "1e5g0c0ffee"  # NATS would take it for a number


async def new_database(servers):
    async with fresh_database(servers) as url:
        return url


@pytest.fixture(scope="module")
def stack(servers, tmp_path_factory):
    caddy, folder = tool("caddy"), tmp_path_factory.mktemp("stack")
    database = urlsplit(anyio.run(new_database, servers))
    config = compose_config(folder, NATS_PASSWORD=NATS_PASSWORD, POSTGRES_PASSWORD=database.password)
    composed, nats_port, port = json.loads(config.stdout)["services"], free_port(), free_port()
    addresses = {
        "AGENT_ROOM_NATS_URL": f"nats://127.0.0.1:{nats_port}",
        "AGENT_ROOM_DATABASE_URL": database.geturl().replace(f":{database.password}@", "@"),
        "AGENT_ROOM_TRUSTED_PROXIES": "127.0.0.1/32",
    }
    nats_config = (DEPLOY / "nats.conf").read_text().replace(":8222", f":{free_port()}")
    with ExitStack() as running:
        running.enter_context(nats_server(folder, nats_port, nats_config, composed["nats"]["environment"]))
        machine, services = running.enter_context(Machine(folder / "home")), {}
        for name in ("actors-1", "actors-2", "edge", "dashboard"):
            env = {key: addresses.get(key, value) for key, value in composed[name]["environment"].items()}
            services[name] = Service.start(machine, *composed[name]["command"], env=env)
        cert_file, key_file = certificate(folder, "proxy")
        env = {
            "HOME": str(folder),
            "ROOM_ADDRESS": f"https://127.0.0.1:{port}",
            "ROOM_BIND": "127.0.0.1",
            "ROOM_TLS": f"{cert_file} {key_file}",
            "ROOM_EDGES": f"127.0.0.1:{services['edge'].port}",
            "ROOM_DASHBOARDS": f"127.0.0.1:{services['dashboard'].port}",
        }
        command = [caddy, "run", "--config", DEPLOY / "Caddyfile"]
        running.enter_context(listening(command, port, folder / "proxy.log", env))
        for service in services.values():
            service.ready()
            running.callback(service.process.terminate)  # all at once
        yield SimpleNamespace(
            url=env["ROOM_ADDRESS"],
            cert_file=cert_file,
            tls=ssl.create_default_context(cafile=cert_file),
            token=human_token(machine.home),
            services=services,
            composed=composed,
            proxy_log=folder / "proxy.log",
        )


def client(stack, address="127.0.0.1"):
    transport = httpx2.AsyncHTTPTransport(verify=stack.tls, local_address=address)
    return httpx2.AsyncClient(base_url=stack.url, transport=transport, trust_env=False, timeout=20)


@pytest.fixture
async def http(stack):
    async with client(stack) as opened:
        yield opened


async def test_a_post_wakes_its_reader_through_tls(stack, http):
    owner, agents = Human(http, "owner", stack.token), {}
    await owner.create_circle(name="shop")
    for name in ("asker", "worker"):
        agents[name] = Agent(http, name, (await owner.create_identity(name=name))["token"])
        await owner.assign_role(circle="shop", identity=name, role="contributor")
    inbox = f"{stack.url.replace('https', 'wss')}/inbox"
    async with connect(inbox, ssl=stack.tls, additional_headers=agents["worker"].headers, proxy=None) as waker:
        await waker.recv()
        posted = await agents["asker"].post(kind="ask", body="The cart is off by a cent.", to=["worker"])
        with anyio.fail_after(10):
            while posted["seq"] not in [each["seq"] for each in json.loads(await waker.recv()).get("pointers", ())]:
                pass
    for service in stack.services.values():
        assert all(json.loads(line) for line in service.log.splitlines())
        said = service.log + get(f"{service.url}/metrics").text
        assert not re.search(f"nyx_|{NATS_PASSWORD}|off by a cent|shop|worker", said)


async def test_a_browser_gets_a_secure_cookie_and_the_dashboard(stack, http):
    link = await Human(http, "owner", stack.token).make_link()
    signed_in = await http.post("/session", headers={"Authorization": f"Bearer {link['code']}"})
    assert "; Secure" in signed_in.headers["set-cookie"]
    assert "owner" in (await http.get("/account")).raise_for_status().text
    session = {"Origin": stack.url, "Authorization": f"Bearer {signed_in.json()['session']}"}
    assert (await http.post("/api/status", headers=session)).is_success
    assert (await http.get("/readyz")).is_success
    assert [(await http.get(path)).status_code for path in ("/metrics", "/metrics/", "/%6detrics")] == [404] * 3


def test_the_owner_signs_in_with_the_token_from_the_volume(stack, machine):
    done = machine.run("login", stack.url, stdin=stack.token, env={"SSL_CERT_FILE": stack.cert_file})
    assert "the server's owner" in done.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has more than one loopback address")
async def test_bad_tokens_throttle_their_sender_and_not_the_proxy(stack):
    async def status(http, claimed):
        token = stack.token[:-6] + f"{claimed:06}"
        assert tokens.TOKEN.fullmatch(token)
        headers = {"Authorization": f"Bearer {token}", "X-Forwarded-For": f"127.0.1.{claimed}"}
        return (await http.post("/api/status", headers=headers)).status_code

    async with client(stack, "127.0.0.2") as careless, client(stack, "127.0.0.3") as other:
        assert 429 in [await status(careless, n) for n in range(2 * limits.BAD_TOKENS_PER_ADDRESS + 1)]
        assert await status(other, 99) == 401


def test_each_service_is_healthy_and_shows_its_own_metrics(stack):
    shown = {name: get(f"{service.url}/metrics").text for name, service in stack.services.items()}
    for name, service in stack.services.items():
        assert ("agent_room_partitions_held" in shown[name]) == name.startswith("actors")
        check = [sys.executable, *stack.composed[name]["healthcheck"]["test"][2:]]
        subprocess.run(check, env={"AGENT_ROOM_PORT": str(service.port)}, check=True)
    existing = set(re.findall(r"^# TYPE (\w+)", "".join(shown.values()), re.MULTILINE))
    named = set(re.findall(r"\b(?:agent_room|process)_\w+", (DEPLOY / "alerts.yml").read_text()))
    missing = {name.removesuffix("_bucket") for name in named} - existing
    assert not {name for name in missing if sys.platform == "linux" or not name.startswith("process_")}


async def test_the_proxy_logs_nothing_of_a_failed_request(stack, http):
    """Last, since it takes the edge away, with a request in its hands."""
    owner = Human(http, "owner", stack.token)
    await owner.create_circle(name="quiet")
    waiter = Agent(http, "waiter", (await owner.create_identity(name="waiter"))["token"])
    await owner.assign_role(circle="quiet", identity="waiter", role="contributor")

    async def body():
        yield b"{"
        await waiter.status()
        stack.services["edge"].process.kill()
        yield b"}"

    headers = waiter.headers | {GITHUB_TOKEN_HEADER: "a-github-token"}
    assert (await http.post("/rooms?some-words", headers=headers, content=body())).status_code == 502
    assert '"status":502' in (log := stack.proxy_log.read_text())
    assert not re.search("a-github-token|some-words|nyx_", log)
