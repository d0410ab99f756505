"""Checkpoints in the C2SP formats tlog-checkpoint and signed-note, with Ed25519."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from typing import Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

ED25519 = b"\x01"
KEY = re.compile(r"([^\s+]+)\+([0-9a-fA-F]{8})\+([A-Za-z0-9+/]{44})")
NOTE = re.compile(r"((.+)\n(0|[1-9][0-9]{0,15})\n([A-Za-z0-9+/]{43}=)\n(?:.+\n)*)\n((?:— \S+ \S+\n){1,100})")


@dataclass(frozen=True, slots=True)
class VerifierKey:
    name: str
    public: bytes

    @classmethod
    def parse(cls, text: str) -> Self:
        if found := KEY.fullmatch(text.strip()):
            data = b64decode(found[3])
            if data.startswith(ED25519) and (key := cls(found[1], data[1:])).id.hex() == found[2].lower():
                return key
        raise ValueError("it is not a key as `agent-room key show` prints one, or a part of it was changed")

    @property
    def id(self) -> bytes:
        return sha256(f"{self.name}\n".encode() + ED25519 + self.public).digest()[:4]

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{b64encode(ED25519 + self.public).decode()}"


@dataclass(frozen=True, slots=True)
class Checkpoint:
    origin: str
    size: int
    root: bytes
    note: str

    @classmethod
    def sign(cls, origin: str, size: int, root: bytes, name: str, private: Ed25519PrivateKey) -> Self:
        text, key = f"{origin}\n{size}\n{b64encode(root).decode()}\n", VerifierKey(name, public_bytes(private))
        return cls(origin, size, root, f"{text}\n— {name} {b64encode(key.id + private.sign(text.encode())).decode()}\n")

    @classmethod
    def parse(cls, saved: str) -> Self:
        """Says nothing of who signed it. Line ends and outer spaces, which saving a note can change, are put right."""
        note = "".join(f"{line.strip()}\n" for line in saved.strip().splitlines())
        if not (found := NOTE.fullmatch(note)):
            raise ValueError("it is not a checkpoint as `agent-room checkpoint` prints one")
        return cls(found[2], int(found[3]), b64decode(found[4]), note)

    def is_of(self, circle: str) -> bool:
        return circle in self.origin.split("/")

    def signer(self, keys: Iterable[VerifierKey]) -> VerifierKey | None:
        """The first of these keys that signed it. Others' signatures, such as witnesses', are ignored."""
        text, _, signatures = self.note.rpartition("\n\n")
        known = {(key.name, key.id): key for key in keys}
        try:
            for _, name, encoded in map(str.split, signatures.splitlines()):
                if key := known.get((name, (signature := b64decode(encoded, validate=True))[:4])):
                    Ed25519PublicKey.from_public_bytes(key.public).verify(signature[4:], f"{text}\n".encode())
                    return key
        except (ValueError, InvalidSignature):
            pass
        return None


def public_bytes(private: Ed25519PrivateKey) -> bytes:
    return private.public_key().public_bytes_raw()
