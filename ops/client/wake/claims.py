"""Waking a session whose agent holds a claim and does not work on it."""

from contextlib import suppress
from typing import TYPE_CHECKING, cast

from bus.access.tokens import fingerprint
from bus.pointers import Notice
from bus.refusals import Refusal
from ops.client.link.trust import request
from ops.client.prompts.acceptance import accepted_human, reports_text
from ops.client.wake.announced import AlreadyTold
from ops.client.wake.wake_line import claims_line
from ops.common.config import server_url
from ops.common.credentials import agent_token, sensor_token
from ops.common.home import Home
from ops.common.problem import Problem
from ops.common.sessions import Session

if TYPE_CHECKING:  # a waker loads this module, and does without pydantic
    from bus.contract.inbox import HeldClaims

PATIENCE_S = 2.0


def held_claims(home: Home, identity: str) -> "HeldClaims":
    """There are none while the room is away."""
    with suppress(Problem, Refusal):
        return cast("HeldClaims", request(server_url(home), "/claims", agent_token(home, identity), None, PATIENCE_S))
    return {"claims": [], "waits": False}


def claim_wake(home: Home, session: Session, *, at_start: bool, last_words: str = "") -> str | None:
    """The wake line, if one is due. Each claim wakes a session once at its start, and once when a turn ends.

    An agent that goes idle again is left alone, and its human gets its last words. This blocks while it asks the room.
    """
    held = held_claims(home, identity := session.identity)
    if not held["claims"] or (held["waits"] and not at_start):
        return None
    with suppress(Problem, Refusal, OSError):
        told = AlreadyTold(session.folder / ("claims-at-start" if at_start else "claims-when-idle"))
        if not home.off_file.exists() and (news := told.news(Notice(pointers=held["claims"]))):
            return claims_line(identity, news["pointers"])
        if last_words.strip():
            _report(home, identity, last_words)
    return None


def _report(home: Home, identity: str, last_words: str) -> None:
    if (human := accepted_human(home)) and reports_text(home):
        from ops.client.prompts.showing import ending_of  # most wakers do without the secret scan's memory

        said = {"agent": fingerprint(agent_token(home, identity)), "human": human, "text": ending_of(last_words)}
        request(server_url(home), "/said", sensor_token(home), said, PATIENCE_S)
