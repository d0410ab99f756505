"""The parts of the docs that are made from the code. `make docs` writes them; a test checks that they are current."""

import re
from pathlib import Path

from actors.chain.kinds import KINDS
from actors.rules.guards.secret_scan import PATTERNS
from actors.rules.model.rights import BUILT_IN, CONTRIBUTOR
from actors.rules.tasks.lifecycle import STEPS
from bus.access.identity import Right
from bus.contract.catalog import API, TOOLS
from bus.contract.schema import LAST, input_schema, summary
from bus.contract.tasks import State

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
    return f"### {name}\n\n{summary(request)}{f' Also takes {code(shared)}.' if shared else ''}\n\n{arguments}"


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
