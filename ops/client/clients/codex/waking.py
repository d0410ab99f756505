"""Waking a launched Codex, by queueing the wake line as a message to its thread."""

import asyncio
import subprocess
from collections.abc import AsyncIterator

import anyio

from ops.client.clients.codex.rollouts import LOOK_S, LoggedTurn, Rollouts, TurnStage
from ops.common.sessions import Session

QUEUE_TIMEOUT_S = 30


class CodexThread:
    """The conversation that this very Codex last wrote to."""

    def __init__(self, codex: str, session: Session) -> None:
        self._codex = codex
        self._rollouts = Rollouts(session)
        self.trouble: str | None = None  # why the last line was not taken

    async def until_ready(self) -> None:
        """`codex exec` ends with its turn, so it never is."""
        while not (rollout := self._rollouts.current()) or rollout.about["source"] == "exec":  # noqa: ASYNC110
            await asyncio.sleep(LOOK_S)

    async def sit_out_turn(self) -> bool:
        ran = False
        while (turn := self._turn()) and turn.stage is TurnStage.RUNNING:
            ran = True
            await asyncio.sleep(LOOK_S)
        return ran

    async def say(self, line: str) -> bool:
        self.trouble = await self._queue(line)
        return not self.trouble

    async def turn_ends(self) -> AsyncIterator[str]:
        last: LoggedTurn | None = None
        while True:
            if (turn := self._turn()) and turn.stage is TurnStage.DONE and (not last or turn.since > last.since):
                yield (last := turn).last_words
            await asyncio.sleep(LOOK_S)

    def _turn(self) -> LoggedTurn | None:
        return rollout.turn if (rollout := self._rollouts.current()) else None

    async def _queue(self, line: str) -> str | None:
        """What went wrong, if anything did."""
        if not (rollout := self._rollouts.current()):
            return "Codex had no thread open."
        command = [self._codex, "queue", "--thread", rollout.about["id"], "--message", line]
        try:
            with anyio.fail_after(QUEUE_TIMEOUT_S):
                done = await anyio.run_process(command, stdin=subprocess.DEVNULL, check=False)
        except OSError as error:
            return f"`codex queue` did not run to its end: {error!r}"
        return f"`codex queue` failed. {done.stderr.decode(errors='replace').strip()}" if done.returncode else None
