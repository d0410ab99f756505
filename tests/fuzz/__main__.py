"""`make fuzz`: each parser in turn under libFuzzer, in a process of its own with a cap on memory.

An input that breaks a check is saved as .fuzz/TARGET-crash-…. To see it fail again, pass that file to `--replay`.
"""

import argparse
import os
import re
import resource
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path

TARGETS = ("export", "proof", "checkpoint", "backup", "globs", "lists")
FOLDER = Path(".fuzz")
PARSERS = ["actors.chain", "bus.repos", "bus.signing", "bus.text", "ops.cli", "ops.server.backup_file"]
LIBRARIES = ["zipfile", "markdown_it"]  # their branches lead to ours
MEMORY_MB = 1024
INPUT_BYTES = 64 * 1024
INPUT_CPU_S = 3  # with the instrumentation, which makes code several times slower
HANG_S = 120


def fuzz(name, seconds):
    """Run in the child. It never returns, since libFuzzer ends the process."""
    import atheris

    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_MB * 2**20,) * 2)
    with atheris.instrument_imports(include=PARSERS + LIBRARIES, enable_loader_override=False):
        target = import_module(f"tests.fuzz.{name}")
    (corpus := FOLDER / name).mkdir(exist_ok=True)
    for number, seed in enumerate(target.seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)

    def check(data):
        started_s = time.process_time()
        target.check(data)
        assert time.process_time() - started_s < INPUT_CPU_S, "this input takes too long"

    def mutate(data, size, seed):
        changed = target.mutate(data, seed, atheris.Mutate) if hasattr(target, "mutate") else None
        return changed[:size] if changed else atheris.Mutate(data, size)

    options = {
        "max_total_time": seconds,
        "max_len": INPUT_BYTES,
        "rss_limit_mb": MEMORY_MB,
        "timeout": HANG_S,
        "artifact_prefix": f"{corpus}-",
        "print_final_stats": 1,
    }
    arguments = [name, str(corpus), *(f"-{option}={value}" for option, value in options.items())]
    atheris.Setup(arguments, check, custom_mutator=mutate)
    atheris.Fuzz()


def run(name, seconds):
    """Whether it found nothing."""
    command = [sys.executable, "-m", "tests.fuzz", "--child", "--seconds", str(seconds), name]
    before = os.times()
    with (log := FOLDER / f"{name}.log").open("w") as output:
        failed = subprocess.run(command, stdout=output, stderr=output).returncode
    after, said = os.times(), log.read_text(errors="replace")
    cpu_s = after.children_user + after.children_system - before.children_user - before.children_system
    runs, edges = ([0, *re.findall(each, said)][-1] for each in (r"executed_units: (\d+)", r"cov: (\d+)"))
    verdict = f"FAILED: see {log}" if failed else "nothing found"
    print(f"{name:<11}{int(runs):>10,} executions {cpu_s:>5.0f} CPU s {edges:>5} edges  {verdict}", flush=True)
    return not failed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=TARGETS, help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=int, default=180, help="for each target")
    parser.add_argument("--replay", type=Path, metavar="FILE")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    FOLDER.mkdir(exist_ok=True)
    if given.replay:
        return import_module(f"tests.fuzz.{given.replay.name.partition('-')[0]}").check(given.replay.read_bytes())
    if given.child:
        return fuzz(*given.targets, given.seconds)
    verdicts = [run(name, given.seconds) for name in given.targets]
    return 0 if all(verdicts) else 1


sys.exit(main())
