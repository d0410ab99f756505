"""The peer: hcom, a CLI on SQLite. It starts a process for each send, which is how its agents use it."""

import asyncio
import os
import shutil
import time
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ops.common.problem import Problem

SETTLE_S = 0.3  # for a listener to begin listening; it gives no sign of that


@dataclass(frozen=True, slots=True)
class Hcom:
    program: str
    home: Path
    names: list[str]

    async def send(self, sender: str, to: str, text: str) -> bool:
        return await (await self.start("send", f"@{to}", "--name", sender, "--", text)).wait() == 0

    async def time_wake(self, text: str) -> float:
        sender, to = self.names[:2]
        listener = await self.start("listen", "--name", to, "--json", "--timeout", "30", stdout=PIPE)
        assert listener.stdout
        await asyncio.sleep(SETTLE_S)
        started = time.perf_counter()
        sending = asyncio.create_task(self.send(sender, to, text))
        line = await listener.stdout.readline()
        seconds = time.perf_counter() - started
        await listener.wait()
        if not (await sending and text.encode() in line):
            raise Problem("hcom's listener did not print the message. The peer is hcom 0.7.31; check its version.")
        return seconds

    async def start(self, *arguments: str, stdout: int = DEVNULL) -> Process:
        env = {"PATH": os.defpath, "HOME": str(self.home), "HCOM_DIR": str(self.home / "hcom")}
        return await asyncio.create_subprocess_exec(
            self.program, *arguments, env=env, cwd=self.home, stdin=DEVNULL, stdout=stdout, stderr=DEVNULL
        )


@asynccontextmanager
async def hcom(agents: int) -> AsyncIterator[Hcom | None]:
    """In an empty home of its own, so with no relay. None unless it is on the PATH."""
    if not (program := shutil.which("hcom")):
        yield None
        return
    with TemporaryDirectory(prefix="agent-room-peer-") as folder:
        peer = Hcom(program, Path(folder), [f"peer{chr(97 + n // 26)}{chr(97 + n % 26)}" for n in range(agents)])
        for name in peer.names:
            await (await peer.start("start", "--as", name)).wait()
        yield peer
