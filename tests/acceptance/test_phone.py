"""From a QR code's link to an approval, with Chromium's own virtual authenticator, behind a real certificate."""

import json
import re
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser import PHONE, SPEC, Desk
from tests.certificates import Authority
from tests.processes import Machine, unused_port
from tests.terminal import on_terminal

DEVICE = {"protocol": "ctap2", "transport": "internal", "hasResidentKey": True, "hasUserVerification": True}
WORK = SPEC | {"type": "work"}


@pytest.fixture(scope="module")
def phone(tmp_path_factory):
    """A room with a public address, and a phone that has scanned its code and enrolled."""
    authority = Authority(folder := tmp_path_factory.mktemp("phone"))
    authority.issue("localhost")
    with unused_port() as address:
        port = address.rpartition(":")[2]
    tls = {"AGENT_ROOM_TLS_CERT_FILE": str(authority.cert_file), "AGENT_ROOM_TLS_KEY_FILE": str(authority.key_file)}
    public = {"AGENT_ROOM_PUBLIC_URL": f"HTTPS://localhost:{port}/", "BROWSER": "false"}
    with Machine(folder / "home", **tls, **public) as machine, sync_playwright() as playwright:
        machine.up(port)
        machine.run("circle", "create", "shop", "--agents", "wren")
        assert f"join https://localhost:{port} " in machine.json("invite", "lead")["command"]
        assert "does not trust the certificate" in machine.run("phone", code=1).stderr
        shown = machine.run("phone", env={"SSL_CERT_FILE": str(authority.file)}).stdout
        assert "▄" in shown
        assert "no longer approves work" in shown
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--ignore-certificate-errors"]
        )
        page = browser.new_context(**PHONE).new_page()
        (devtools := page.context.new_cdp_session(page)).send("WebAuthn.enable")
        devtools.send("WebAuthn.addVirtualAuthenticator", {"options": DEVICE | {"isUserVerified": True}})
        page.goto(link_in(shown))
        with machine.api() as lead:
            desk = Desk(machine, lead, page)
            desk.tokens["wren"], desk.origin = machine.token("wren"), f"https://localhost:{port}"
            desk.click("Add a passkey")
            desk.says("Added the passkey")
            yield desk


def link_in(text):
    return re.search(r"https://\S+#\S+", text)[0]


def test_a_phone_signs_in_approves_work_and_allows_a_prompt_with_no_terminal(phone, tmp_path):
    task, shop = phone.call("wren", "create_task", **WORK)["task"], phone.machine
    hook = shop.start("hook", "prompt", "--identity", "wren", stdin=subprocess.PIPE)
    hook.stdin.write(json.dumps({"cwd": str(tmp_path), "tool_name": "Bash", "tool_input": {"command": "make deploy"}}))
    hook.stdin.close()
    phone.page.context.clear_cookies()
    phone.page.goto(phone.origin)
    phone.click("Sign in with a passkey")
    expect(phone.page.locator("article")).to_have_count(2)
    phone.page.reload()
    phone.click("Allow")
    assert json.loads(hook.stdout.read())["hookSpecificOutput"]["decision"]["behavior"] == "allow"
    phone.click("Approve")
    phone.says("Approved “Which port?” for wren")
    expect(phone.page.locator("#toast")).not_to_contain_text("terminal")
    assert phone.call("wren", "claim_task", task=task)["state"] == "claimed"

    [passkey], proof = shop.json("passkey", "list")["passkeys"], tmp_path / "proof"
    shop.run("task", "proof", task, "-o", proof)
    assert passkey["fingerprint"] in shop.run("verify", "--file", proof, "--passkey", passkey["fingerprint"]).stdout
    assert "did not approve" in shop.run("verify", "--file", proof, "--passkey", "0" * 32, code=1).stdout


def test_the_terminal_shows_the_spec_and_gets_its_touch_from_the_browser(phone):
    made = phone.lead.api("create_task", **WORK | {"title": "From the desk"})
    script = phone.machine.run("task", "approve", made["task"], "--spec-hash", made["spec_hash"], "--yes", code=1)
    assert ("needs your passkey" in script.stderr, phone.state(made["task"])) == (True, "proposed")
    with on_terminal(phone.machine, "task", "approve", made["task"], columns=200) as terminal:
        terminal.expect("[y/N]")
        terminal.type("y")
        terminal.expect("#nyx_ln_")
        phone.page.goto(link_in(terminal.screen))
        expect(phone.page.locator("#touch")).to_contain_text("From the desk")
        phone.click("Confirm with your passkey")
        assert "assigned to wren" in terminal.finish()
    assert phone.lead.api("get_task", task=made["task"])["terminal_ok"]


def test_the_servers_owner_recovers_from_a_lost_passkey_on_its_machine_alone(phone, tmp_path):
    with Machine(tmp_path / "thief") as thief:
        for name in ("login", "server-url"):
            shutil.copy(phone.machine.folder / name, thief.folder)
        assert "on the server's machine" in thief.run("passkey", "recover", "lead", "--yes", code=1).stderr
    assert phone.machine.json("passkey", "recover", "lead", "--yes") == {"removed": 1}
    made = phone.lead.api("create_task", **WORK)
    phone.machine.run("task", "approve", made["task"], "--spec-hash", made["spec_hash"], "--yes")
