"""The form of a token: a prefix that names its door, and 256 random bits."""

import hashlib
import re
from base64 import urlsafe_b64encode
from enum import StrEnum

from bus.access.identity import Kind


class Prefix(StrEnum):
    AGENT = "nyx_ma_"
    HUMAN = "nyx_hu_"
    SENSOR = "nyx_fr_"
    CHECKER = "nyx_ck_"
    INVITE = "nyx_in_"
    LINK = "nyx_ln_"
    BROWSER = "nyx_br_"


PREFIX_OF = {Kind.AGENT: Prefix.AGENT, Kind.HUMAN: Prefix.HUMAN}
TOKEN = re.compile(rf"({'|'.join(Prefix)})[A-Za-z0-9_-]{{43}}")


def fingerprint(token: str) -> str:
    """What is stored and looked up in a token's place."""
    return hashlib.sha256(token.encode()).hexdigest()


def cookie_of(session: str) -> str:
    """What a browser shows to view pages. The session is stored under its fingerprint, and cannot be found from it."""
    return Prefix.BROWSER + urlsafe_b64encode(hashlib.sha256(f"cookie {session}".encode()).digest()).decode()[:43]
