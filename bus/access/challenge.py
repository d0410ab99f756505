"""How a room shows that it issued a token, before that token is sent to it.

Only the token's holder and its room know the token's fingerprint. The holder names the token by the start of that
fingerprint, and the room answers with a code that takes all of it to make. The code also covers the room's own
certificate, so an invite or a token is enough to pin that certificate.
"""

import hmac
import secrets
from dataclasses import dataclass, field

from bus.access import tokens
from bus.wire import Json

PATH = "/identify"
HINT_CHARS = 16  # of the fingerprint's 64; the rest stays secret


def code_for(fingerprint: str, nonce: str, certificate: str | None) -> str:
    return hmac.digest(
        fingerprint.encode(), f"agent-room identify\n{nonce}\n{certificate or ''}".encode(), "sha256"
    ).hex()


@dataclass(frozen=True, slots=True)
class Challenge:
    token: str = field(repr=False)
    nonce: str = field(default_factory=lambda: secrets.token_hex(16))

    @property
    def question(self) -> Json:
        return {"hint": tokens.fingerprint(self.token)[:HINT_CHARS], "nonce": self.nonce}

    def is_met_by(self, answer: object) -> bool:
        match answer:
            case {"code": str(code), "certificate": str() | None as certificate}:
                expected = code_for(tokens.fingerprint(self.token), self.nonce, certificate)
                return hmac.compare_digest(code.encode(), expected.encode())
        return False
