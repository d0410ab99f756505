"""A message as a Web Push: sent as in RFC 8030, encrypted as in RFC 8291, and signed as in RFC 8292 (VAPID)."""

import time
from functools import lru_cache
from typing import Self

import http_ece
import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat
from httpx2 import URL

from actors.jobs.notifier.calling import Call
from actors.jobs.notifier.message import Message
from actors.store.database import Sql
from actors.store.statements import KEEP_PUSH_KEY
from bus import limits
from bus.signing.passkeys import decoded, encoded
from bus.wire import Json, dumps

SIGNATURE_S = 6 * 3600  # Apple takes one that ends within a day, and asks for a new one at most once an hour
NO_CONTACT = "mailto:agent-room@example.com"  # Apple refuses a signature that names no contact, or localhost


class Pusher:
    def __init__(self, key: ec.EllipticCurvePrivateKey) -> None:
        self._key = key
        self._authorization = lru_cache(limits.PUSH_SIGNATURES)(self._sign)

    @classmethod
    async def load(cls, db: Sql) -> Self:
        """The first host to start makes the key. It is in the database, so every host and every backup has it."""
        made = ec.generate_private_key(ec.SECP256R1())
        private = made.private_bytes(Encoding.DER, PrivateFormat.PKCS8, NoEncryption())
        key = serialization.load_der_private_key(await db.value(KEEP_PUSH_KEY, private, _public(made)), None)
        assert isinstance(key, ec.EllipticCurvePrivateKey)
        return cls(key)

    def call(self, endpoint: URL, keys: Json, message: Message) -> Call:
        audience = f"{endpoint.scheme}://{endpoint.netloc.decode()}"
        period = int(time.time()) // SIGNATURE_S
        headers = {
            "Authorization": self._authorization(audience, _contact(message), period),
            "Content-Encoding": "aes128gcm",
            "Content-Type": "application/octet-stream",
            "TTL": str(limits.PUSH_KEPT_S),
            "Urgency": "high" if message.urgent else "normal",
        }
        return Call(endpoint, headers, _encrypted(dumps(_payload(message)), keys))

    def _sign(self, audience: str, contact: str, period: int) -> str:
        claims = {"aud": audience, "sub": contact, "exp": (period + 2) * SIGNATURE_S}
        return f"vapid t={jwt.encode(claims, self._key, 'ES256')}, k={_public(self._key)}"


def _payload(message: Message) -> Json:
    """For the service worker. It opens `path` at its own address, which is where that browser is signed in."""
    waiting = message.waiting if message.lines else None
    return {"title": message.headline, "body": message.plain_text(), "path": message.path, "waiting": waiting}


def _encrypted(payload: bytes, keys: Json) -> bytes:
    receiver = {"dh": decoded(keys["p256dh"]), "auth_secret": decoded(keys["auth"])}
    return bytes(http_ece.encrypt(payload, private_key=ec.generate_private_key(ec.SECP256R1()), **receiver))


def _contact(message: Message) -> str:
    address = message.link("")
    return address if address.startswith("https://") and "." in address else NO_CONTACT


def _public(key: ec.EllipticCurvePrivateKey) -> str:
    return encoded(key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint))
