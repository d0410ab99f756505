"""Commands that get a token from the room, and can be interrupted before it is saved.

Such a command first writes down a key, and sends it with its request. If it is run again, it finds the key and sends
it again, and the room replaces the token that never arrived.
"""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from bus.refusals import Code, Refusal
from bus.system import files
from ops.common.credentials import save_token
from ops.common.home import Home, read_text

IN_DOUBT = (Code.UNCONFIRMED, Code.UNAVAILABLE, Code.RATE_LIMITED, Code.INTERNAL)


@dataclass(frozen=True, slots=True)
class Attempt:
    key: str
    resumed: bool


@contextmanager
def attempt(home: Home, what: str) -> Iterator[Attempt]:
    """`what` names the job, and its file. The key is kept until the job is done, or the room has plainly said no."""
    file = home.unfinished / what
    files.remove_drafts(home.unfinished)
    if not (resumed := file.exists()):
        save_token(home, file, secrets.token_hex(16))
    try:
        yield Attempt(read_text(file).strip(), resumed)
    except Refusal as refusal:
        if not resumed and refusal.code not in IN_DOUBT:
            file.unlink()
        raise
    file.unlink(missing_ok=True)
