"""Changing one member of a JSON document, which may have comments, and leaving the rest of its text as it is."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

STRING_OR_COMMENT = re.compile(r'"(?:[^"\\\n]|\\.)*"|(//[^\n]*|/\*.*?\*/)', re.DOTALL)
PUNCTUATION = re.compile(r"[\s,:]*")
DECODER = json.JSONDecoder()


@dataclass(frozen=True, slots=True)
class JsonMember:
    name: str
    start: int
    value_start: int
    end: int


def loads(text: str) -> Any:
    return json.loads(_bare(text))


def put(text: str, path: Sequence[str], value: object) -> str:
    """Set a member, and make the objects that lead to it."""
    text = text if text.strip() else "{}\n"
    bare = _bare(text)
    opening = bare.index("{")
    for depth, name in enumerate(path, 1):
        members = list(_members(bare, opening))
        if not (found := _named(members, name)):
            for outer in reversed(path[depth:]):
                value = {outer: value}
            return _append(text, opening, members, f"{json.dumps(name)}: {_render(text, value, depth)}", depth)
        opening = found.value_start
    assert found
    return text[: found.value_start] + _render(text, value, len(path)) + text[found.end :]


def remove(text: str, path: Sequence[str]) -> str:
    """Take out a member that exists, with one of the commas beside it."""
    bare = _bare(text)
    opening = bare.index("{")
    for name in path:
        members = list(_members(bare, opening))
        found = _named(members, name)
        assert found
        opening = found.value_start
    assert found
    start = len(text[: found.start].rstrip())
    if bare[start - 1] != text[start - 1] and not bare[found.end :].lstrip(" \t").startswith("\n"):
        start = found.start  # the line break that ends a comment must stay
    before, after = text[:start], text[found.end :]
    if found != members[-1]:
        comma = bare.index(",", found.end) - found.end
        return before + after[:comma] + after[comma + 1 :]
    if len(members) > 1:
        comma = bare.index(",", members[-2].end)
        return before[:comma] + before[comma + 1 :] + after
    return before + (after.lstrip() if before.endswith("{") and after.lstrip().startswith("}") else after)


def _bare(text: str) -> str:
    """With spaces in place of comments, so that every position stays the same."""
    return STRING_OR_COMMENT.sub(lambda found: re.sub(r"[^\n]", " ", found[0]) if found[1] else found[0], text)


def _members(bare: str, opening: int) -> Iterator[JsonMember]:
    end = opening + 1
    while bare[start := _skip(bare, end)] != "}":
        name, end = DECODER.raw_decode(bare, start)
        _, end = DECODER.raw_decode(bare, value_start := _skip(bare, end))
        yield JsonMember(name, start, value_start, end)


def _skip(bare: str, position: int) -> int:
    found = PUNCTUATION.match(bare, position)
    assert found
    return found.end()


def _named(members: list[JsonMember], name: str) -> JsonMember | None:
    """The last of that name, which is the one that parsers keep."""
    return next((member for member in reversed(members) if member.name == name), None)


def _append(text: str, opening: int, members: list[JsonMember], member: str, depth: int) -> str:
    last = members[-1].end if members else opening + 1
    closing = _skip(_bare(text), last)
    comments = text[last:closing].rstrip()
    space = text[last + len(comments) : closing] or ("" if members else "\n" + _indent(text) * (depth - 1))
    comma = "," if members else ""
    return f"{text[:last]}{comma}{comments}\n{_indent(text) * depth}{member}{space}{text[closing:]}"


def _render(text: str, value: object, depth: int) -> str:
    indent = _indent(text)
    return json.dumps(value, indent=indent, ensure_ascii=False).replace("\n", "\n" + indent * depth)


def _indent(text: str) -> str:
    return found[1] if (found := re.search(r'^([ \t]+)"', text, re.MULTILINE)) else "  "
