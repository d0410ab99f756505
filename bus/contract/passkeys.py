"""Passkeys: enrolling and removing them, signing in with one, and having a browser sign for a terminal."""

from typing import Annotated

from pydantic import Field, StringConstraints
from typing_extensions import TypedDict

from bus.access.identity import Assertion
from bus.contract.base import Query, Request
from bus.contract.browsers import BrowserToken, SignBrowserIn
from bus.contract.fields import Hash, Id, WebAddress, about
from bus.contract.results import Nothing, Time

PASSKEY_HEADER = "x-passkey"  # an assertion as JSON; or `ready`, which asks for a challenge where one is optional
Base64 = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,16000}$")]
Short = Annotated[str, StringConstraints(max_length=500)]


class KnownCredential(TypedDict):
    id: str
    origin: str


class PasskeyChallenge(TypedDict):
    """As `passkey` in a refusal: sign `challenge`, the hash of `statement`, and repeat the request with that."""

    statement: dict[str, str]
    challenge: str
    credentials: list[KnownCredential]


class PasskeyLine(TypedDict):
    fingerprint: str
    origin: str
    device: str | None
    added_at: Time


class Enrolment(TypedDict):
    """What this browser needs to make a passkey."""

    challenge: str
    user: str
    known: list[str]


class PasskeyList(TypedDict):
    """`terminals` are the machines on which you are signed in. With a passkey, none of them approves by itself."""

    passkeys: list[PasskeyLine]
    terminals: list[str]
    enrolment: Enrolment | None


class ListPasskeys(Query[PasskeyList]):
    """Your passkeys, and whether this browser may enrol one."""

    api = True


class AddPasskey(Request[PasskeyLine]):
    """Enrol a passkey, from a browser that an enrolling link signed in within the last 15 minutes."""

    service = "directory"
    api = True

    origin: WebAddress = about("Of the page. The passkey signs only there")
    credential: Base64
    client_data: Base64
    attestation: Base64


class RemainingPasskeys(TypedDict):
    passkeys: int


class RemovePasskey(Request[RemainingPasskeys]):
    """Remove a passkey of yours, and sign out the browsers that enrolled it or signed in with it. It takes a touch."""

    service = "directory"
    api = True

    fingerprint: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{8,32}$")] = about("Or its first 8+ characters")


class SignInWithPasskey(SignBrowserIn[BrowserToken]):
    """From the dashboard: exchange an assertion for a browser's session."""

    assertion: Assertion


class AskedTouch(TypedDict):
    touch: str


class AskForTouch(Request[AskedTouch]):
    """Ask your browser, at `/touch/ID`, to sign a statement that a refusal gave you."""

    service = "directory"
    api = True

    statement: Annotated[dict[Short, Short], Field(max_length=12)]
    secret_hash: Hash = about("SHA-256 of a secret. Only that secret fetches the assertion")


class TouchInFull(PasskeyChallenge):
    """`about` is the statement with names in place of ids. `assertion` is there only for whoever gave the secret."""

    about: dict[str, str]
    signed: bool
    assertion: dict[str, str] | None


class GetTouch(Query[TouchInFull]):
    """What you were asked to sign."""

    api = True

    touch: Id
    secret: Short | None = None


class GiveTouch(Request[Nothing]):
    """Sign what a terminal has asked for."""

    service = "directory"
    api = True

    touch: Id
