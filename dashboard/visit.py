"""One view of one page by one human: what a view may ask the room."""

from dataclasses import dataclass, field

from starlette.requests import Request

from bus.contract.catalog import API
from bus.door.gate import Caller, Door
from bus.wire import Json

MOST_PAGES = 25
MOST_VALUES = 20  # of one query parameter


@dataclass(frozen=True, slots=True)
class Visit:
    door: Door
    caller: Caller
    request: Request
    frame: Json = field(default_factory=dict)  # what every page shows: `me`, `circles`, `circle` and `stops`

    @property
    def circle(self) -> str | None:
        return self.request.path_params.get("circle")

    def wants(self, *names: str) -> Json:
        """Those of these query parameters that are given."""
        return {name: value for name in names if (value := self.request.query_params.get(name))}

    async def ask(self, op: str, /, **arguments: object) -> Json:
        """An operation of the API, about the page's circle if it takes one."""
        here = {"circle": self.circle} if "circle" in API[op].model_fields else {}
        return await self.door.call(self.caller, API[op].parse(here | arguments))

    def wants_each(self, name: str) -> list[str]:
        return self.request.query_params.getlist(name)[:MOST_VALUES]

    async def every(self, op: str, name: str, /, **arguments: object) -> list[Json]:
        items: list[Json] = []
        page: Json = {"next": None}
        for _ in range(MOST_PAGES):
            page = await self.ask(op, **arguments, cursor=page["next"])
            items += page[name]
            if not page["next"]:
                break
        return items
