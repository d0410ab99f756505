"""Half an emoji in JSON. A client that cuts text by UTF-16 units sends one, and strict parsers refuse all of it."""

import re

# An escaped backslash and a whole pair are matched too, so that the search passes over them.
ESCAPE = re.compile(rb"\\(?:\\|ud[89ab]\w\w\\ud[c-f]\w\w|(?P<half>ud[89a-f][0-9a-f]{2}))", re.IGNORECASE)


def without_halves(json: bytes) -> bytes:
    """The same JSON, with U+FFFD for each surrogate that lacks its partner."""
    return ESCAPE.sub(lambda found: rb"\ufffd" if found["half"] else found[0], json)
