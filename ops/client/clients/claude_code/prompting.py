"""Claude Code's `PermissionRequest` hook. The daemon runs it, or else the hook's own process does."""

import asyncio
from collections.abc import Callable, Coroutine
from pathlib import Path

from bus.prompts import Ruling, Shown, Verdict
from bus.wire import Json
from ops.client.clients.claude_code.dialog import Dialog
from ops.client.clients.claude_code.modes import is_one_shot
from ops.client.clients.claude_code.prompt_text import DialogText, asked_by
from ops.client.prompts.acceptance import deciding_human
from ops.client.prompts.asking import ask, denial
from ops.client.prompts.showing import shown
from ops.common.home import Home
from ops.common.sessions import birth_of

CLIENT = "claude-code"
LOOK_S = 0.4  # how often it looks at this machine: the hook, the session and its dialog


class PromptHook:
    """One dialog, from the event that `entry.py` makes of the hook's input."""

    def __init__(self, home: Home, identity: str, event: Json) -> None:
        self._home, self._identity = home, identity
        self._tool, self._inputs, self._folder = event["tool"], event["inputs"], Path(event["cwd"])
        self._transcript = Path(event["transcript"]) if event["transcript"] else None
        self._told_to_wait, pid = event["told_to_wait"], event.get("pid")
        self._births = {each: birth_of(each) for each in (event["hook_pid"], pid) if each}
        # A one-shot run has no dialog, and a subagent's opens only after this hook has ended.
        self._holds_up = event["of_subagent"] or is_one_shot(pid, event["entry_point"])
        self._dialog = None
        if pid and self._transcript and not self._holds_up:
            self._dialog = Dialog(pid, self._transcript, self._tool, self._inputs)

    async def decide(self) -> Json:
        """What the hook prints. Nothing leaves the decision to the client."""
        if self._holds_up and not (self._told_to_wait and self._room_can_allow()):
            return {}
        return await _unless(self._is_over, self._decision())

    async def _decision(self) -> Json:
        """If a file that the text was made from has changed meanwhile, a yes does not count, and the room asks anew."""
        while True:
            asked = self._asked()
            if not (ruling := await ask(self._home, self._identity, CLIENT, self._folder, self._shown(asked))):
                return {}
            if ruling["verdict"] != Verdict.ALLOW or self._asked() == asked:
                decision = _as_decision(ruling, asked, self._inputs)
                return {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}}

    def _asked(self) -> DialogText:
        return asked_by(self._tool, self._inputs, self._folder, self._transcript)

    def _shown(self, asked: DialogText) -> Shown:
        return shown(asked.kind, self._tool, self._folder, asked.text, asked.questions, complete=asked.complete)

    def _room_can_allow(self) -> bool:
        return bool(deciding_human(self._home)) and self._shown(self._asked())["whole"]

    def _is_over(self) -> bool:
        ended = any(birth is None or birth_of(pid) != birth for pid, birth in self._births.items())
        return ended or bool(self._dialog and self._dialog.is_answered())


async def _unless(is_over: Callable[[], bool], work: Coroutine[None, None, Json]) -> Json:
    working = asyncio.create_task(work)
    try:
        while True:
            await asyncio.wait([working], timeout=LOOK_S)
            if working.done():
                return working.result()
            if is_over():
                return {}
    finally:
        working.cancel()
        await asyncio.wait([working])


def _as_decision(ruling: Ruling, asked: DialogText, inputs: Json) -> Json:
    if ruling["verdict"] == Verdict.DENY:
        return {"behavior": "deny", "message": denial(ruling)}
    if asked.questions:
        answers = dict(zip((each["question"] for each in asked.questions), ruling["answers"], strict=True))
        return {"behavior": "allow", "updatedInput": inputs | {"answers": answers}}
    if asked.plan is not None:  # the client ignores a bare allow for a plan
        return {"behavior": "allow", "updatedInput": inputs | {"plan": asked.plan}}
    return {"behavior": "allow"}


def run(home: Home, identity: str, event: Json) -> Json:
    return asyncio.run(PromptHook(home, identity, event).decide())
