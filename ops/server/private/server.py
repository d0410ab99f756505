"""The life of one private server: start, wait until it is ready, stop."""

import os
import shutil
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from ops.common.patience import within
from ops.common.problem import Problem
from ops.server.private import processes
from ops.server.private.access import Login
from ops.server.private.programs import Program

START_TIMEOUT_S = 120  # PostgreSQL may have a crash to recover from
LOG_LINES_SHOWN = 8
START_BYTES = 1024 * 1024  # without space for its log, a server cannot say that it is ready
# The user's environment holds secrets, and variables such as PGDATA that would redirect a server.
ENVIRONMENT = {"PATH": os.defpath, "LC_ALL": "C", "TZ": "UTC"}


class PrivateServer(ABC):
    """Keeps `<name>/`, `<name>.json` and `<name>.log` in the data folder, whose lock the caller must hold."""

    name: ClassVar[str]
    program: ClassVar[Program]
    process_names: ClassVar[frozenset[str]]
    ready_line: ClassVar[str]

    def __init__(self, data: Path) -> None:
        self.folder = data / self.name
        self.log_file = data / f"{self.name}.log"
        self._access_file = data / f"{self.name}.json"
        self._tag = processes.tag_of(data)
        self._process: subprocess.Popen[bytes] | None = None
        self._log_start = 0

    @cached_property
    def _access(self) -> Login:
        return Login.claim(self._access_file)

    def recorded_access(self) -> Login:
        """For anyone but its owner, who would find the port taken and record another."""
        return Login.read(self._access_file)

    @property
    def pid(self) -> int | None:
        """None unless it is running."""
        return self._process.pid if self._process and self._process.poll() is None else None

    def running(self) -> bool:
        return self.pid is not None

    def start(self) -> None:
        """Return once it takes connections. A restart keeps the port and the password."""
        if self.running():
            return
        self.stop()
        if shutil.disk_usage(data := self.folder.parent).free < START_BYTES:
            raise Problem(f"{self.program.title} cannot start: the disk of {data} is full. Free some space on it.")
        try:
            self._launch()
            self._wait_until_ready()
        except OSError as error:
            raise Problem(f"{self.program.title} did not start: {error}") from error
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        """Shut it down cleanly, along with whatever an earlier owner left running."""
        try:
            processes.stop(processes.find(self._tag, self.process_names))
        finally:
            self._reap()

    def kill(self) -> None:
        """End it as a crash would."""
        processes.kill(processes.find(self._tag, self.process_names))
        self._reap()

    @abstractmethod
    def _launch(self) -> None:
        """Prepare the folder and `_spawn` the server, with the tag in its command line."""

    def _spawn(self, command: Sequence[str | Path], **options: Any) -> None:
        with open(self.log_file, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as log:
            self._log_start = log.tell()
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                env=ENVIRONMENT,
                umask=0o077,
                start_new_session=True,  # Ctrl-C must reach only the owner, which has work to finish first
                **options,
            )

    def _run(self, command: Sequence[str | Path], **options: Any) -> None:
        self._spawn(command, **options)
        within(START_TIMEOUT_S, lambda: not self.running())
        if not self._process or self._process.returncode != 0:
            raise self._failure("could not be set up")

    def _wait_until_ready(self) -> None:
        # Its own log is asked, not its port, on which something else might answer.
        if not within(START_TIMEOUT_S, lambda: self.ready_line in self._output() or not self.running()):
            raise self._failure(f"was not ready after {START_TIMEOUT_S} s")
        if not self.running():
            raise self._failure("did not start")

    def _reap(self) -> None:
        if self._process:
            self._process.kill()  # in case a wrapper script kept it from being found by name
            within(processes.KILL_TIMEOUT_S, lambda: not self.running())

    def _output(self) -> str:
        with self.log_file.open("rb") as log:
            log.seek(self._log_start)
            return log.read().decode(errors="replace")

    def _failure(self, what: str) -> Problem:
        last_lines = self._output().splitlines()[-LOG_LINES_SHOWN:]
        return Problem("\n  ".join([f"{self.program.title} {what}. Its log, {self.log_file}, ends:", *last_lines]))
