"""The dashboard as a web app on a phone: installing it, pushes, a message's link, and being offline."""

import json
import socket

import pytest
from playwright.sync_api import expect

from bus import limits
from ops.common.credentials import human_token
from tests.browser import PHONE, SPEC, desk_at
from tests.channels import Subscription
from tests.waiting import until

pytestmark = pytest.mark.slow

NOTIFICATIONS = """async () => (await (await navigator.serviceWorker.ready).getNotifications())
    .map(({ title, body, data }) => [title, body, data])"""
# Chromium would subscribe at Google's push service, which no test may reach. Only that step is replaced.
SUBSCRIBES = "PushManager.prototype.subscribe = async () => ({ toJSON: () => (%s) })"


@pytest.fixture(scope="module")
def phone(running, chromium):
    with desk_at(running, chromium, human_token(running.home), permissions=["notifications"], **PHONE) as desk:
        yield desk


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_a_push_is_turned_on_shown_and_renewed_after_signing_in_again(phone, closed_port):
    page = phone.page
    subscription = {"endpoint": f"http://127.0.0.1:{closed_port}/hush", "keys": Subscription().keys}
    page.context.add_init_script(SUBSCRIBES % json.dumps(subscription))
    phone.go("/account")
    phone.click("Notify me in this browser")
    phone.says("Notifications are on.")
    phone.click("Send a test")
    phone.says("The test failed: not reached")
    expect(page.locator("#channels")).to_contain_text("1 failure in a row")

    devtools, workers = page.context.new_cdp_session(page), []
    assert devtools.send("Page.getAppManifest")["errors"] == []
    assert {each["errorId"] for each in devtools.send("Page.getInstallabilityErrors")["installabilityErrors"]} <= {
        "in-incognito"
    }
    devtools.on("ServiceWorker.workerRegistrationUpdated", lambda update: workers.extend(update["registrations"]))
    devtools.send("ServiceWorker.enable")
    until(lambda: page.title() and workers)
    push = {"title": "Agent Room: 1 waiting for you", "body": "wren asks in shop", "path": "/?open=x#x", "waiting": 1}
    to = {"origin": phone.machine.url, "registrationId": workers[0]["registrationId"]}
    devtools.send("ServiceWorker.deliverPushMessage", to | {"data": json.dumps(push)})
    assert until(lambda: page.evaluate(NOTIFICATIONS)) == [[push["title"], push["body"], push["path"]]]

    phone.click("Sign out here")
    page.wait_for_url("/signin")
    assert phone.lead.api("list_channels")["channels"] == []
    phone.go(f"/signin#{phone.lead.api('make_link')['code']}")
    page.wait_for_selector("#app")
    until(lambda: phone.lead.api("list_channels")["channels"])


def test_a_browser_that_kept_its_cookie_and_lost_its_token_is_asked_to_sign_in(phone):
    phone.page.evaluate("localStorage.clear()")
    phone.page.reload(wait_until="commit")
    expect(phone.page.get_by_role("button", name="Sign in with a passkey")).to_be_visible()


def test_a_link_shows_its_card_after_signing_in_and_offline_nothing_is_shown(phone):
    page, said = phone.page, []
    phone.shop()
    for number in range(limits.OPEN_CARDS + 2):
        task = phone.lead.api("create_task", **SPEC | {"title": f"Task {number}"})["task"]
    card = f"item-approval-shop-{task}"
    page.goto("about:blank")  # an open page would reload by itself once it is signed out
    page.context.clear_cookies()
    phone.go(f"/?open={card}#{card}")
    page.on("websocket", lambda live: live.on("framesent", said.append))
    phone.go(f"/signin#{phone.lead.api('make_link')['code']}")
    expect(page.locator(f"#{card} .body")).to_be_in_viewport()
    until(lambda: page.title() and "looking" in said)

    page.context.set_offline(True)
    phone.go("/account")
    expect(page.get_by_role("heading")).to_have_text("You are offline")
    assert page.evaluate("caches.keys()") == []
    page.context.set_offline(False)
    page.get_by_role("link", name="Try again").click()
    page.wait_for_selector("#away")
