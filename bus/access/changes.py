"""The broadcast that says whose access has changed, so that doors and pages forget only what it concerns."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from bus.access.identity import Principal
from bus.wire import dumps, loads


@dataclass(frozen=True, slots=True)
class AccessChange:
    """A change that names no identity, tenant or circle concerns everyone."""

    whose: frozenset[str] = frozenset()  # the ids of identities and checkers, or of tenants for all who are in them
    circle: str | None = None  # what the pages of its members show has changed, though their own access has not

    @classmethod
    def of(cls, whose: Iterable[str], circle: str | None = None) -> Self:
        return cls(frozenset(whose), circle)

    @classmethod
    def decode(cls, data: bytes) -> Self:
        return cls.of(**loads(data)) if data else cls()

    def encode(self) -> bytes:
        return dumps({"whose": sorted(self.whose), "circle": self.circle})

    @property
    def of_everyone(self) -> bool:
        return not (self.whose or self.circle)

    def concerns(self, principal: Principal) -> bool:
        return self.of_everyone or principal.id in self.whose or principal.tenant in self.whose


EVERYONE = AccessChange()
