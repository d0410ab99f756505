"""Tokens and posts cross a network only over TLS, and only to the room."""

import json
import re
import shlex
import socket
import ssl
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from tests.certificates import Authority
from tests.network import SERVER, two_hosts
from tests.processes import PROGRAM, Machine
from tests.room import META
from tests.waiting import until

README = (Path(__file__).parents[2] / "README.md").read_text()
RELAYED = f"https://{SERVER}:9741"
FETCH = """
import ssl, sys, urllib.error, urllib.request as web
opener = web.build_opener(web.ProxyHandler({}), web.HTTPSHandler(context=ssl._create_unverified_context()))
try:
    print(opener.open(sys.argv[1]).status)
except urllib.error.HTTPError as refused:
    print(refused.code, refused.read().decode())
"""


def machine_on(host, folder):
    direct = dict.fromkeys(("NO_PROXY", "no_proxy"), "*")
    return Machine(folder / "home", program=(*host.prefix, PROGRAM), **direct)


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    """A room that was started as the README says, and a relay before it."""
    folder = tmp_path_factory.mktemp("network")
    with two_hosts() as (server, laptop), machine_on(server, folder) as room:
        arguments = shlex.split(re.search(r"\[Add a machine\].*?`agent-room up (.*?)`", README)[1])
        room.start_up(*arguments)
        room.run("circle", "create", "shop")
        server.relay(9741, 8741, folder / "relayed")
        yield SimpleNamespace(room=room, server=server, laptop=laptop, relayed=folder / "relayed", up=arguments)


@pytest.fixture
def laptop(network, tmp_path):
    with machine_on(network.laptop, tmp_path) as fresh:
        yield fresh


def invitation(network, agent, url=RELAYED):
    made = network.room.json("machine", "invite", agent, "--identity", agent, "--url", url)
    return shlex.split(made["command"])[1:]


def is_listening(machine, agent):
    return json.loads(machine.start("ping", agent, "--json").communicate()[0])["ok"]


def test_the_readmes_way_to_add_a_machine_shows_a_relay_no_token_and_no_post(network, laptop):
    invite = re.search(r"`agent-room (machine invite .*?)`", README)[1].replace("THIS-HOST:8741", f"{SERVER}:9741")
    laptop.run(*shlex.split(network.room.json(*shlex.split(invite))["command"])[1:])
    waker = laptop.start("waker", "--identity", "lark")
    until(lambda: is_listening(laptop, "lark"))
    laptop.run("call", "room_post", '{"kind": "note", "body": "The albatross", "to": "lark"}', "--identity", "finch")
    assert waker.wait(30) == 2

    read = {"name": "room_read", "arguments": {}, "_meta": META}
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": read})
    bridge = laptop.start("bridge", "--identity", "lark", stdin=-1)
    print(request, file=bridge.stdin, flush=True)
    assert "The albatross" in bridge.stdout.readline()
    until(
        lambda: (
            "laptop"
            in [each["name"] for each in network.room.json("machine", "list")["machines"] if each["reported_at"]]
        )
    )

    nina = Path(network.room.json("identity", "create", "nina", "--human", "--role", "lead-link")["token_file"])
    laptop.run("login", RELAYED, stdin=nina.read_text())
    assert "The albatross" in laptop.run("chat", "tail").stdout
    laptop.run("doctor")

    seen = network.relayed.read_bytes()
    assert len(seen) > 20_000
    assert [word for word in (b"nyx_", b"albatross", b"Authorization", b"HTTP/1") if word in seen] == []


def test_off_loopback_there_is_no_plain_http_and_no_metrics(network):
    def fetch(host, url):
        return host.run(sys.executable, "-c", FETCH, url)

    plain = fetch(network.laptop, f"http://{SERVER}:8741/healthz")
    assert plain.startswith("400")
    assert "agent-room join https://" in plain
    assert fetch(network.laptop, f"https://{SERVER}:8741/healthz").strip() == "200"
    assert fetch(network.laptop, f"https://{SERVER}:8741/metrics").startswith("404")
    assert fetch(network.server, "http://127.0.0.1:8741/metrics").strip() == "200"


def test_a_machine_that_joined_over_http_sends_nothing_and_is_told_its_one_step(network, laptop):
    laptop.run(*invitation(network, "veteran"))
    laptop.home.certificate_file.unlink()
    laptop.home.url_file.write_text(RELAYED.replace("https", "http"))
    before = network.relayed.stat().st_size
    for command in ("call room_status", "waker --identity veteran", "ping veteran"):
        assert f"agent-room join {RELAYED}" in laptop.run(*command.split(), code=1).stderr
    assert f"agent-room join {RELAYED}" in laptop.run("hook", "tool", "--identity", "veteran", stdin="{}").stdout
    assert network.relayed.stat().st_size == before
    laptop.run("join", RELAYED)
    assert laptop.json("call", "room_status")["name"] == "veteran"
    assert (
        "--url https://"
        in network.room.run("machine", "invite", "x", "--identity", "x", "--url", f"http://{SERVER}", code=2).stderr
    )


@pytest.mark.slow
def test_a_changed_certificate_is_refused_and_only_the_room_can_bring_a_new_one(network, laptop, tmp_path):
    laptop.run(*invitation(network, "wary"))
    unused, pinned = invitation(network, "late"), laptop.home.certificate_file.read_text()
    network.room.down()
    try:
        with ExitStack() as stack:
            stack.enter_context(machine_on(network.server, tmp_path / "other")).start_up(*network.up)
            said = laptop.run("call", "room_status", code=1).stderr
            assert "is not the one that this machine has pinned" in said
            assert f"agent-room join {RELAYED}" in said
            assert "did not issue this token" in laptop.run("join", RELAYED, code=1).stderr
            assert laptop.home.certificate_file.read_text() == pinned
            newcomer = stack.enter_context(machine_on(network.laptop, tmp_path / "newcomer"))
            assert "invite is unknown" in newcomer.run(*unused, code=1).stderr
            assert not newcomer.home.certificate_file.exists()
        (network.room.home.data / "tls.pem").unlink()
    finally:
        network.room.start_up(*network.up)
    assert "has pinned" in laptop.run("call", "room_status", code=1).stderr
    laptop.run("join", RELAYED)
    assert laptop.json("call", "room_status")["name"] == "wary"


@pytest.mark.slow
def test_a_given_certificate_is_served_and_a_renewed_one_picked_up(machine, tmp_path):
    authority = Authority(tmp_path)
    first = authority.issue()
    machine.home.config_file.write_text(
        f'tls_cert_file = "{authority.cert_file}"\ntls_key_file = "{authority.key_file}"'
    )
    machine.up()
    url, trusting = machine.url.replace("http", "https"), {"SSL_CERT_FILE": str(authority.file)}

    def served():
        context = ssl.create_default_context(cafile=authority.file)
        with context.wrap_socket(
            socket.create_connection(("127.0.0.1", urlsplit(url).port)), server_hostname="127.0.0.1"
        ) as tls:
            return tls.getpeercert(binary_form=True)

    pasted = shlex.split(machine.json("machine", "invite", "laptop", "--identity", "finch", "--url", url)["command"])[
        1:
    ]
    with Machine(tmp_path / "laptop") as laptop:
        assert "SSL_CERT_FILE" in laptop.run(*pasted, code=1).stderr
        laptop.run(*pasted, env=trusting)
        assert served() == first
        authority.key_file.write_text("half written")
        assert served() == first
        renewed = authority.issue()
        assert served() == renewed
        assert laptop.json("call", "room_status", env=trusting)["name"] == "finch"


def test_a_certificate_that_does_not_load_is_named(machine, tmp_path):
    (wrong := tmp_path / "cert.pem").write_text("no certificate")
    env = {
        "AGENT_ROOM_TLS_CERT_FILE": str(wrong),
        "AGENT_ROOM_NATS_URL": "nats://unused",
        "AGENT_ROOM_DATABASE_URL": "unused",
    }
    assert "Check tls_cert_file" in machine.run("up", "--port", 0, env=env, code=1).stderr
