"""What a text is found by: its words, and each two that stand together with no space between them.

So `ENG-612` and `cart.py` are found whole, and so are words in the scripts that put no spaces between theirs.
"""

import unicodedata
from itertools import pairwise
from string import punctuation

import regex

from bus.wire import Json

SEARCHED = ("body", "options", "title", "requirement", "criteria", "note", "evidence", "content", "paths")
TERM_CHARS = 64
SHORT_HASH = 7  # a longer hash is also indexed by this many digits
HASH = regex.compile(rf"[0-9a-f]{{{SHORT_HASH},}}")
UNSPACED = "".join(rf"\p{{scx={script}}}" for script in ("Han", "Hira", "Kana", "Hang", "Thai", "Lao", "Khmer", "Mymr"))
WORD = regex.compile(rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]+|[\p{{L}}\p{{N}}\p{{M}}]", regex.VERSION1)
ACCENTS = regex.compile(r"[\u0300-\u036f\u200c\u200d\ufe0e\ufe0f]+")


def text_of(words: Json) -> str:
    """All of an entry's content that a search looks at. An artifact's name is part of it; no other name is."""
    parts = [words[field] for field in (*(["name"] if "content" in words else []), *SEARCHED) if words.get(field)]
    return "\n".join(part if isinstance(part, str) else "\n".join(part) for part in parts)


def terms_of(text: str) -> list[str]:
    chunks = {each.strip(punctuation) for each in set(folded(text).split())}
    terms = {chunk for chunk in chunks if len(chunk) <= TERM_CHARS and chunk.isascii() and chunk.isalnum()}
    for chunk in chunks - terms:
        words = [word[:TERM_CHARS] for word in WORD.findall(chunk)]
        terms.update(words, map(" ".join, pairwise(words)))
    return list(terms | {term[:SHORT_HASH] for term in terms if len(term) > SHORT_HASH and HASH.fullmatch(term)})


def folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()))
