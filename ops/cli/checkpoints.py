"""`checkpoint`, `key` and `task proof`: what an outsider needs in order to check the room."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from bus.contract.evidence import GetCheckpoint, GetProof, ListKeys, RotateKey
from bus.contract.task_reads import GetTask
from ops.cli.api import signed_in
from ops.cli.evidence import writing
from ops.cli.options import AsJson, Circle, InCircle, TaskId
from ops.cli.output import command, line, local_time, mode, shell_word, show, table

keys = Typer(help="The keys that sign checkpoints.")


def checkpoint(name: Circle = None, circle: InCircle = None, _json: AsJson = False) -> None:
    """Print a signed checkpoint of a circle's head. Keep it elsewhere: it exposes a later cut or rewrite."""
    with signed_in() as api:
        found = api.call(GetCheckpoint, circle=name or circle)
    if mode.json:
        show(found)
    else:
        sys.stdout.buffer.write(found["checkpoint"].encode())


def proof(
    task: TaskId,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="`-` is stdout.")] = None,
    circle: InCircle = None,
    _json: AsJson = False,
) -> None:
    """Write a file that proves who approved, delivered and signed off a task or plan."""
    with signed_in() as api:
        found = api.call(GetTask, task=task, circle=circle)
        related = [found["plan"]] if "plan" in found else [step["task"] for step in found.get("steps", ())]
        proofs = [api.call(GetProof, task=id_, circle=found["circle"]) for id_ in (found["task"], *related)]
    data = "".join(f"{each}\n" for proof in proofs for each in proof["lines"]).encode()
    output = output or Path(f"task-{found['task'][:8]}.proof")
    if str(output) == "-":
        sys.stdout.buffer.write(data)
        return
    with writing(output) as file:
        file.write(data)
    check = command(
        f"verify --file {shell_word(output)} --key KEY", "Anyone can check it:", "KEY is what `key show` prints"
    )
    show({"task": found["task"], "file": str(output)}, line(f"Wrote {output}"), check)


@keys.command("show")
def show_key(
    every: Annotated[bool, Option("--all", help="The old ones too, with their dates.")] = False, _json: AsJson = False
) -> None:
    """Print the key that verifies this server's checkpoints. It is public."""
    with signed_in() as api:
        found = api.call(ListKeys)
    rows = [{"since": local_time(each["since"]), "key": each["key"]} for each in found["keys"]]
    show({"key": rows[0]["key"], **found}, table(rows) if every else line(rows[0]["key"]))


@keys.command()
def rotate(_json: AsJson = False) -> None:
    """Sign with a new key from now on. The old ones stay listed. For the server's owner."""
    with signed_in() as api:
        found = api.call(RotateKey)
    key = found["keys"][0]["key"]
    show({"key": key, **found}, line("Checkpoints are now signed with:"), line(key), command("backup", "Save it:"))
