"""What becomes of a write that seems to hold a secret."""

from collections.abc import Iterator

from pydantic import BaseModel

from actors.rules.model import sides
from actors.rules.model.turn import Turn
from bus.access.identity import Right
from bus.contract.base import AnyRequest
from bus.contract.checks import Observed
from bus.contract.results import Scanned
from bus.pointers import Reason
from bus.refusals import Code, Refusal
from bus.signing.passkeys import Signature
from bus.text.secret_scan import scan

CAN_WAIT = ("body", "content")
NOTICE = "This seems to hold a secret, so it is held until a human releases it. Send it again without the secret."


def refuse_secrets(request: AnyRequest) -> None:
    """A post or an artifact can wait in quarantine. No other field can, so a secret there is refused."""
    for name, value in vars(request).items():
        if value and name not in CAN_WAIT and (found := [code for text in _texts(value) for code in scan(text)]):
            message = f"`{name}` seems to hold a secret ({found[0]}). Nothing was stored. Take it out, and try again."
            raise Refusal(Code.SECRET_FOUND, message, patterns=sorted(set(found)))


def _texts(value: object) -> Iterator[str]:
    """What a checker saw has been masked instead, and a signature holds nobody's words."""
    if type(value) is str:
        yield value
    elif isinstance(value, list | BaseModel) and not isinstance(value, Observed | Signature):
        for each in value if isinstance(value, list) else vars(value).values():
            yield from _texts(each)


def hold(turn: Turn, secrets: list[str]) -> Scanned:
    """If the last entry matched these patterns, tell the moderators. Returns what to tell its sender."""
    if not secrets:
        return {"quarantined": False}
    turn.point(sides.humans(turn.circle, Right.MODERATE, [sides.of(turn.circle, turn.actor)]), Reason.QUARANTINE)
    return {"quarantined": True, "patterns": secrets, "notice": NOTICE}
