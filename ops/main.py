"""The program's entry. What runs beside every agent starts without the CLI's imports."""

import os
import sys
from importlib import import_module

from ops.common.problem import Problem

LIGHT = {"hook": "ops.client.hooks.entry", "bridge": "ops.client.bridge.server", "waker": "ops.client.wake.waker"}
INTERRUPTED = 130


def main() -> int:
    command, *arguments = sys.argv[1:] or [""]
    try:
        code: int = import_module(LIGHT[command]).main(arguments) if command in LIGHT else _cli()
        sys.stdout.flush()
    except Problem as problem:
        print(problem, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # as in `| head`: the reader has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return code


def _cli() -> int:
    from ops.cli.app import main

    return main()
