"""Running one command where it can write only to its tree and its scratch space, and read little else."""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

from bus.wire import loads
from ops.client.checker import seatbelt
from ops.client.checker.processes import Ran, Watch, tail_of, unwatched
from ops.client.checker.repos import Grants
from ops.client.checker.reserves import Exhausted, Reserves
from ops.client.checker.toolchains import Toolchains
from ops.client.checker.trees import remove
from ops.common.patience import within
from ops.common.problem import Problem
from ops.common.sessions import birth_of

TREE, HOME = "/checkout", "/home/checker"  # as bubblewrap shows them
SHELL = ("bash", "-e", "-o", "pipefail", "-c")  # so that `make test | tail` fails when the tests do
TIMED_OUT, EXHAUSTED = 124, 125
PROBE_S = 20
END_S = 10
INSTALL = "Install bubblewrap on the checker's machine, for example with `sudo apt-get install bubblewrap`."
NAMESPACES = "It needs user namespaces, which a container or AppArmor may forbid, and bash."


class NoSandbox(Problem):
    def __init__(self, advice: str) -> None:
        super().__init__(f"There is no sandbox, so no check runs. {advice}")


@dataclass(frozen=True, slots=True)
class Ending:
    exit_code: int
    ms: int
    output: str


@dataclass(frozen=True, slots=True)
class Sandbox:
    """Each command gets a new `scratch`, with an empty home and /tmp in it. `objects` are those of the tree's git."""

    tools: Toolchains
    tree: Path
    scratch: Path
    objects: Path

    def require_working(self) -> None:
        """A sandbox that cannot start must not look like a check that failed. The tree has to exist."""
        if (tried := self.run("true", PROBE_S)).exit_code:
            way = NAMESPACES if sys.platform == "linux" else ""
            raise NoSandbox(f"{program().name} does not start: {tried.output.strip()[-300:]} {way}")

    def run(self, command: str, limit_s: int, watch: Watch = unwatched, grants: Grants | None = None) -> Ending:
        """With `grants`, as for `setup`, it also gets the network."""
        started = time.monotonic()
        remove(self.scratch)
        for name in ("home", "tmp", "shm"):
            (self.scratch / name).mkdir(parents=True)
        confine = self._in_seatbelt if sys.platform == "darwin" else self._in_bubblewrap
        reserves = Reserves(self.tree.parent)

        def watch_both() -> None:
            watch()
            reserves.require()

        try:
            exit_code, output = _ending(confine([*SHELL, command], limit_s, watch_both, grants), limit_s)
        except Exhausted as why:
            exit_code, output = EXHAUSTED, f"[Stopped: {why}.]"
        finally:
            ms = round((time.monotonic() - started) * 1000)
            remove(self.scratch)
        return Ending(exit_code, ms, output)

    def _in_bubblewrap(self, command: list[str], limit_s: int, watch: Watch, grants: Grants | None) -> Ran:
        """Bubblewrap itself gets the bare environment, since the command can read that of its first process."""
        env = self._environment(HOME, "/tmp", grants)
        with TemporaryFile() as info:
            options = ["--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--new-session"]
            options += ["--share-net"] if grants else []
            options += ["--info-fd", str(info.fileno())]
            options += [str(word) for mount in self._mounts(grants) for word in mount]
            try:
                whole = [str(program()), *options, "--chdir", TREE, "--", *command]
                return tail_of(whole, env, limit_s, watch=watch, pass_fds=[info.fileno()])
            finally:
                info.seek(0)
                _await_end(info.read())

    def _mounts(self, grants: Grants | None) -> Iterator[tuple[str | Path, ...]]:
        yield from (("--proc", "/proc"), ("--dev", "/dev"), ("--bind", self.scratch / "shm", "/dev/shm"))
        yield from (("--bind", self.scratch / "tmp", "/tmp"), ("--bind", self.scratch / "home", HOME))
        yield from (("--ro-bind", each, each) for each in self.tools.readable)
        covered = [each for each in self.tools.hidden if each.is_dir()]
        for each in self.tools.hidden:
            yield ("--tmpfs", each) if each in covered else ("--ro-bind", self._empty(), each)
        yield from (("--ro-bind", self.objects, self.objects), ("--bind", self.tree, TREE))
        if grants:
            yield "--ro-bind-try", "/etc/resolv.conf", "/etc/resolv.conf"
            yield from (("--ro-bind", each, place) for each in grants.files for place in _places(each, Path(HOME)))
        # This comes last, since a covered folder may hold the clone's objects or a file for `setup`.
        yield from (("--remount-ro", each) for each in covered)
        # Root needs no capability to write to /proc/sys, where it could name a program for the kernel to run outside.
        yield from (("--remount-ro", each) for each in ("/proc", "/dev", "/"))

    def _empty(self) -> Path:
        (file := self.scratch / "empty").touch()
        return file

    def _in_seatbelt(self, command: list[str], limit_s: int, watch: Watch, grants: Grants | None) -> Ran:
        named, home = grants.files if grants else (), self.scratch / "home"
        for file in named:
            for place in _places(file, home) - {file}:
                place.parent.mkdir(parents=True, exist_ok=True)
                place.symlink_to(file)
        options = seatbelt.options(self.tools, [self.objects, *named], [self.tree, self.scratch], online=bool(grants))
        env = self._environment(str(home), str(self.scratch / "tmp"), grants)
        return tail_of([str(program()), *options, *command], env, limit_s, folder=self.tree, watch=watch)

    def _environment(self, home: str, tmp: str, grants: Grants | None) -> dict[str, str]:
        own = {"HOME": home, "TMPDIR": tmp, "LANG": "C.UTF-8", "CI": "true"}
        return self.tools.variables | own | (grants.variables if grants else {})


def program() -> Path:
    name = "sandbox-exec" if sys.platform == "darwin" else "bwrap"
    if not (found := shutil.which(name)):
        raise NoSandbox(INSTALL if name == "bwrap" else "This macOS has no `sandbox-exec`.")
    return Path(found).absolute()


def _places(file: Path, home: Path) -> set[Path]:
    """A file of the user's home is also in the sandbox's home, where `npm` or `pip` looks for it."""
    return {file, home / file.relative_to(Path.home())} if file.is_relative_to(Path.home()) else {file}


def _await_end(info: bytes) -> None:
    """The kernel ends all of a sandbox's processes before its first one. Until then, they can change the tree."""
    if info.rstrip().endswith(b"}") and not within(END_S, lambda: birth_of(loads(info)["child-pid"]) is None):
        raise Problem(f"The sandbox has not ended in {END_S} s. See process {loads(info)['child-pid']}.")


def _ending(ran: Ran, limit_s: int) -> tuple[int, str]:
    """A word that was cut in two is dropped, since the scan for secrets would not know half of one."""
    output = os.fsdecode(ran.output).encode(errors="replace").decode()
    if ran.cut:
        output = "".join(output.split(maxsplit=1)[1:]) or "[The output ends in one very long word.]"
    if ran.exit_code is None:
        return TIMED_OUT, f"{output}\n[Stopped: it ran for {limit_s} s, which is its time limit.]"
    return ran.exit_code, output
