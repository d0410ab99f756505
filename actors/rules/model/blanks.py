"""A result is kept in a receipt, which may hold no content and nothing that goes stale.

So a rule leaves blanks for those, and they are filled each time the result is sent.
"""

from collections.abc import Container, Iterator, Mapping
from typing import Any

from bus.wire import Json

QUOTE, LISTENING = "$quote", "$listening"
NESTED = (dict, list)


def quote(seq: int | None, field: str | None = None) -> Any:
    """The content of an entry, or one field of it."""
    return None if seq is None else {QUOTE: [seq, field]}


def listening(identity: str) -> Any:
    """Whether a waker listens for this identity."""
    return {LISTENING: identity}


def find(value: Any, blank: str) -> Iterator[Any]:
    if isinstance(value, dict) and blank in value:
        yield value[blank]
    elif isinstance(value, NESTED):
        for item in value.values() if isinstance(value, dict) else value:
            if isinstance(item, NESTED):
                yield from find(item, blank)


def fill(value: Any, words: Mapping[int, Json], listeners: Container[str]) -> Any:
    if isinstance(value, list):
        return [fill(item, words, listeners) for item in value]
    if not isinstance(value, dict):
        return value
    if LISTENING in value:
        return value[LISTENING] in listeners
    if QUOTE in value:
        seq, field = value[QUOTE]
        return words.get(seq, {}).get(field) if field else words.get(seq)
    return {key: fill(item, words, listeners) if isinstance(item, NESTED) else item for key, item in value.items()}
