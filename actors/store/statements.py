"""The SQL statements of `queries/`, to import by their names in capitals. So a misspelt name fails at import."""

import re
from importlib.resources import files
from typing import NewType

Statement = NewType("Statement", str)

_NAMED = re.compile(r"^-- name: (\w+)\n(.*?)(?=^-- name:|\Z)", re.MULTILINE | re.DOTALL)
STATEMENTS = {
    name.upper(): Statement(sql)
    for file in (files("actors.store") / "queries").iterdir()
    for name, sql in _NAMED.findall(file.read_text("utf-8"))
}


def __getattr__(name: str) -> Statement:
    if name not in STATEMENTS:
        raise AttributeError(f"queries/ has no statement named {name.lower()}")
    return STATEMENTS[name]
