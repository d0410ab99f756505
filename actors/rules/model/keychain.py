"""Once a human has a passkey, her token alone approves nothing. This is the one place that says so."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from bus import limits
from bus.access.identity import Assertion
from bus.contract.passkeys import KnownCredential, PasskeyChallenge
from bus.refusals import Code, Refusal, Unrecorded
from bus.signing.passkeys import Signature, Statement, challenge_of, encoded, new_nonce

SKEW_S = 60  # another host made the nonce


class NeedsPasskey(Unrecorded):
    """The first half of a decision."""

    def __init__(self, challenge: PasskeyChallenge) -> None:
        where = " or ".join(dict.fromkeys(each["origin"] for each in challenge["credentials"]))
        super().__init__(Code.FORBIDDEN, f"This needs your passkey, at {where}. Nothing was done.", passkey=challenge)


@dataclass(frozen=True, slots=True)
class Passkey:
    id: str
    key: str
    origin: str


@dataclass(frozen=True, slots=True)
class Keychain:
    passkeys: tuple[Passkey, ...] = ()
    recovered_s: int | None = None  # when the server's owner last removed them all, in seconds since 1970
    spent: set[str] = field(default_factory=set)  # of the nonces that were asked about

    def confirm(
        self, statement: Statement, assertion: Assertion | None, now: datetime, random: Callable[[int], bytes]
    ) -> Signature | None:
        """The signature on this statement. None if she has no passkey. Whoever calls this must spend its nonce."""
        if not self.passkeys:
            return None
        if assertion is None:
            raise NeedsPasskey(self.challenge(statement | {"nonce": new_nonce(now, random(16))}))
        made_s = assertion.nonce.partition(".")[0]
        fresh = made_s.isdecimal() and -SKEW_S <= now.timestamp() - int(made_s) <= limits.TOUCH_S
        if not fresh or assertion.nonce in self.spent:
            raise spent_touch()
        if passkey := next((each for each in self.passkeys if each.id == assertion.credential), None):
            signature = Signature(
                statement=statement | {"nonce": assertion.nonce},
                key=passkey.key,
                client_data=assertion.client_data,
                authenticator_data=assertion.authenticator_data,
                signature=assertion.signature,
            )
            if signature.origin() == passkey.origin:
                return signature
        why = "It must be one of yours, on the page where it was enrolled, and must ask for your PIN, face or finger."
        raise Refusal(Code.FORBIDDEN, f"The passkey did not sign exactly this, so nothing was done. {why}")

    def challenge(self, statement: Statement) -> PasskeyChallenge:
        credentials = [KnownCredential(id=each.id, origin=each.origin) for each in self.passkeys]
        return {"statement": statement, "challenge": encoded(challenge_of(statement)), "credentials": credentials}


def spent_touch() -> Refusal:
    return Refusal(Code.FORBIDDEN, "That touch was used already, or is over five minutes old. Try again.")
