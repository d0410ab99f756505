"""A passkey in software, for tests that have no browser."""

import hashlib
import json
import secrets
from urllib.parse import urlsplit

import cbor2
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from bus.signing.passkeys import encoded
from tests.room import Human, refused

PRESENT, VERIFIED, ATTESTED = 0x01, 0x04, 0x40


class Authenticator:
    def __init__(self, origin="https://room.example.com"):
        self.origin, self.id, self.fingerprint = origin, secrets.token_bytes(16), None
        self._key = ec.generate_private_key(ec.SECP256R1())

    def _client(self, kind, challenge, origin=None):
        return json.dumps(
            {"type": f"webauthn.{kind}", "challenge": challenge, "origin": origin or self.origin}
        ).encode()

    def _data(self, flags):
        return hashlib.sha256(urlsplit(self.origin).hostname.encode()).digest() + bytes([flags, 0, 0, 0, 0])

    def create(self, challenge):
        point = self._key.public_key().public_numbers()
        key = cbor2.dumps({1: 2, 3: -7, -1: 1, -2: point.x.to_bytes(32), -3: point.y.to_bytes(32)})
        data = self._data(PRESENT | VERIFIED | ATTESTED) + bytes(16) + len(self.id).to_bytes(2) + self.id + key
        made = {"client_data": self._client("create", challenge), "credential": self.id}
        made["attestation"] = cbor2.dumps({"fmt": "none", "attStmt": {}, "authData": data})
        return {name: encoded(value) for name, value in made.items()} | {"origin": self.origin}

    def sign(self, wanted, origin=None, flags=PRESENT | VERIFIED):
        """The header that answers this challenge."""
        client, data = self._client("get", wanted["challenge"], origin), self._data(flags)
        signature = self._key.sign(data + hashlib.sha256(client).digest(), ec.ECDSA(hashes.SHA256()))
        parts = {"credential": self.id, "client_data": client, "authenticator_data": data, "signature": signature}
        return json.dumps(
            {name: encoded(value) for name, value in parts.items()} | {"nonce": wanted["statement"]["nonce"]}
        )

    async def enrol(self, room, link):
        """Returns the browser that did it."""
        browser = await signed_in(room, {"Authorization": f"Bearer {link['code']}"})
        made = self.create(((await browser.list_passkeys())["enrolment"] or {}).get("challenge"))
        self.fingerprint = (await browser.add_passkey(**made))["fingerprint"]
        return browser

    async def sign_in(self, room):
        return await signed_in(room, {"X-Passkey": self.sign((await room.http.get("/session")).json())})

    async def touch(self, human, op, **arguments):
        return await sending(human, self.sign(await challenge_for(human, op, **arguments))).call(op, arguments)


async def signed_in(room, headers):
    response = await room.http.post("/session", headers=headers)
    room.http.cookies.clear()
    return Human(room.http, "browser", response.json()["session"])


def sending(human, header):
    twin = Human(human.http, human.name, human.token)
    twin.headers = human.headers | {"X-Passkey": header}
    return twin


async def challenge_for(human, op, **arguments):
    with refused("forbidden", "needs your passkey") as caught:
        await sending(human, "ready").call(op, arguments)
    return caught.value.details["passkey"]
