"""Answering what arrives on the socket."""

import os
from functools import partial

from bus.access.identity import fold_name
from bus.contract.results import AnyResult
from bus.contract.rooms import Join
from bus.refusals import Refusal
from bus.wire import Json
from ops.client.clients.claude_code import prompting
from ops.client.daemon.chores import Shift
from ops.client.daemon.joining import join, require_github_token
from ops.client.daemon.memberships import Memberships
from ops.client.daemon.renewals import Renewals
from ops.client.guards.pre_tool import AWAY, before_tool
from ops.client.link.connections import connect
from ops.common.config import server_url
from ops.common.credentials import agent_token
from ops.common.lineage import agent_of
from ops.common.preferences import preferences
from ops.common.problem import Problem
from ops.common.sessions import Session, live_sessions

RESTART = "Run `agent-room daemon --stop`; it starts again when it is needed."


class SocketAnswers:
    def __init__(self, shift: Shift, memberships: Memberships, renewals: Renewals) -> None:
        self._shift, self._home = shift, shift.home
        self._memberships, self._renewals = memberships, renewals

    def answer(self, request: Json) -> Json:
        try:
            return {"result": self._status() if request.get("op") == "status" else self._serve(request)}
        except Refusal as refusal:
            return {"refusal": refusal.to_json()}
        except (Problem, OSError) as problem:
            return {"problem": str(problem)}

    def _serve(self, request: Json) -> AnyResult:
        self._require_same_room(request.get("caller"))
        self._shift.needed()
        match request:
            case {"op": "ping"}:
                return {}
            case {"op": "tool", "identity": str(identity), "event": dict(event)}:
                return self._tool(self._agent(identity, event), event)
            case {"op": "prompt", "identity": str(identity), "event": dict(event)}:
                return prompting.run(self._home, self._agent(identity, event), event)
            case {"op": "rooms", "identity": str(identity), "pid": int(pid)}:
                agent_token(self._home, identity)
                self._memberships.tend(at_once=(session := Session.enter(self._home, fold_name(identity), pid)))
                return self._memberships.report(session)
            case {"op": "can_join", "identity": str() | None as who}:
                require_github_token(self._home, who)
                return {}
            case {"op": "join", "identity": str() | None as who, "arguments": dict(arguments)}:
                if not preferences(self._home).chat.enabled:
                    raise Problem(f"Chat is off. Put `enabled = true` under `[chat]` in {self._home.config_file}.")
                rooms = join(self._home, who, asked := Join.parse(arguments))
                if isinstance(asker := request.get("pid"), int):
                    self._renewals.note(who, asked, asker)
                return rooms
        raise Problem(f"The daemon does not know this request, and may be of another version. {RESTART}")

    def _require_same_room(self, caller: object) -> None:
        """A caller never chooses where the daemon sends a token. One that means another room works without it."""
        match caller:
            case {"url": str(variable), "config": str(config)}:
                same = self._home.is_named or config == os.environ.get("XDG_CONFIG_HOME", "")
                if same and server_url(self._home, variable) == server_url(self._home):
                    return
        raise Problem(f"The daemon was started with another AGENT_ROOM_URL or config folder. {RESTART}")

    def _agent(self, named: str, event: Json) -> str:
        identity = (agent_of(self._home, event["pid"]) if "pid" in event else None) or fold_name(named)
        agent_token(self._home, identity)  # also checks the name, which goes into paths
        return identity

    def _tool(self, identity: str, event: Json) -> Json:
        if (output := before_tool(self._home, identity, event, partial(connect, self._home))) is AWAY:
            self._memberships.doubt(identity)
        return output

    def _status(self) -> Json:
        sessions = sorted(live_sessions(self._home), key=lambda session: (session.identity, session.pid))
        return {"url": server_url(self._home), "sessions": [self._memberships.report(each) for each in sessions]}
