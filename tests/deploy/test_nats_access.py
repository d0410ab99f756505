"""Each way of proving ourselves to NATS, and what is said when it fails."""

import base64
import binascii
import json
import os

import nkeys
import pytest

from bus.transport.credentials import Credentials
from ops.common.problem import Problem
from ops.server.connecting import connected
from ops.server.settings import load_settings
from tests.deploy.rig import certificate, free_port, nats_server

OPERATOR, ACCOUNT, USER = nkeys.PREFIX_BYTE_OPERATOR, nkeys.PREFIX_BYTE_ACCOUNT, nkeys.PREFIX_BYTE_USER


async def connects(url, **credentials):
    async with connected(url, "test", Credentials(**credentials)) as bus:
        return bus.connected


def new_seed(kind):
    raw = bytes([nkeys.PREFIX_BYTE_SEED | kind >> 5, (kind & 31) << 3]) + os.urandom(32)
    return base64.b32encode(raw + binascii.crc_hqx(raw, 0).to_bytes(2, "little")).rstrip(b"=")


def public(seed):
    return nkeys.from_seed(seed).public_key.decode()


def jwt(issuer, subject, **claims):
    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    body = {"iss": public(issuer), "sub": public(subject), "nats": claims | {"version": 2}}
    signed = b".".join(encoded(json.dumps(part).encode()) for part in ({"typ": "JWT", "alg": "ed25519-nkey"}, body))
    return (signed + b"." + encoded(nkeys.from_seed(issuer).sign(signed))).decode()


async def test_a_creds_file(tmp_path):
    operator, system, account, user = map(new_seed, (OPERATOR, ACCOUNT, ACCOUNT, USER))
    unlimited = {"subs": -1, "data": -1, "payload": -1}
    accounts = {
        public(each): jwt(operator, each, type="account", limits=unlimited | {"conn": -1}) for each in (system, account)
    }
    config = {
        "operator": jwt(operator, operator, type="operator"),
        "system_account": public(system),
        "resolver": "MEMORY",
        "resolver_preload": accounts,
    }
    (file := tmp_path / "user.creds").write_text(
        f"-----BEGIN NATS USER JWT-----\n{jwt(account, user, type='user', **unlimited)}\n"
        "------END NATS USER JWT------\n\n"
        f"-----BEGIN USER NKEY SEED-----\n{user.decode()}\n------END USER NKEY SEED------\n"
    )
    with nats_server(tmp_path, port := free_port(), config):
        url = f"nats://127.0.0.1:{port}"
        assert await connects(url, creds_file=str(file))
        with pytest.raises(Problem, match="refuses the credentials"):
            await connects(url)
        with pytest.raises(Problem, match="holds no user JWT"):
            await connects(url, creds_file=str(tmp_path / "nats.conf"))


async def test_tls_with_a_password(tmp_path):
    (cert, key), (other, other_key) = certificate(tmp_path, "nats"), certificate(tmp_path, "other")
    login = {"user": "me", "password": "p@ss,word"}
    with nats_server(
        tmp_path, port := free_port(), {"authorization": login, "tls": {"cert_file": cert, "key_file": key}}
    ):
        url = f"nats://127.0.0.1:{port}"
        assert await connects(url, ca_file=cert, **login)
        with pytest.raises(Problem, match="not trusted"):
            await connects(url, ca_file=other, **login)
        with pytest.raises(Problem, match="Cannot load the TLS files"):
            await connects(url, ca_file=cert, cert_file=cert, key_file=other_key, **login)


async def test_no_password_goes_to_a_server_without_tls(servers, tmp_path):
    with pytest.raises(Problem, match="offers no TLS"):
        await connects(servers.nats_url, ca_file=certificate(tmp_path, "nats")[0])


@pytest.mark.parametrize("url", ["nats://127.0.0.1:port", "nats://[::1"])
async def test_a_malformed_url(url):
    with pytest.raises(Problem, match="malformed"):
        await connects(url)


@pytest.mark.parametrize(
    ("config", "advice"),
    [
        ('nats_user = "me"', "go together"),
        ('nats_user = "me"\nnats_password = "a"\nnats_token = "b"', "only one of"),
        ('nats_ca_file = "no-such-file"', "AGENT_ROOM_NATS_CA_FILE"),
        ('trusted_proxies = "proxy"', "addresses or networks"),
        ("replicas = 0", "AGENT_ROOM_REPLICAS"),
    ],
)
def test_settings_that_cannot_work(machine, config, advice):
    machine.home.config_file.write_text(f'nats_url = "nats://127.0.0.1:1"\n{config}')
    with pytest.raises(Problem, match=advice):
        _ = load_settings(machine.home).nats_credentials
