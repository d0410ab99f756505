"""A human's consent to a spec. It is bound to the hash of what was on the screen, not to what the server says."""

import re

from typer import BadParameter

from bus.contract.base import R
from bus.contract.tasks import SPEC_FIELDS, GetTask, TaskCommand, TaskInFull, TaskSpec
from bus.refusals import Code, Refusal
from bus.text.cleaning import clean
from ops.cli.api import Api
from ops.cli.output import can_ask, confirm, line, say
from ops.cli.task_view import spec_lines
from ops.common.problem import Problem


def check_flags(spec_hash: str | None, yes: bool) -> None:
    if yes and not spec_hash:
        raise BadParameter("--yes needs --spec-hash, the hash of the spec that you read. `task show` prints it.")
    if spec_hash and not re.fullmatch(r"[0-9a-fA-F]{64}", spec_hash):
        raise BadParameter("--spec-hash takes all 64 hex digits. `task show` prints them.")


def present(task: TaskInFull, expected: str | None = None) -> str:
    """Show a task's spec, and return the hash of what was shown."""
    from actors.chain.entry import hash_of

    spec = spec_of(task)
    shown = {name: _cleaned(value) for name, value in spec.items() if name in ("id", *SPEC_FIELDS)}
    if spec["id"] != task["task"] or (digest := hash_of(shown | {"nonce": spec["nonce"]})) != task["spec_hash"]:
        raise Problem("The spec that the room sent does not match its hash. Check the log with `agent-room verify`.")
    say(*spec_lines(task), line())
    if expected and expected.lower() != digest:
        raise _stale(task)
    return digest


def spec_of(task: TaskInFull) -> TaskSpec:
    if "withheld" in task:
        raise Problem("This task is from before the sharing, so it belongs to the host tenant. Ask them.")
    if task["spec"] is None:
        raise Problem("This task's spec was erased. Write it anew with `agent-room task revise`, or cancel the task.")
    return task["spec"]


def agrees(question: str) -> bool:
    if not can_ask():
        raise Problem("Nothing was done: there is no terminal to ask on. A script passes --spec-hash HASH --yes.")
    return confirm(question)


def act_on(api: Api, op: type[TaskCommand[R]], task: str, spec_hash: str, **arguments: object) -> R:
    """Do what was agreed to. If the spec changed meanwhile, show the new one."""
    try:
        return api.call(op, task=task, spec_hash=spec_hash, **arguments)
    except Refusal as refusal:
        if refusal.code is not Code.STALE_SPEC:
            raise
    say(line(), line(("The spec has changed. It now reads:", "bold yellow")))
    present(revised := api.call(GetTask, task=task))
    raise _stale(revised)


def _cleaned(value: object) -> object:
    return [_cleaned(item) for item in value] if isinstance(value, list) else clean(str(value))


def _stale(task: TaskInFull) -> Refusal:
    message = "Nothing was done (stale_spec): the spec is not the one that you saw. Read the new one, and decide again."
    return Refusal(Code.STALE_SPEC, message, spec=task["spec"], spec_hash=task["spec_hash"])
