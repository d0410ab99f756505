"""An entry, and the exact bytes and hashes that make it a link of the chain."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from typing import Self

import orjson
import rfc8785

from actors.chain.kinds import KINDS, Fact
from actors.chain.words import Words
from bus.wire import Json, stamp

FORMAT = 1
GENESIS = "0" * 64
SALT_BYTES = 32


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def hash_of(value: Json) -> str:
    return sha256(rfc8785.dumps(value))


def _canonical(value: Json) -> bytes:
    """With ASCII keys, small integers and no floats, sorted JSON is RFC 8785. Verifying uses the real thing."""
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS | orjson.OPT_STRICT_INTEGER)


@dataclass(frozen=True, slots=True)
class Content:
    """An entry's words. The salt is erased with them, so that their hash cannot confirm a guess afterwards."""

    words: Json
    canonical: bytes
    salt: bytes

    @classmethod
    def of(cls, words: Words, salt: bytes) -> Self:
        plain = words.model_dump(mode="json")
        return cls(plain, _canonical(plain), salt)

    @property
    def hash(self) -> str:
        return sha256(self.salt + self.canonical)


@dataclass(frozen=True, slots=True)
class Entry:
    circle: str
    seq: int
    at: datetime
    actor: str
    fact: Fact
    content: str | None
    prev: str

    @classmethod
    def from_json(cls, entry: Json) -> Self:
        fact = KINDS[entry["kind"]].model_validate(entry["data"])
        at = datetime.fromisoformat(entry["at"])
        return cls(entry["circle"], entry["seq"], at, entry["actor"], fact, entry["content"], entry["prev"])

    def canonical(self) -> bytes:
        return _canonical(
            {
                "v": FORMAT,
                "circle": self.circle,
                "seq": self.seq,
                "at": stamp(self.at),
                "actor": self.actor,
                "kind": self.fact.kind,
                "data": self.fact.model_dump(mode="json", exclude_none=True),
                "content": self.content,
                "prev": self.prev,
            }
        )


@dataclass(frozen=True, slots=True)
class Link:
    """An entry as it is stored: with its exact bytes, its hash and its content."""

    entry: Entry
    canonical: bytes
    hash: str
    content: Content | None

    @classmethod
    def seal(cls, entry: Entry, content: Content | None) -> Self:
        canonical = entry.canonical()
        return cls(entry, canonical, sha256(canonical), content)
