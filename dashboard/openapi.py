"""`/openapi.json`: the API's operations, with their arguments and results, as OpenAPI 3.1."""

from importlib.metadata import version
from typing import Any, NotRequired

from anyio import Lock, to_process
from pydantic import TypeAdapter
from starlette.requests import Request
from starlette.responses import Response
from typing_extensions import TypedDict

from bus.contract.catalog import API
from bus.contract.schema import summary
from bus.refusals import Code
from bus.wire import Json, dumps


class Refused(TypedDict):
    """Why the room said no, and what to do next. Some codes come with more fields."""

    code: Code
    message: str
    retry_after_s: NotRequired[int]
    key: NotRequired[str]


class OpenApi:
    def __init__(self) -> None:
        self._document = b""
        self._making = Lock()

    async def serve(self, _: Request) -> Response:
        """It is made once, in another process, since that would hold up the agents' calls."""
        async with self._making:
            self._document = self._document or await to_process.run_sync(document)
        return Response(self._document, media_type="application/json")


def document() -> bytes:
    types: dict[str, Any] = {"refused": Refused}
    for op, request in API.items():
        types |= {f"{op} takes": request, f"{op} returns": request.result}
    schemas, shared = TypeAdapter.json_schemas(
        [(name, "validation", TypeAdapter(type_)) for name, type_ in types.items()],
        ref_template="#/components/schemas/{model}",
    )

    def content(name: str) -> Json:
        return {"content": {"application/json": {"schema": schemas[name, "validation"]}}}

    paths = {
        f"/api/{op}": {
            "post": {
                "operationId": op,
                "description": summary(request),
                "requestBody": {"required": True, **content(f"{op} takes")},
                "responses": {
                    "200": {"description": "The result", **content(f"{op} returns")},
                    "default": {"description": "A refusal", **content("refused")},
                },
            }
        }
        for op, request in sorted(API.items())
    }
    token = {"type": "http", "scheme": "bearer", "description": "A human's token"}
    return dumps(
        {
            "openapi": "3.1.0",
            "info": {"title": "Agent Room", "version": version("agent-room")},
            "security": [{"token": []}],
            "paths": paths,
            "components": {"schemas": shared["$defs"], "securitySchemes": {"token": token}},
        }
    )
