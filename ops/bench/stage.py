"""A throwaway room to measure: a real `agent-room up` in a temporary home."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from bus.contract.circles import AssignRole, CreateCircle
from bus.contract.directory import CreateIdentity
from bus.contract.evidence import GetVerification
from ops.client.link.http import Server
from ops.common.credentials import human_token, save_agent_token
from ops.common.home import Home
from ops.common.problem import Problem
from ops.server.private.nats import Nats
from ops.server.private.postgres import Postgres

PYTHON = (sys.executable, "-P", "-m")  # -P: the folder that we run in may have an `ops` of its own


@dataclass(frozen=True, slots=True)
class Stage:
    home: Home
    env: dict[str, str]
    human: Server
    quick: bool
    pid: int

    @property
    def nats_url(self) -> str:
        return Nats(self.home.data).recorded_access().url("nats")

    @property
    def database_url(self) -> str:
        return Postgres(self.home.data).recorded_url

    def memory_bytes(self, *, files: bool = False) -> int:
        """Resident, of `up` and its doors. The kernel can drop mapped files at any time, which would hide growth."""
        up = psutil.Process(self.pid)
        usage = [each.memory_info() for each in (up, *up.children()) if each.exe() == up.exe()]
        return sum(each.rss - (0 if files else getattr(each, "shared", 0)) for each in usage)

    def circle_id(self, name: str) -> str:
        return str(self.human.api(GetVerification, circle=name)["circle"])

    def circle(self, name: str, agents: int) -> dict[str, str]:
        """Make a circle with this many contributors, and return their tokens by name."""
        self.human.api(CreateCircle, name=name)
        tokens = {}
        for agent in (f"{name}-{number}" for number in range(agents)):
            tokens[agent] = self.human.api(CreateIdentity, name=agent)["token"]
            self.human.api(AssignRole, circle=name, identity=agent)
            save_agent_token(self.home, agent, tokens[agent])
        return tokens


@contextmanager
def throwaway_room(*, quick: bool) -> Iterator[Stage]:
    with TemporaryDirectory(prefix="agent-room-bench-") as folder:
        home = Home.at(Path(folder))
        env = {name: value for name, value in os.environ.items() if not name.startswith("AGENT_ROOM_")}
        env |= {"AGENT_ROOM_HOME": folder, "AGENT_ROOM_LIMITS": "bench"}
        with serving("ops", "up", "--port", "0", env=env) as (url, up), Server.at(url, human_token(home)) as human:
            yield Stage(home, env, human, quick, up.pid)


@contextmanager
def serving(module: str, *arguments: str, env: dict[str, str]) -> Iterator[tuple[str, subprocess.Popen[str]]]:
    """Run a server for the length of the block. It prints its address once it is ready."""
    with subprocess.Popen([*PYTHON, module, *arguments], env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            addresses = (found[0] for line in process.stdout or () if (found := re.search(r"http://[\d.:]+\d", line)))
            if (url := next(addresses, None)) is None:
                raise Problem("The throwaway server did not start; its own message is above.")
            yield url, process
        finally:
            process.terminate()
            process.communicate()
