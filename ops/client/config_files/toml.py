"""Changing one table of a TOML document, and leaving the rest of its text as it is."""

import re

import tomlkit
from tomlkit.items import InlineTable

from bus.wire import Json

COMMENT_OR_BLANK = re.compile(r"^[ \t]*(?:#.*\n?|\n)", re.MULTILINE)


def put(text: str, path: tuple[str, str], entry: Json) -> str:
    document, (outer, name) = tomlkit.parse(text), path
    values = {key: _inline(value) if isinstance(value, dict) else value for key, value in entry.items()}
    if (old := document.get(outer, {}).get(name)) is not None:
        _update(old, entry)
    elif isinstance(document.get(outer), InlineTable):
        document.get(outer, {})[name] = _inline(values)
    else:  # at the very end, since tomlkit would put it between another table and the comment above that
        gap = "" if not text else "\n" if text.endswith("\n") else "\n\n"
        return f"{text}{gap}[{outer}.{name}]\n{tomlkit.dumps(values)}"
    return tomlkit.dumps(document)


def remove(text: str, path: tuple[str, str]) -> str:
    """A table goes line by line: tomlkit would take the comments below it along, which are about what comes next."""
    dotted = r"[ \t]*\.[ \t]*".join(f"[\"']?{re.escape(key)}[\"']?" for key in path)
    table = re.compile(rf"(?:^\n)?^[ \t]*\[[ \t]*{dotted}[ \t]*[].].*\n?(?:(?![ \t]*\[).*\n?)*", re.MULTILINE)
    document, (outer, name) = tomlkit.parse(table.sub(_comments_and_gap, text)), path
    document.get(outer, {}).pop(name, None)  # if it was written inline, or with dotted keys
    return tomlkit.dumps(document)


def _comments_and_gap(table: re.Match[str]) -> str:
    return "".join(COMMENT_OR_BLANK.findall(table[0].removeprefix("\n")))


def _update(table: Json, wanted: Json) -> None:
    """Key by key, since a table that is replaced loses its comments."""
    for key in [key for key in table if key not in wanted]:
        del table[key]
    for key, value in wanted.items():
        if isinstance(value, dict) and key in table:
            _update(table[key], value)
        elif table.get(key) != value:
            table[key] = _inline(value) if isinstance(value, dict) else value


def _inline(values: Json) -> InlineTable:
    table = tomlkit.inline_table()
    table.update(values)
    return table
