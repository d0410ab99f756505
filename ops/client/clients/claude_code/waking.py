"""Waking Claude Code, from a hook that it runs in the background. The hook's exit code 2 begins a turn."""

import time
from contextlib import ExitStack

from filelock import BaseFileLock, FileLock, Timeout

from bus.wire import Json
from ops.client.clients.claude_code.modes import can_be_woken
from ops.client.wake.announced import AlreadyTold
from ops.client.wake.claims import claim_wake
from ops.client.wake.waker import next_wake, wake_now
from ops.common.home import Home
from ops.common.patience import within
from ops.common.sessions import Session

TOOLS_S = 10  # how long a wake waits for a bridge that is starting
SETTLE_S = 1  # Claude Code gives no sign of having taken the list in, and a turn 25 ms after it can lack the tools


async def wake(home: Home, identity: str, pid: int, event: Json) -> None:
    """Every turn starts a hook that calls this. Each looks at the claims, and only the first stays to listen."""
    if not can_be_woken(pid):
        return
    session = Session.enter(home, identity, pid)
    with ExitStack() as held:
        listens = _take(held, FileLock(session.folder / "waker.lock", blocking=False))
        line = _line_for_claims(home, session, event)
        if line or event.get("name") == "SessionStart":  # a turn that began without the tools would waste the wake
            wait_for_tools(session)
        if line:
            wake_now(line)
        if listens:
            told = AlreadyTold(session.folder / "announced")
            await next_wake(home, identity, told, wanted=session.is_alive, then=wake_now)


def wait_for_tools(session: Session) -> None:
    if within(TOOLS_S, session.tools_mark.exists):
        age_s = time.time() - session.tools_mark.stat().st_mtime
        time.sleep(min(SETTLE_S, max(SETTLE_S - age_s, 0)))


def _take(held: ExitStack, lock: BaseFileLock) -> bool:
    try:
        held.enter_context(lock)
    except Timeout:
        return False
    return True


def _line_for_claims(home: Home, session: Session, event: Json) -> str | None:
    """A session that is compacted, or whose own background task still runs, is still at work."""
    match event:
        case {"name": "SessionStart", "source": source} if source != "compact":
            return claim_wake(home, session, at_start=True)
        case {"name": "Stop", "in_background": False, "last_words": last_words}:
            return claim_wake(home, session, at_start=False, last_words=last_words)
    return None
