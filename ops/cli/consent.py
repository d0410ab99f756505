"""A human's consent to a spec. It is bound to the hash of what was on the screen, not to what the server says."""

import re
from collections.abc import Sequence

from typer import BadParameter

from bus.contract.base import R
from bus.contract.plans import GetSteps, StepInFull
from bus.contract.task_reads import GetTask, TaskInFull
from bus.contract.tasks import SPEC_FIELDS, TaskCommand, TaskSpec
from bus.refusals import Code, Refusal
from bus.text.cleaning import clean
from ops.cli.api import Api
from ops.cli.output import can_ask, confirm, line, say
from ops.cli.task_view import spec_lines, step_lines
from ops.common.problem import Problem

HASHED = ("id", *SPEC_FIELDS, "plan", "name", "steps", "nonce")


def check_flags(spec_hash: str | None, yes: bool) -> None:
    if yes and not spec_hash:
        raise BadParameter("--yes needs --spec-hash, the hash of the spec that you read. `task show` prints it.")
    if spec_hash and not re.fullmatch(r"[0-9a-fA-F]{64}", spec_hash):
        raise BadParameter("--spec-hash takes all 64 hex digits. `task show` prints them.")


def present(task: TaskInFull, expected: str | None = None, steps: Sequence[StepInFull] = ()) -> str:
    """Show a task's spec, and a plan's with all the steps that it covers. Returns the hash of what was shown."""
    spec, by_id = spec_of(task), {step["task"]: step for step in steps}
    digest = _hash_as_shown(task["task"], spec, task["spec_hash"])
    covered = [by_id.get(each["task"]) for each in spec.get("steps", ())]
    standing = [step for step in covered if step and step["covered"] and step["spec"]]
    if task["state"] == "proposed" and len(standing) < len(covered):
        raise Problem("This plan changed while it was being read, or a step was erased. Look at it again.")
    hashes = {each["task"]: each["spec_hash"] for each in spec.get("steps", ())}
    for step in standing:
        _hash_as_shown(step["task"], step["spec"], hashes[step["task"]])
    say(*spec_lines(task), *step_lines(standing), line())
    if expected and expected.lower() != digest:
        raise _stale(task)
    return digest


def steps_of(api: Api, task: TaskInFull) -> list[StepInFull]:
    return api.every(GetSteps, "steps", circle=task["circle"], task=task["task"])["steps"] if "steps" in task else []


def _hash_as_shown(id_: str, spec: TaskSpec | None, claimed: str) -> str:
    from actors.chain.entry import hash_of

    shown = {name: _cleaned(value) for name, value in (spec or {}).items() if name in HASHED}
    if shown.get("id") != id_ or (digest := hash_of(shown)) != claimed:
        raise Problem("The spec that the room sent does not match its hash. Check the log with `agent-room verify`.")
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
    present(revised := api.call(GetTask, task=task), steps=steps_of(api, revised))
    raise _stale(revised)


def _cleaned(value: object) -> object:
    if isinstance(value, dict):
        return {name: _cleaned(item) for name, item in value.items()}
    return [_cleaned(item) for item in value] if isinstance(value, list) else clean(str(value))


def _stale(task: TaskInFull) -> Refusal:
    message = "Nothing was done (stale_spec): the spec is not the one that you saw. Read the new one, and decide again."
    return Refusal(Code.STALE_SPEC, message, spec=task["spec"], spec_hash=task["spec_hash"])
