"""The conversation that the terminal shows: whether a turn runs in it, and how to start one."""

import argparse
import asyncio
from collections.abc import AsyncIterator
from typing import Any

import anyio
import psutil

from bus.wire import Json
from ops.client.clients.opencode.plugin_link import PluginLink
from ops.common.sessions import Session

INTERRUPTED = "MessageAbortedError"
TOOLS_S = 60
LOOK_S = 0.2


def _start_options(arguments: list[str]) -> argparse.Namespace:
    """The arguments of OpenCode that say how its first turn is to run. No event tells of them."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for names in (("--session", "-s"), ("--model", "-m"), ("--agent",), ("--prompt",)):
        parser.add_argument(*names, nargs="?")
    parser.add_argument("--continue", "-c", dest="latest", nargs="?", const=True)
    return parser.parse_known_args(arguments)[0]


class ShownConversation:
    """OpenCode does not tell a plugin which one it shows, so this is the last one that was begun or had a turn."""

    def __init__(self, opencode: PluginLink, session: Session) -> None:
        self._opencode, self._session = opencode, session
        self._options = options = _start_options(psutil.Process(session.pid).cmdline()[1:])
        self._id: str | None = options.session
        self._of_subagents: set[str] = set()
        self._working: set[str] = set()
        self._error: str | None = None
        self._at_rest = asyncio.Event()
        self._turn_ended = asyncio.Event()
        if not options.prompt or options.session or options.latest:  # else a turn is about to begin
            self._at_rest.set()

    @property
    def is_working(self) -> bool:
        return bool(self._working)

    @property
    def has_failed(self) -> bool:
        return self._error not in (None, INTERRUPTED)

    def take(self, event: Json) -> None:
        match event["type"], event["properties"]:
            case "session.created", {"info": {"id": id_, "parentID": str()}}:
                self._of_subagents.add(id_)
            case "session.created", {"info": {"id": id_}}:
                self._id = id_
            case "session.deleted", {"info": {"id": self._id}}:
                self._id = None
            case "session.error", {"sessionID": self._id, "error": {"name": name}}:
                self._error = name
            case "session.status", {"sessionID": id_, "status": {"type": status}} if id_ not in self._of_subagents:
                self._take_status(id_, is_idle=status == "idle")

    def _take_status(self, id_: str, *, is_idle: bool) -> None:
        if not is_idle:
            self._id, self._error = self._id if self._working else id_, None
            self._working.add(id_)
            self._at_rest.clear()
        elif id_ in self._working:
            self._working.remove(id_)
            if not self._working:
                self._at_rest.set()
                self._turn_ended.set()

    async def until_ready(self) -> None:
        """The terminal asks for the tools once it is on screen. Before that it would miss a conversation of ours."""
        with anyio.move_on_after(TOOLS_S):
            while not self._session.tools_mark.exists():  # noqa: ASYNC110
                await asyncio.sleep(LOOK_S)

    async def sit_out_turn(self) -> bool:
        ran = not self._at_rest.is_set()
        await self._at_rest.wait()
        return ran

    async def say(self, line: str) -> bool:
        """Begin a turn, with the agent and the model of the last one: a wake must not end plan mode."""
        if not (id_ := self._id or await self._resumed() or await self._begun()):
            return False
        if (settings := await self._settings(id_)) is None:
            return False
        message = {"parts": [{"type": "text", "text": line}], **settings}
        return await self._opencode.call("POST", f"/session/{id_}/prompt_async", message) is not None

    async def turn_ends(self) -> AsyncIterator[str]:
        while await self._turn_ended.wait():
            self._turn_ended.clear()
            match await self._last_message(self._id):
                case [{"info": {"finish": str()} as info, "parts": parts}] if not info.get("error"):
                    yield "\n".join(part["text"] for part in parts if part["type"] == "text")

    async def _resumed(self) -> str | None:
        found = await self._opencode.call("GET", "/session?roots=true&limit=1") if self._options.latest else None
        return found[0]["id"] if found else None

    async def _begun(self) -> str | None:
        if not (begun := await self._opencode.call("POST", "/session", {})):
            return None
        await self._opencode.call("POST", "/tui/select-session", {"sessionID": begun["id"]})
        return str(begun["id"])

    async def _settings(self, id_: str) -> Json | None:
        """None if OpenCode did not tell them."""
        match await self._last_message(id_):
            case []:
                return self._first_settings()
            case [{"info": {"role": "assistant", "parentID": parent}}]:
                asked = await self._opencode.call("GET", f"/session/{id_}/message/{parent}")
                return _settings_of(asked["info"]) if asked else None
            case [{"info": info}]:
                return _settings_of(info)
        return None

    def _first_settings(self) -> Json:
        settings: Json = {"agent": self._options.agent} if self._options.agent else {}
        provider, _, model = (self._options.model or "").partition("/")
        return settings | ({"model": {"providerID": provider, "modelID": model}} if model else {})

    async def _last_message(self, id_: str | None) -> Any:
        return await self._opencode.call("GET", f"/session/{id_}/message?limit=1")


def _settings_of(message: Json) -> Json:
    model = dict(message["model"])
    variant = {"variant": model.pop("variant")} if "variant" in model else {}
    return {"agent": message["agent"], "model": model, **variant}
