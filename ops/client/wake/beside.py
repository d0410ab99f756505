"""Waking a client that has no hook for it, from a process that runs beside it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Protocol

from ops.client.wake.announced import AlreadyTold
from ops.client.wake.claims import claim_wake
from ops.client.wake.waker import next_wake
from ops.common.home import Home
from ops.common.problem import Problem
from ops.common.sessions import Session

LOOK_S = 1.0
RETRY_S = 5.0


class Wakeable(Protocol):
    """The conversation that a client's terminal shows."""

    async def until_ready(self) -> None:
        """Wait until a line can be sent to it."""

    async def sit_out_turn(self) -> bool:
        """Wait until no turn runs. Returns whether one did."""

    async def say(self, line: str) -> bool:
        """Begin a turn with this line. Returns whether the client took it."""

    def turn_ends(self) -> AsyncIterator[str]:
        """The agent's last message, each time that it goes idle. A failed or interrupted turn does not count."""


async def keep_waking(home: Home, session: Session, conversation: Wakeable) -> None:
    """Until cancelled. It listens only while it can deliver, so that `ping` tells the truth."""
    told = AlreadyTold(session.folder / "announced")  # a file, since OpenCode starts its plugins again at a reload
    while True:
        await conversation.until_ready()
        line, draft = None, told.draft()
        with suppress(Problem):  # such as a token file that is being replaced; `doctor` names it
            line = await next_wake(home, session.identity, draft)
        if not line:
            await asyncio.sleep(LOOK_S)
        elif not await conversation.sit_out_turn():  # a turn may deal with the pointers, so the inbox is read again
            await _deliver(home, conversation, line)
            told.adopt(draft)


async def keep_to_claims(home: Home, session: Session, conversation: Wakeable, *, at_start: bool = True) -> None:
    """Until cancelled, wake the agent when it holds a claim and does not work on it."""

    async def remind(*, at_start: bool, last_words: str = "") -> None:
        if line := await asyncio.to_thread(claim_wake, home, session, at_start=at_start, last_words=last_words):
            await _deliver(home, conversation, line)

    await conversation.until_ready()
    if at_start:
        await remind(at_start=True)
    async for last_words in conversation.turn_ends():
        await remind(at_start=False, last_words=last_words)


async def _deliver(home: Home, conversation: Wakeable, line: str) -> None:
    while True:
        await conversation.sit_out_turn()
        if not home.off_file.exists() and await conversation.say(line):
            return
        await asyncio.sleep(RETRY_S)
