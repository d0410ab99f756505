"""Running the program to its end in a process that is forked with its libraries already imported.

Importing them takes most of a short command's time, and the tests run about a thousand commands. Only libraries and the
contract are imported ahead, since they do not look at the environment.
"""

import multiprocessing
import os
import sys
import time
from pathlib import Path
from subprocess import CompletedProcess, TimeoutExpired
from tempfile import TemporaryDirectory

STREAMS = (("stdin", "r", "strict"), ("stdout", "w", "strict"), ("stderr", "w", "backslashreplace"))
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    ["tests.forking", "bus.contract.catalog", "httpcore2", "httpx2", "mcp", "psutil", "rich.table", "tomlkit", "typer"]
)


def run(command, env, cwd, stdin, timeout_s):
    with TemporaryDirectory() as folder:
        Path(folder, "stdin").write_text(stdin)
        process = _FORKS.Process(target=_be_the_program, args=(command, env, cwd or Path.cwd(), folder))
        process.start()
        process.join(timeout_s)
        if process.is_alive():
            process.kill()
            raise TimeoutExpired(command, timeout_s)
        return CompletedProcess(
            command, process.exitcode, *(Path(folder, name).read_text() for name, *_ in STREAMS[1:])
        )


def _be_the_program(command, env, cwd, folder):
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    os.chdir(cwd)
    sys.argv = command
    for number, (name, mode, errors) in enumerate(STREAMS):
        with Path(folder, name).open(mode) as file:
            os.dup2(file.fileno(), number, inheritable=True)
        setattr(sys, name, open(number, mode, errors=errors, closefd=False))  # noqa: SIM115 - until the process ends
    from ops.main import main

    sys.exit(main())
