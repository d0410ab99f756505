"""A small disk of the test's own, which it can fill."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from bus.system.files import is_disk_full


class SmallDisk:
    def __init__(self, folder: Path):
        self.folder = folder
        self._filler = folder / "filler"

    def fill(self):
        """Take every byte that is free now."""
        assert self.folder.is_mount()
        with self._filler.open("ab", buffering=0) as filler:
            try:
                while True:
                    filler.write(bytes(1024 * 1024))
            except OSError as error:
                if not is_disk_full(error):
                    raise

    def free(self):
        self._filler.unlink()


@contextmanager
def small_disk(folder: Path, megabytes=200):
    """A tmpfs on `folder`. The test is skipped where it may not mount one."""
    folder.mkdir()
    options = f"size={megabytes}m,mode=700,uid={os.getuid()}"
    if subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("Mounting a tmpfs needs root.")
    try:
        yield SmallDisk(folder)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)
