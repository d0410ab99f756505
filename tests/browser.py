"""The dashboard in real Chromium, against a real `up`, with agents that are real MCP clients."""

import itertools
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from ops.cli.agents import call_tool
from tests.processes import Api
from tests.waiting import PATIENCE_S

PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
SPEC = {
    "type": "question",
    "title": "Which port?",
    "requirement": "Find it.",
    "criteria": ["Named"],
    "suggested": ["wren"],
}
numbers = itertools.count()
expect.set_options(timeout=PATIENCE_S * 1000)


def aside(call, *arguments):
    """Playwright keeps an event loop on this thread."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(call, *arguments).result()


class Desk:
    """A tenant of its own, whose admin has the dashboard open."""

    def __init__(self, machine, lead, page):
        self.machine, self.lead, self.page, self.tokens = machine, lead, page, {}
        self.asked, self.agrees = [], True  # the questions that the page has put, and the answer to the next
        page.on("dialog", self._answer)

    def _answer(self, dialog):
        self.asked.append(dialog.message)
        dialog.accept() if self.agrees else dialog.dismiss()

    def shop(self):
        self.lead.api("create_circle", name="shop")
        for name in ("kolibri", "wren"):
            self.tokens[name] = self.lead.api("create_identity", name=name)["token"]
            self.lead.api("assign_role", identity=name)

    def call(self, agent, tool, **arguments):
        return aside(call_tool, self.machine.url, self.tokens[agent], f"room_{tool}", arguments)

    def report(self, **session):
        usual = {
            "id": "a" * 16,
            "state": "idle",
            "identity": "wren",
            "client": "codex",
            "since": "2026-01-02T03:04:05Z",
        }
        with Api.at(self.machine.url, self.lead.api("add_machine", machine="laptop")["token"]) as sensor:
            sensor.request("POST", "/fleet", {"sessions": [usual | session], "load": {"cpu": 95}})

    def go(self, path):
        self.page.goto(self.machine.url + path)

    def click(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).click()

    def card(self, text):
        return self.page.locator("article").filter(has=self.page.locator("h3, .words").filter(has_text=text))

    def says(self, text):
        expect(self.page.locator("#toast")).to_contain_text(text)

    def reasons(self, agent):
        return [pointer["reason"] for pointer in self.call(agent, "inbox")["pointers"]]

    def state(self, task):
        return self.lead.api("get_task", task=task)["state"]

    def task(self, title, state="proposed", **spec):
        """One that the human asked for, and that wren has taken to this state."""
        made = self.lead.api("create_task", **SPEC | {"title": title} | spec)
        if state != "proposed":
            self.lead.api("approve_task", task=made["task"], spec_hash=made["spec_hash"])
        if state in ("claimed", "submitted"):
            self.call("wren", "claim_task", task=made["task"])
        if state == "submitted":
            self.call("wren", "complete_task", task=made["task"], evidence=["First delivery"])
        return made["task"]

    def deliver_again(self, task, evidence):
        self.lead.api("review_task", task=task, verdict="reject", reason="Name the protocol too")
        self.call("wren", "claim_task", task=task)
        self.call("wren", "complete_task", task=task, evidence=[evidence])

    def rest_on(self, control):
        """Put the pointer on a control once that takes taps, and return where the pointer is."""
        control.hover()
        expect(control).to_be_enabled()
        box = control.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@contextmanager
def desk_at(machine, chromium, token=None, **device):
    with machine.api() as owner:
        token = token or owner.api("create_tenant", name=f"t{next(numbers)}", admin="lead")["token"]
    with Api.at(machine.url, token) as lead, chromium.new_context(base_url=machine.url, **device) as context:
        page, mishaps = context.new_page(), []
        page.on("pageerror", mishaps.append)
        page.on("dialog", lambda dialog: dialog.type == "confirm" or mishaps.append(dialog.message))
        page.on("request", lambda request: request.url.startswith(machine.url) or mishaps.append(request.url))
        page.on("console", lambda said: "Content Security" in said.text and mishaps.append(said.text))
        page.goto(f"/signin#{lead.api('make_link')['code']}")
        page.wait_for_selector("#app")
        yield Desk(machine, lead, page)
        assert not mishaps, mishaps


@pytest.fixture
def desk(running, chromium):
    with desk_at(running, chromium) as opened:
        yield opened
