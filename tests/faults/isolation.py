"""Network and mount namespaces of this process's own. Every nftables rule and every mount of a run lives in them."""

import ctypes
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

CLONE_NEWNS, CLONE_NEWIPC, CLONE_NEWNET = 0x20000, 0x8000000, 0x40000000
PATH = f"{os.environ.get('PATH')}:/usr/sbin:/sbin"
SHARED_MEMORY = Path("/dev/shm")


class Namespaces:
    """Making one moves this thread, and all that it starts from then on, into new namespaces for good."""

    def __init__(self):
        assert sys.platform == "linux", "The fault runs need Linux"
        if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET | CLONE_NEWNS | CLONE_NEWIPC):
            raise OSError(ctypes.get_errno(), "The fault runs make network namespaces, which needs root")
        self._own = _current()
        self.run("mount", "--make-rprivate", "/")
        self.run("mount", "-t", "tmpfs", "faults", SHARED_MEMORY)  # killed servers leave their files there
        self.run("ip", "link", "set", "lo", "up")

    def run(self, program, *arguments, stdin=None):
        assert _current() == self._own, "This thread is outside the run's namespaces"
        command = [shutil.which(program, path=PATH) or program, *arguments]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    @contextmanager
    def small_disk(self, folder, size_mb):
        folder.mkdir(parents=True)
        self.run("mount", "-t", "tmpfs", "-o", f"size={size_mb}m,mode=700", "faults", folder)
        try:
            yield
        finally:
            self.run("umount", "--lazy", folder)


def _current():
    return [Path("/proc/thread-self/ns", kind).readlink() for kind in ("net", "mnt")]
