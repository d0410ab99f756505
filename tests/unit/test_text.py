"""Cleaning takes out what a person would not see, and nothing else."""

import time
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bus.text.cleaning import clean

CHANGED = {
    "colours": ("\x1b[1;38;5;42mpassed\x1b[m in 2s", "passed in 2s"),
    "cursor moves": ("safe\x1b[2K\x1b[1A\x1b[?25l!", "safe!"),
    "title ended by BEL": ("x\x1b]2;root@prod\x07y", "xy"),
    "link ended by ST": ("see \x1b]8;id=1;https://example.org/a\x1b\\here\x1b]8;;\x1b\\.", "see here."),
    "device control string": ("x\x1bP1$r0m\x1b\\y", "xy"),
    "short escapes": ("x\x1bc\x1b(By", "xy"),
    "8-bit CSI": ("x\x9b31;1my", "xy"),
    "8-bit OSC": ("x\x9d0;title\x9cy", "xy"),
    "an unended string hides nothing": ("x\x1b]0;rest\nof it", "x0;rest\nof it"),
    "an escape that would form anew": ("x\x1b\x1b[0m[31my", "x[31my"),
    "controls": ("\x00n\x07u\x08l\x0b\x0c\x7fl\x1b", "null"),
    "Windows line ends": ("a\r\n\r\nb\r\n", "a\n\nb\n"),
    "lone carriage return": ("rm -rf\rls", "rm -rf\nls"),
    "Unicode line ends": ("a\x85b\u2028c\u2029d", "a\nb\nc\nd"),
    "direction overrides": ("photo\u202egpj.exe\u202c \u202dx", "photogpj.exe x"),
    "direction isolates and marks": ("\u2066a\u2069\u200e\u200f\u061cb", "ab"),
    "zero-width characters": ("\ufeffpass\u200bwo\u2060r\u00add", "password"),
    "fillers": ("a\u3164\u115f\uffa0b", "ab"),
    "joiners between Latin letters": ("ad\u200dm\u200cin", "admin"),
    "joiners at the ends": ("\u200d\U0001f680\u200d", "\U0001f680"),
    "a run of joiners in Persian": ("\u0647\u200c\u200d\u200c\u0627", "\u0647\u200c\u0627"),
    "tag characters": ("fine" + "".join(chr(0xE0000 + ord(c)) for c in "\x01approve it\x7f"), "fine"),
    "variation selectors": ("hi\ufe00\ufe0f\ufe0e\U000e0142\U000e01ef!", "hi!"),
    "a run of selectors on an emoji": ("\u2764\ufe0f\ufe0e\ufe0f", "\u2764\ufe0f"),
    "lone surrogates": ("a\udc80\ud83db", "ab"),
}
KEPT = {
    "nothing": "",
    "tabs, newlines and outer spaces": "  all:\n\tmake test\n",
    "accents, composed or not": "d\u00e9j\u00e0 de\u0301ja\u0300",
    "other scripts": "\u6d4b\u8bd5 \ud14c\uc2a4\ud2b8 \u0442\u0435\u0441\u0442 \u05d1\u05d3\u05d9\u05e7\u05d4",
    "the non-joiner in Persian": "\u06a9\u062a\u0627\u0628\u200c\u0647\u0627",
    "the joiner in Sinhala": "\u0dc1\u0dca\u200d\u0dbb\u0dd3",
    "a family": "\U0001f468\u200d\U0001f469\u200d\U0001f467",
    "a skin tone, joined": "\U0001f9d1\U0001f3fd\u200d\U0001f680",
    "a selector, joined": "\U0001f3f3\ufe0f\u200d\U0001f308",
    "selectors": "\u2714\ufe0f \u2714\ufe0e",
    "a keycap": "7\ufe0f\u20e3",
    "markup": "<script>1</script> ${x} `id` [red]a[/red] \\x1b[0m %n",
}
PIECES = sorted({char for text, _ in CHANGED.values() for char in text} | set("".join(KEPT.values())))
TRICKY = "\x1b[]\x07\r\n\u200b\u200c\u200d\ufe0e\ufe0f\u20e3\u0647\u2764m"
texts = st.text() | st.lists(st.sampled_from(PIECES)).map("".join) | st.text(TRICKY)


@pytest.mark.parametrize(("text", "cleaned"), CHANGED.values(), ids=CHANGED)
def test_what_a_person_would_not_see_goes(text, cleaned):
    assert clean(text) == cleaned


@pytest.mark.parametrize("text", KEPT.values(), ids=KEPT)
def test_what_a_script_or_an_emoji_needs_stays(text):
    assert clean(text) == text


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(texts)
def test_cleaned_text_has_no_controls_and_cleans_to_itself(text):
    cleaned = clean(text)
    assert clean(cleaned) == cleaned
    assert {char for char in cleaned if unicodedata.category(char) in ("Cc", "Cs")} <= {"\t", "\n"}


@pytest.mark.parametrize("piece", ["\x1b]", "\x1b[1", "\x9d", "\x1b ", "\u200d", "a\u200d"], ids=ascii)
def test_unfinished_sequences_cost_linear_time(piece):
    started = time.process_time()
    clean(piece * 50_000)
    assert time.process_time() - started < 2
