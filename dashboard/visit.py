"""One view of one page by one human: what a view may ask the room."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from starlette.requests import Request

from bus import limits
from bus.contract.base import R
from bus.contract.base import Request as Operation
from bus.contract.circles import MemberLine, Members
from bus.contract.results import Paged
from bus.door.cache import Caller
from bus.door.gate import Door
from bus.wire import Json

P = TypeVar("P", bound=Paged)
T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Visit:
    door: Door
    caller: Caller
    request: Request
    frame: Json = field(default_factory=dict)  # what every page shows: a `Frame`, and `stops`

    @property
    def circle(self) -> str | None:
        return self.request.path_params.get("circle")

    def wants(self, *names: str) -> Json:
        """Those of these query parameters that are given."""
        return {name: value for name in names if (value := self.request.query_params.get(name))}

    async def ask(self, op: type[Operation[R]], /, **arguments: object) -> R:
        """An operation of the API, about the page's circle if it takes one."""
        here = {"circle": self.circle} if "circle" in op.model_fields else {}
        return await self.door.call(self.caller, op.parse(here | arguments))

    async def members(self, **which: object) -> list[MemberLine]:
        return await self.every(Members, lambda page: page["members"], **which)

    def wants_each(self, name: str) -> list[str]:
        return self.request.query_params.getlist(name)[: limits.PARAMETER_VALUES]

    async def every(self, op: type[Operation[P]], items_of: Callable[[P], list[T]], /, **arguments: object) -> list[T]:
        """The items of all pages."""
        items: list[T] = []
        cursor = None
        for _ in range(limits.PAGES_PER_LIST):
            page = await self.ask(op, **arguments, cursor=cursor)
            items += items_of(page)
            if not (cursor := page["next"]):
                break
        return items
