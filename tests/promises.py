"""All that the user docs show and a program can rely on, one fact a line.

`make promises` adds what is new, and keeps any fact that no longer holds. A looser bound is no break.
"""

import hashlib
import re
from pathlib import Path

from typer.main import get_command

from actors.chain.kinds import KINDS
from actors.store.migrate import REVISIONS, ROUTINES
from bus.contract.catalog import API, TOOLS
from bus.contract.schema import input_schema
from bus.pointers import Reason
from bus.refusals import Code
from ops.cli.app import build
from ops.server.settings import Settings
from tests.reference import fields_of, shapes_in

FOLDER = Path(__file__).with_name("snapshots")
REVISIONS_FILE = Path(__file__).parents[1] / "actors" / "store" / "routine_revisions.txt"
BOUND = re.compile(r"(.+ (min|max)\w+) (-?[\d.]+)")


def arguments(name, schema):
    yield name
    for argument, field in schema.get("properties", {}).items():
        yield from value(f"{name} {argument}", field)
        if argument not in schema.get("required", ()):
            yield f"{name} {argument} default {field.get('default')}"
    yield f"{name} needs at most {' '.join(sorted(schema.get('required', ())))}".strip()


def value(name, field):
    yield f"{name}: {field['type']}"
    yield from (f"{name} {key} {bound}" for key, bound in field.items() if key.startswith(("min", "max")))
    yield from (f"{name} takes {word}" for word in field.get("enum", ()))
    yield from value(f"{name}[]", field["items"]) if "items" in field else ()
    yield from arguments(name, field) if "properties" in field else ()


def results(name, type_):
    for shape in shapes_in(type_):
        for field, (field_type, _) in fields_of(shape).items():
            yield f"{name}.{field}"
            yield from results(f"{name}.{field}", field_type)


def flags(name, command):
    positional = [each for each in command.params if each.param_type_name == "argument"]
    yield name
    yield from (f"{name} argument {number}" for number, _ in enumerate(positional, 1))
    yield from (f"{name} {flag}" for each in command.params if each not in positional for flag in each.opts)
    for sub_name, sub in getattr(command, "commands", {}).items():
        yield from flags(f"{name} {sub_name}", sub)


def promises():
    offered = {request.op: request for request in (*TOOLS.values(), *API.values())}
    words = {"code": Code, "reason": Reason, "kind": KINDS}
    return {
        "tools": {line for name, tool in TOOLS.items() for line in arguments(name, input_schema(tool))},
        "api": {line for name, op in API.items() for line in arguments(name, input_schema(op))},
        "results": {line for name, op in offered.items() for line in results(name, op.result)},
        "cli": {*flags("agent-room", get_command(build())), *(f"setting {name}" for name in Settings.model_fields)},
        "words": {f"{what} {word}" for what, each in words.items() for word in each},
    }


def is_kept(fact, today):
    if fact in today:
        return True
    if bound := BOUND.fullmatch(fact):
        now = [float(line.split()[-1]) for line in today if line.startswith(f"{bound[1]} ")]
        return all(each >= float(bound[3]) if bound[2] == "max" else each <= float(bound[3]) for each in now)
    name, needs, then = fact.partition(" needs at most")
    now = [line.partition(needs)[2] for line in today if needs and line.startswith(name + needs)]
    return any(set(each.split()) <= set(then.split()) for each in now)


def snapshot(name):
    file = FOLDER / f"{name}.txt"
    return set(file.read_text().splitlines()) if file.exists() else set()


def routines_digest():
    return hashlib.sha256("".join(file.read_text("utf-8") for file in ROUTINES).encode()).hexdigest()[:16]


if __name__ == "__main__":
    if REVISIONS[-1:] != [routines_digest()]:
        REVISIONS_FILE.write_text("".join(f"{digest}\n" for digest in (*REVISIONS, routines_digest())))
    for name, lines in promises().items():
        broken = {fact for fact in snapshot(name) if not is_kept(fact, lines)}
        (FOLDER / f"{name}.txt").write_text("".join(f"{line}\n" for line in sorted(lines | broken)))
