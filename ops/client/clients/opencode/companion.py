"""The process that the plugin starts beside OpenCode. It ends when OpenCode closes its stdin."""

import asyncio
import sys
from contextlib import suppress
from pathlib import Path

from bus.contract.fleet import SessionState
from bus.wire import Json
from ops.client.clients.bridged import bridge_entry
from ops.client.clients.opencode.conversation import ShownConversation
from ops.client.clients.opencode.plugin_link import PluginLink
from ops.client.clients.opencode.prompting import OpenRequests
from ops.client.clients.opencode.sensing import SensorNotes
from ops.client.clients.program import SERVER, briefing
from ops.client.control import process
from ops.client.wake.beside import keep_to_claims, keep_waking
from ops.common.credentials import agent_token
from ops.common.home import Home, write_private
from ops.common.lineage import acting_as
from ops.common.platforms import prepare_windows
from ops.common.problem import Problem
from ops.common.sessions import Session

WAKERS = (keep_waking, keep_to_claims)
CALL_MS = 70_000  # longer than the longest wait of room_inbox


def main(identity: str, pid: str, interface: str) -> None:
    home = Home.find()
    agent_token(home, identity := acting_as(home) or identity)  # also checks the name, which goes into paths
    session = Session.enter(home, identity, int(pid))
    session.work_in(Path.cwd())
    with suppress(OSError):  # `doctor` says why there is no daemon
        process.start(home)
    asyncio.run(accompany(home, session, is_woken=interface == "terminal"))


async def accompany(home: Home, session: Session, *, is_woken: bool) -> None:
    opencode, notes = PluginLink(), SensorNotes(home, session)
    conversation = ShownConversation(opencode, session)
    notes.state(SessionState.IDLE)
    opencode.send(greeting=_greeting(home, session))
    async with asyncio.TaskGroup() as tasks:
        requests = OpenRequests(home, session.identity, opencode, tasks)
        wakers = [tasks.create_task(each(home, session, conversation)) for each in WAKERS if is_woken]
        async for event in opencode.events():
            for part in (conversation, requests, notes):
                part.take(event)
            notes.state(SessionState.WAITING if requests else _state_of(conversation))
        requests.withdraw_all()
        for waker in wakers:
            waker.cancel()


def _greeting(home: Home, session: Session) -> Json:
    """What the plugin adds to OpenCode's settings."""
    write_private(instructions := session.folder / "instructions.md", briefing(session.identity))
    bridge = bridge_entry(home, session.identity)
    server = {"type": "local", "command": [bridge["command"], *bridge["args"]], "environment": bridge.get("env", {})}
    return {"mcp": {SERVER: server | {"timeout": CALL_MS}}, "instructions": str(instructions)}


def _state_of(conversation: ShownConversation) -> SessionState:
    if conversation.is_working:
        return SessionState.WORKING
    return SessionState.FAILING if conversation.has_failed else SessionState.IDLE


if __name__ == "__main__":
    if sys.platform == "win32":
        prepare_windows()
    try:
        main(*sys.argv[1:])
    except Problem as problem:
        sys.exit(str(problem))
