"""What a restore does with a passkey, a webhook and the key that signs pushes."""

import httpx2
import pytest

from ops.common.credentials import human_token
from tests.authenticator import Authenticator
from tests.browser import SPEC
from tests.processes import Machine, unused_port

pytestmark = pytest.mark.slow


def enrol(machine, key):
    with machine.api() as lead, httpx2.Client(base_url=machine.url, headers={"Origin": machine.url}) as browser:
        link = lead.api("make_link", enrols=True)
        session = browser.post("/session", headers={"Authorization": f"Bearer {link['code']}"}).json()["session"]
        browser.headers["Authorization"] = f"Bearer {session}"
        challenge = browser.post("/api/list_passkeys").json()["enrolment"]["challenge"]
        assert browser.post("/api/add_passkey", json=key.create(challenge)).is_success


def test_a_restored_passkey_still_approves_but_signs_no_browser_in_and_its_old_address_gets_no_link(machine, tmp_path):
    with unused_port() as nowhere, Machine(tmp_path / "old") as old:
        old.up()
        old.run("circle", "create", "shop", "--agents", "wren")
        old.run("webhook", nowhere)
        key = Authenticator(nowhere.replace("127.0.0.1", "localhost"))
        enrol(old, key)
        with old.api() as lead:
            channels = lead.api("list_channels")
        old.run("backup", file := tmp_path / "room.zip")

        machine.run("restore", file)
        machine.up()
        machine.run("resume", "server")
        with machine.api() as lead:
            assert lead.api("list_channels") == channels
            made = lead.api("create_task", **SPEC | {"type": "work"})
        approving = "task", "approve", made["task"], "--spec-hash", made["spec_hash"], "--yes"
        told = machine.run(*approving, env={"BROWSER": "false"}, code=1)
        assert f"{key.origin}/c/" in told.stdout
        assert "nyx_ln_" not in told.stdout + told.stderr

        with httpx2.Client(base_url=machine.url) as http:
            assert (
                http.post("/session", headers={"X-Passkey": key.sign(http.get("/session").json())}).status_code == 403
            )
            http.headers["Authorization"] = f"Bearer {human_token(machine.home)}"
            task = {"task": made["task"], "spec_hash": made["spec_hash"]}
            wanted = http.post("/api/approve_task", json=task).json()["passkey"]
            assert http.post("/api/approve_task", json=task, headers={"X-Passkey": key.sign(wanted)}).is_success
