"""One human's change to the directory, and which function makes it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar

from actors.store.audit import audit
from actors.store.database import Sql
from actors.store.passkeys import confirm_request
from actors.store.statements import NOTE_MEMBERS_DUE
from bus.access.identity import Principal
from bus.contract.base import AnyRequest, R, Request
from bus.contract.results import AnyResult

C = TypeVar("C")


@dataclass(frozen=True, slots=True)
class Act:
    db: Sql  # one transaction
    by: Principal
    now: datetime
    ended_for: set[str] = field(default_factory=set)  # identities whose tokens it ends; they are told after the commit
    forgotten: set[str] = field(default_factory=set)  # others, or whole tenants, whom the doors must look up again
    circles_due: set[str] = field(default_factory=set)  # those that must record a change of a member
    deleted_circles: set[str] = field(default_factory=set)

    async def audit(self, request: AnyRequest, target: str, label: str | None = None) -> None:
        await audit(self.db, self.now, self.by, request, target, label)

    async def confirm(self, request: AnyRequest) -> bool:
        """For what stands in for an approval: if she has a passkey, it must have signed. Returns whether it did."""
        return await confirm_request(self.db, self.by, request, self.now) is not None

    async def tell_circles(self, identities: list[str], *, demoted: bool = False) -> None:
        """Note that the circles of these identities must record their change. They are told after the commit."""
        self.circles_due.update(await self.db.column(NOTE_MEMBERS_DUE, identities, demoted))


Handler = Callable[[Act, C], Awaitable[R]]
ACTS: dict[type[AnyRequest], Handler[Any, AnyResult]] = {}


def handles(request: type[Request[R]]) -> Callable[[Handler[C, R]], Handler[C, R]]:
    """Marks the function that makes this change. mypy checks that it returns the request's result."""

    def register(handler: Handler[C, R]) -> Handler[C, R]:
        ACTS[request] = handler
        return handler

    return register
