"""A caller's place in one circle, for the services that do not load the whole circle."""

from dataclasses import dataclass
from typing import Self, cast

from pydantic import TypeAdapter

from actors.rules.model.rights import BUILT_IN, Role
from actors.rules.model.state import Policy
from bus.contract.circles import CircleMarks
from bus.wire import Json

_ROLES = TypeAdapter(dict[str, Role])


@dataclass(frozen=True, slots=True)
class Seat:
    """The caller's place in one circle."""

    id: str
    name: str
    head: int
    head_hash: str
    policy: Policy
    found: bool
    closed: bool
    archived: bool
    known_as: str | None  # the caller's name here, if the circle is shared
    roles: list[Role]
    tenant: str  # the circle's own
    reads_from: int  # for a guest, the seq at which its share begins; 0 in a circle of the caller's own tenant

    @classmethod
    def from_row(cls, row: Json) -> Self:
        known = BUILT_IN | _ROLES.validate_python(row["custom_roles"])
        roles = [known[role] for role in row["roles"]]
        policy = Policy(**row["policy"])
        marks = row["found"], row["closed"], row["archived"], row["known_as"]
        share = row["tenant"], row["reads_from"]
        return cls(row["id"], row["name"], row["head"], row["head_hash"], policy, *marks, roles, *share)

    @classmethod
    def outside(cls, id_: str, name: str, tenant: str) -> Self:
        """In a circle where the caller has no role."""
        return cls(id_, name, 0, "", Policy(), False, False, False, None, [], tenant, 0)

    @property
    def shared(self) -> bool:
        return self.known_as is not None

    @property
    def marks(self) -> CircleMarks:
        marks = {mark: value for mark in CircleMarks.__annotations__ if (value := getattr(self, mark))}
        return cast(CircleMarks, marks)
