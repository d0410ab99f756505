"""Erasing in the dashboard, in real Chromium."""

from playwright.sync_api import expect

from tests.acceptance.test_browser import chromium, desk  # noqa: F401 - fixtures


def test_erasing_an_ask_offers_to_erase_the_task_that_was_made_from_it(desk):  # noqa: F811
    desk.shop()
    seq = desk.lead.call("post", kind="ask", body="zugzwang")["seq"]
    desk.lead.call("task_from_ask", from_ask=seq)
    asked = []
    desk.page.on("dialog", lambda dialog: asked.append(dialog.message))  # the desk accepts each
    desk.go("/c/shop/log")
    entry = desk.page.locator(f"#entry-{seq}")
    entry.locator("summary").click()
    entry.get_by_role("button", name="Erase its words").click()
    expect(desk.page.locator("#toast")).to_have_text("Erased, with its copies")
    assert f"#{seq + 1} (task.proposed)" in asked[-1]
    assert desk.lead.call("read", query="zugzwang")["entries"] == []
