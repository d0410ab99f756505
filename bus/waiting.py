"""What the dashboard and the notifier both know about the human's queue."""

from bus.contract.inbox import QueueItem
from bus.pointers import LEADERLESS, OFFER, PROMPT
from bus.wire import Json

UNSEATED = (OFFER, LEADERLESS, PROMPT)  # the human may have no role in such an item's circle
NEVER_QUEUED = ("paths.", "artifact.", "action.", "prompt.")

# By `what`: the words that follow the name of whoever waits.
NEEDS = {
    "ask": "asks",
    "approval": "needs an approval",
    "terminal_ok": "needs the terminal ok",
    "review": "needs a review",
    "stranded": "has a stuck task",
    "quarantine": "may have posted a secret",
    "loop": "went round in a loop",
    "broken": "does not verify",
    "delegation": "asks to pass a task on",
    "adoption": "has a proposal to adopt",
    "offer": "offers to share a circle",
    "attempt": "tried something forbidden",
    "note": "wrote to you",
    "handoff": "hands work to you",
    "answer": "answered you",
    "prompt": "waits at a prompt",
    "stalled": "has stopped working",
    "left": "was removed",
    "leaderless": "has no Lead Link left",
}


def card_id(item: QueueItem) -> str:
    """The id of the item's card in the dashboard."""
    if item["what"] == PROMPT:
        return f"item-{PROMPT}-{item['version']}"
    return f"item-{item['what']}-{item['circle']}-{item['task'] or item['seq']}"


def may_change_queue(entry: Json, human: str) -> bool:
    kind, data = entry["kind"], entry["data"]
    if "quarantined" in data:
        return True
    if kind.startswith("post."):
        return human in (entry["actor"], *data["to"]) or kind in ("post.answer", "post.ask")  # an ask ends a stall
    return not kind.startswith(NEVER_QUEUED)
