"""The parts of the docs that are made from the code. `make docs` writes them; a test checks that they are current."""

import re
from collections import defaultdict
from enum import Enum
from pathlib import Path
from types import NoneType
from typing import Any, Literal, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict

from actors.chain.kinds import KINDS
from actors.rules.model.rights import BUILT_IN, CONTRIBUTOR
from actors.rules.tasks.lifecycle import STEPS
from bus.access.identity import Right
from bus.contract.catalog import API, TOOLS
from bus.contract.schema import LAST, input_schema, summary
from bus.contract.states import State
from bus.text.secret_scan import PATTERNS

NAMED_WORDS = 8  # a longer enumeration reads as text
DOCS = Path(__file__).parent.parent / "docs"
BLOCK = re.compile(r"(<!-- made from the code: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def table(head, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in (head, ["---"] * len(head), *rows))


def code(names):
    return ", ".join(f"`{name}`" for name in names)


def kind_of(schema):
    if "enum" in schema:
        return code(schema["enum"])
    if schema["type"] == "array":
        count = f"{schema.get('minItems', 0)} to {schema['maxItems']}" if "maxItems" in schema else "some"
        return f"list of {count}: {kind_of(schema['items'])}"
    if "maxLength" in schema:
        return f"text up to {schema['maxLength']:,}"
    if "maximum" in schema:
        return f"{schema['minimum']:,} to {schema['maximum']:,}"
    return {"string": "text"}.get(schema["type"], schema["type"])


def section(name, request):
    schema = input_schema(request)
    rows = [
        (
            f"`{argument}`",
            kind_of(field),
            "required" if argument in schema.get("required", ()) else str(field.get("default", "")),
            field.get("description", ""),
        )
        for argument, field in schema["properties"].items()
        if argument not in LAST
    ]
    shared = [argument for argument in LAST if argument in schema["properties"]]
    arguments = table(("Argument", "Value", "Default", "Meaning"), rows) + "\n" if rows else ""
    also = f" Also takes {code(shared)}." if shared else ""
    return f"### {name}\n\n{summary(request)}{also} Returns {named(request.result, 'results.md')}.\n\n{arguments}"


def fields_of(shape):
    """Each field's type, and whether it is always there."""
    return {name: (type_, name in shape.__required_keys__) for name, type_ in get_type_hints(shape).items()}


def shapes_in(type_):
    return [type_] if is_typeddict(type_) else [shape for each in get_args(type_) for shape in shapes_in(each)]


def named(type_, page=""):
    origin, parts = get_origin(type_), get_args(type_)
    if is_typeddict(type_):
        return f"[{type_.__name__}]({page}#{type_.__name__.lower()})"
    if origin is Literal or (isinstance(type_, type) and issubclass(type_, Enum) and len(type_) <= NAMED_WORDS):
        return code(parts or type_)
    if origin in (list, dict):
        return f"{'list' if origin is list else 'map'} of {named(parts[-1], page)}"
    if parts:
        return " or ".join(named(each, page) for each in parts)
    return {int: "integer", float: "number", bool: "boolean", NoneType: "null", Any: "values"}.get(type_, "text")


def results():
    shapes, pending = {}, [request.result for request in (*TOOLS.values(), *API.values())]
    while pending:
        for shape in shapes_in(pending.pop()):
            if shapes.setdefault(shape.__name__, shape) is shape:
                pending += [type_ for type_, _ in fields_of(shape).values()]
    return "".join(shape_section(shapes[name]) for name in sorted(shapes))


def shape_section(shape):
    by_type = defaultdict(list)
    for name, (type_, always) in fields_of(shape).items():
        by_type[named(type_)].append(name if always else f"{name}?")
    about = f"{shape.__doc__}\n\n" if shape.__doc__ else ""
    return f"### {shape.__name__}\n\n{about}{table(('Fields', 'Type'), [(code(v), k) for k, v in by_type.items()])}\n"


def tools():
    return "".join(section(name, request) for name, request in TOOLS.items())


def api():
    same = [(f"`{op}`", f"`{request.tool}`") for op, request in sorted(API.items()) if request.tool]
    own = "".join(section(op, request) for op, request in sorted(API.items()) if not request.tool)
    return table(("Operation", "Takes and returns the same as"), same) + "\n" + own


def kinds():
    def fields(model):
        return code(name + ("" if field.is_required() else "?") for name, field in model.model_fields.items())

    rows = [
        (f"`{kind}`", fields(fact), fields(fact.words) if fact.words else "", " ".join(fact.__doc__.split()))
        for kind, fact in KINDS.items()
    ]
    return table(("Kind", "Data", "Content", "Meaning"), rows)


def steps():
    rows = [
        (
            action,
            code(state for state in State if state in step.sources),
            ", ".join(f"{party} (`{right}`)" for party, right in step.by.items()),
            step.then,
        )
        for action, step in STEPS.items()
    ]
    return table(("Action", "From", "By (with the right)", "Then"), rows)


def roles():
    def rights(role):
        if role.rights > CONTRIBUTOR:
            return "a contributor's, and " + code(right for right in Right if right in role.rights - CONTRIBUTOR)
        return code(right for right in Right if right in role.rights)

    return table(("Role", "Rights"), [(f"`{role.name}`", rights(role)) for role in BUILT_IN.values()])


def patterns():
    return table(("Pattern", "Finds"), [(f"`{name}`", pattern.finds) for name, pattern in PATTERNS.items()])


def current(page):
    return BLOCK.sub(lambda found: found[1] + globals()[found[2]]() + found[3], page.read_text())


if __name__ == "__main__":
    for page in DOCS.glob("*.md"):
        page.write_text(current(page))
