"""What the daemon and the hooks call: found rooms, their news, reserved files and checkpoints."""

from starlette.requests import Request
from starlette.routing import Route

from bus.contract.base import AnyRequest
from bus.contract.circles import ListCircles
from bus.contract.evidence import GetCheckpoint
from bus.contract.reservations import CheckPaths
from bus.contract.results import AnyResult
from bus.contract.rooms import HowToJoin, Join, News
from bus.door.gate import Door
from bus.door.http import json_endpoint, read_json


def room_routes(door: Door) -> list[Route]:
    def route(method: str, path: str, model: type[AnyRequest]) -> Route:
        async def answer(request: Request) -> AnyResult:
            caller = await door.admit(request)
            return await door.call(caller, model.parse(await read_json(request)), request)

        return Route(path, json_endpoint(answer), methods=[method])

    return [
        route("GET", "/rooms", HowToJoin),
        route("POST", "/rooms", Join),
        route("POST", "/news", News),
        route("POST", "/circles", ListCircles),
        route("POST", "/checkpoint", GetCheckpoint),
        route("POST", "/reserved", CheckPaths),
    ]
