"""One `agent-room serve`, which can be killed and started again.

It is forked from a process that has done the imports, since those would cost more than the rest of a run.
"""

import multiprocessing
import multiprocessing.forkserver
import os
import re
import runpy
import signal
import sys
import time
from pathlib import Path
from unittest.mock import patch

from tests.faults.patience import eventually

ROOT = Path(__file__).parents[2]
ADDRESS = re.compile(r"http://[\d.]+:\d+")
IMPORTED_AHEAD = [__name__, "ops.cli.app", "ops.cli.server", "ops.server.serve", "mcp_edge.app", "dashboard.app"]
FORKS = multiprocessing.get_context("forkserver")


def fork_services_with(variables):
    """For variables that count only when a process starts. Call it before anything is forked."""
    FORKS.set_forkserver_preload(IMPORTED_AHEAD)
    with patch.dict(os.environ, variables):
        multiprocessing.forkserver.ensure_running()


class Service:
    def __init__(self, role, log_file, env, module="ops", proxy=None, group=None, clock=None):
        self.log_file, self.proxy, self.group, self.clock = log_file, proxy, group, clock
        self.process = self.url = None
        self._program = module, role, env | (clock.variables if clock else {}), group, log_file

    @property
    def running(self):
        return bool(self.process and self.process.is_alive())

    async def start(self):
        self.log_file.touch()
        old = self.log_file.stat().st_size
        self.process = FORKS.Process(target=_serve, args=self._program)
        self.process.start()

        def address():
            assert self.running, self.log_file.read_text()
            return ADDRESS.search(self.log_file.read_bytes()[old:].decode())

        self.url = (await eventually(address))[0]

    def signal(self, number):
        os.kill(self.process.pid, number)

    def kill(self):
        """Whether it was still running."""
        self.url = None
        if running := self.running:
            self.process.kill()
            self.process.join()
        return running

    async def time(self):
        """By the process's own clock."""
        (told := self.log_file.with_suffix(".time")).write_text("")
        self.signal(signal.SIGUSR1)
        return float(await eventually(told.read_text))


def _serve(module, role, env, group, log_file):
    os.environ.clear()
    os.environ.update(env)
    os.chdir(ROOT)
    if group:
        os.setgid(group)
    with log_file.open("a") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    signal.signal(signal.SIGUSR1, lambda *_: log_file.with_suffix(".time").write_text(str(time.time())))
    sys.argv = [module, "serve", role, "--port", "0"]
    runpy.run_module(module, run_name="__main__")
