"""Git in the user's own checkout, with the user's settings. The checker's clone has a git of its own, without them.

Those settings hold their name, their signing key and filters such as LFS. It runs no hook, since a hook may be a file
that an agent delivered.
"""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ops.common.problem import Problem

GIT_S = 600
REDIRECTING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR")  # inherited, they would answer for every folder
SETTINGS = (f"core.hooksPath={os.devnull}", "core.fsmonitor=false", "maintenance.auto=false", "protocol.version=2")


@dataclass(frozen=True, slots=True)
class UsersGit:
    folder: Path
    limit_s: float = GIT_S
    settings: tuple[str, ...] = SETTINGS

    def text(self, *arguments: str) -> str:
        if (done := self._run(*arguments)).returncode:
            raise Problem(f"`git {arguments[0]}` failed: {done.stderr.decode(errors='replace').strip()[-1_000:]}")
        return os.fsdecode(done.stdout).removesuffix("\n")

    def answer(self, *arguments: str) -> str | None:
        """For a command that says no by failing."""
        done = self._run(*arguments)
        return None if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")

    def _run(self, *arguments: str) -> subprocess.CompletedProcess[bytes]:
        env = {name: value for name, value in os.environ.items() if name not in (*REDIRECTING, "GIT_INDEX_FILE")}
        options = (word for each in self.settings for word in ("-c", each))
        command = ["git", "-C", str(self.folder), *options, *arguments]
        try:
            return subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=self.limit_s)
        except FileNotFoundError:
            raise Problem("This needs git. Install it.") from None
        except subprocess.TimeoutExpired:
            raise Problem(f"`git {arguments[0]}` took too long in {self.folder}. Look at `git status`.") from None
