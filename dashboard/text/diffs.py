"""What changed between two texts."""

import re
from collections.abc import Sequence
from difflib import Match, SequenceMatcher
from typing import Any

from markupsafe import Markup

from bus import limits

WORDS = re.compile(r"\w+|\s+|.")
CONTEXT_LINES = 3


class _Matcher(SequenceMatcher[str]):
    """difflib is cubic at worst. Once this one has used its steps up, what is left shows as replaced."""

    b2j: dict[str, list[int]]

    def __init__(self, before: Sequence[str], after: Sequence[str]) -> None:
        super().__init__(None, before, after)
        self._before, self._left = before, limits.DIFF_STEPS

    def find_longest_match(self, alo: int = 0, ahi: Any = None, blo: int = 0, bhi: Any = None) -> Match:
        if self._left > 0:
            self._left -= sum(1 + len(self.b2j.get(part, ())) for part in self._before[alo:ahi])
        return super().find_longest_match(alo, ahi, blo, bhi) if self._left > 0 else Match(alo, blo, 0)


def changes(new: str, old: str) -> Markup:
    """The new text, with what was taken out and put in, word by word."""
    before, after = WORDS.findall(old), WORDS.findall(new)
    parts: list[str] = []
    for what, old_from, old_to, new_from, new_to in _opcodes(before, after):
        gone, came = "".join(before[old_from:old_to]), "".join(after[new_from:new_to])
        parts += [came] if what == "equal" else [_tagged("del", gone), _tagged("ins", came)]
    return Markup().join(parts)


def changed_lines(new: str, old: str) -> Markup:
    """Only the lines that differ, with a few around them."""
    before, after, parts = old.splitlines(), new.splitlines(), []
    for what, old_from, old_to, new_from, new_to in _opcodes(before, after):
        if what != "equal":
            parts += [_lines("del", "- ", before[old_from:old_to]), _lines("ins", "+ ", after[new_from:new_to])]
            continue
        lead_to = min(new_from + CONTEXT_LINES, new_to) if new_from or old_from else new_from
        is_last = (old_to, new_to) == (len(before), len(after))
        trail_from = new_to if is_last else max(new_to - CONTEXT_LINES, lead_to)
        gap = f"⋯ the same up to line {trail_from:,}" if trail_from > lead_to else ""
        parts += [_lines("span", "  ", after[new_from:lead_to]), _tagged("small", gap)]
        parts += [_lines("span", "  ", after[trail_from:new_to])]
    return Markup().join(parts)


def _opcodes(before: list[str], after: list[str]) -> list[tuple[str, int, int, int, int]]:
    """What both texts start and end with is found first, so one change is exact in a text of any length."""
    start = _common(before, after)
    end = _common(before[start:][::-1], after[start:][::-1])
    old_end, new_end = len(before) - end, len(after) - end
    middle = _Matcher(before[start:old_end], after[start:new_end]).get_opcodes()
    if len(middle) > 2 * limits.DIFF_CHANGES:
        _, old_from, _, new_from, _ = middle[2 * limits.DIFF_CHANGES]
        middle[2 * limits.DIFF_CHANGES :] = [("replace", old_from, old_end - start, new_from, new_end - start)]
    moved = [(what, a + start, b + start, c + start, d + start) for what, a, b, c, d in middle]
    whole = [("equal", 0, start, 0, start), *moved, ("equal", old_end, len(before), new_end, len(after))]
    return [each for each in whole if each[1] < each[2] or each[3] < each[4]]


def _common(one: list[str], other: list[str]) -> int:
    return next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def _lines(tag: str, sign: str, lines: list[str]) -> Markup:
    return _tagged(tag, sign + f"\n{sign}".join(lines) if lines else "")


def _tagged(tag: str, text: str) -> Markup:
    return Markup("<{0}>{1}</{0}>").format(tag, text) if text else Markup()
