"""The pre-tool hook. It halts a stopped agent, guards the room's own and reserved files, and can tell of new posts."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from bus.refusals import Refusal, Tried
from bus.wire import Json
from ops.client.guards import attempts, standing
from ops.client.guards.drain import news_lines
from ops.client.guards.private_files import reaches_for_one
from ops.client.guards.reserved import why_not_edit
from ops.client.link.http import Server
from ops.common.home import Home
from ops.common.preferences import preferences
from ops.common.problem import Problem, Untrusted
from ops.common.sessions import Session, hooked_session

EDIT_PATIENCE_S = 1.0
AWAY = {"systemMessage": "Agent Room does not answer, so a kill switch would not stop this session."}
UNCHECKED = {"systemMessage": "Agent Room could not tell whether this file is reserved, so the edit goes ahead."}
PRIVATE = "Agent Room: the room's tokens, settings and data are not for agents. Use the room tools."


def before_tool(home: Home, identity: str, event: Json, connect: Callable[[str], Server]) -> Json:
    """What the hook prints. While the room is away an agent works on, unless it was stopped when last heard of."""
    session = hooked_session(home, identity, event)
    if reaches_for_one(home, event):
        with suppress(Problem):
            return _deny(PRIVATE + attempts.report(connect(identity), Tried.PRIVATE_FILE))
        return _deny(PRIVATE)
    try:
        if why := standing.ask(home, identity, server := connect(identity)):
            return _halt(why)
    except (Problem, Refusal) as failure:
        if why := standing.remembered(home, identity):
            return _halt(f"{why} The room does not answer now, so that still holds.")
        return {"systemMessage": f"Agent Room: {failure}"} if isinstance(failure, Untrusted) else AWAY
    try:
        wanted = preferences(home)
    except Problem as problem:
        objection = _guard(server, event) if "file" in event else None  # a mistake in the config switches nothing off
        return (objection or {}) | {"systemMessage": f"Agent Room: {problem}"}
    if wanted.hooks.pre_edit and "file" in event and (objection := _guard(server, event)):
        return objection
    return _drain(server, session) if wanted.chat.drains and session else {}


def _halt(why: str) -> Json:
    """Denying keeps this call from running, and `continue` ends the turn, so the model cannot try another."""
    reason = f"Agent Room: {why} End your work now."
    return {"continue": False, "stopReason": reason, **_deny(reason)}


def _guard(server: Server, event: Json) -> Json | None:
    try:
        reason = why_not_edit(server, Path(event["file"]), EDIT_PATIENCE_S)
    except (Problem, Refusal, OSError, ValueError, RuntimeError):  # the last two for a name that no file can have
        return UNCHECKED
    return _deny(f"Agent Room: {reason}") if reason else None


def _drain(server: Server, session: Session) -> Json:
    with suppress(Problem, Refusal, OSError):  # the next call tells it
        if lines := news_lines(server, session):
            return _output(additionalContext="\n".join(lines))
    return {}


def _deny(reason: str) -> Json:
    return _output(permissionDecision="deny", permissionDecisionReason=reason)


def _output(**fields: str) -> Json:
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **fields}}
