"""What a passkey signs, and checking that it did. The room and an outsider with a proof run the same check."""

import hashlib
import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Mapping
from datetime import datetime
from ipaddress import ip_address
from urllib.parse import urlsplit

import rfc8785
from pydantic import BaseModel, ConfigDict

from bus.wire import loads

Statement = dict[str, str]  # what is decided: `act`, what it is about, and a `nonce`
FINGERPRINT_CHARS = 32
ID_CHARS = 1364  # WebAuthn allows a credential's id 1,023 bytes
MALFORMED = (ValueError, LookupError, TypeError, AttributeError)
NONCE = re.compile(r"[0-9]{1,12}\.[0-9a-f]{32}")  # when it was made, and 128 random bits
SIGNING_IN = {"act": "sign_in"}


class Signature(BaseModel):
    """A WebAuthn assertion, with all that it takes to check it. Bytes are in base64url, and the key is COSE."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    statement: Statement
    key: str
    client_data: str
    authenticator_data: str
    signature: str

    def origin(self) -> str | None:
        """The origin of the page on which the key signed the statement, after verifying its user. Else None."""
        import webauthn  # it is slow to load, and most processes never see a passkey

        parts = {"clientDataJSON": self.client_data, "authenticatorData": self.authenticator_data}
        credential = {
            "id": "AA",
            "rawId": "AA",
            "type": "public-key",
            "response": parts | {"signature": self.signature},
        }
        try:
            client = loads(decoded(self.client_data))
            webauthn.verify_authentication_response(
                credential=credential,
                expected_challenge=challenge_of(self.statement),
                expected_rp_id=urlsplit(client["origin"]).hostname or "",
                expected_origin=client["origin"],
                credential_public_key=decoded(self.key),
                credential_current_sign_count=0,  # a synced passkey keeps no count
                require_user_verification=True,
            )
        except (webauthn.helpers.exceptions.WebAuthnException, *MALFORMED):
            return None
        return None if client.get("crossOrigin") else str(client["origin"])


def enrolment(session: str) -> Statement:
    """It needs no nonce, since a session enrols only once."""
    return {"act": "enrol", "session": session}


def enrolled_key(statement: Statement, origin: str, credential: str, client_data: str, attestation: str) -> str | None:
    """The key of a passkey that was just made on a page of this origin. Which make of device it is does not matter."""
    import webauthn

    response = {"clientDataJSON": client_data, "attestationObject": attestation}
    try:
        made = webauthn.verify_registration_response(
            credential={"id": credential, "rawId": credential, "type": "public-key", "response": response},
            expected_challenge=challenge_of(statement),
            expected_rp_id=urlsplit(origin).hostname or "",
            expected_origin=origin,
            require_user_verification=True,
        )
    except (webauthn.helpers.exceptions.WebAuthnException, *MALFORMED):
        return None
    fits = takes_passkeys(origin) and encoded(made.credential_id) == credential and len(credential) <= ID_CHARS
    return encoded(made.credential_public_key) if fits else None


def new_nonce(now: datetime, random: bytes) -> str:
    return f"{int(now.timestamp())}.{random.hex()}"


def challenge_of(statement: Mapping[str, str]) -> bytes:
    return hashlib.sha256(rfc8785.dumps(dict(statement))).digest()


def fingerprint_of(key: str) -> str:
    return hashlib.sha256(decoded(key)).hexdigest()[:FINGERPRINT_CHARS]


def takes_passkeys(origin: str) -> bool:
    """A passkey belongs to a host name, and a browser offers one only over https or on localhost."""
    address = urlsplit(origin)
    try:
        ip_address(host := address.hostname or "")
    except ValueError:
        return bool(host) and (address.scheme == "https" or host == "localhost")
    return False


def encoded(data: bytes) -> str:
    return urlsafe_b64encode(data).decode().rstrip("=")


def decoded(text: str) -> bytes:
    return urlsafe_b64decode(f"{text}==")
