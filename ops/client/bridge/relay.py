"""Passing one MCP message to the room's `/mcp`, and putting whatever goes wrong into the protocol's own terms."""

import base64
import re

import httpx2

from bus import limits
from bus.contract.results import AnyResult
from bus.refusals import Code, Refusal
from bus.wire import Json, dumps, loads
from ops.client.bridge.joining import joined_by_daemon
from ops.client.link.http import NOT_CONNECTED, client_options, silence_as_refusal
from ops.client.link.trust import not_connected
from ops.common.config import server_url
from ops.common.credentials import agent_token, token_file
from ops.common.home import Home
from ops.common.problem import Denied, Problem

SERVER_ERROR = -32000
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"  # in every request since 2026-07-28, which has no handshake
NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}
PLAIN_HEADER = re.compile(r"(?!=\?)[!-~]+")


class Relay:
    """Address and token are read for each message, so a new token or port needs no restart of the client."""

    def __init__(self, home: Home, identity: str) -> None:
        self._home = home
        self._token_file = token_file(home, identity)
        self.negotiated: str | None = None

    async def ask(self, request: Json) -> Json:
        """The room's response, or a `Refusal`."""
        if (joined := await joined_by_daemon(self._home, self._token_file.name, request)) is not None:
            return _tool_result(request, joined, structuredContent=joined, isError=False)
        if request["method"] == "initialize":
            self.negotiated = None
        response = self._read(await self._post(request))
        if request["method"] == "initialize":
            self.negotiated = response.get("result", {}).get("protocolVersion")
        return response | {"id": request["id"]}  # the room's errors about an envelope have none

    async def _post(self, request: Json) -> httpx2.Response:
        if len(body := dumps(request)) > limits.REQUEST_BYTES:
            raise Refusal(Code.INVALID, f"A request may have at most {limits.REQUEST_BYTES // 1024} KB. Send less.")
        try:
            url, token = server_url(self._home), agent_token(self._home, self._token_file.name)
        except Problem as problem:
            raise Refusal(Code.UNAVAILABLE, str(problem)) from None
        except OSError as error:
            raise Refusal(Code.UNAVAILABLE, f"Cannot read {error.filename}: {error.strerror}. Check it.") from None
        try:
            async with httpx2.AsyncClient(**client_options(url, token)) as http:
                return await http.post("/mcp", content=body, headers=self._headers(request))
        except NOT_CONNECTED as error:
            message = f"{not_connected(url, error)} Nothing was done, and news may be waiting."
            raise Refusal(Code.UNAVAILABLE, message) from None
        except Problem as problem:
            raise Refusal(Code.FORBIDDEN if isinstance(problem, Denied) else Code.UNAVAILABLE, str(problem)) from None
        except httpx2.RequestError as error:
            raise silence_as_refusal(url, error, read=_only_reads(request)) from None

    def _headers(self, request: Json) -> dict[str, str]:
        routing = {"MCP-Protocol-Version": self.negotiated}
        if version := _own_version(request):
            name = request["params"].get(NAMED_BY.get(request["method"]))
            routing = {"MCP-Protocol-Version": version, "Mcp-Method": request["method"], "Mcp-Name": name}
        encoded = {header: _encoded(value) for header, value in routing.items() if isinstance(value, str)}
        return {"Accept": "application/json, text/event-stream", "Content-Type": "application/json", **encoded}

    def _read(self, response: httpx2.Response) -> Json:
        if response.status_code == 401:
            fix = f"agent-room machine invite LABEL --identity {self._token_file.name}"
            raise Refusal(Code.FORBIDDEN, f"The room refuses {self._token_file}. An admin issues a new token: {fix}")
        try:
            match answer := loads(response.content):
                case {"jsonrpc": "2.0", "result": dict()} | {"jsonrpc": "2.0", "error": dict()}:
                    return dict(answer)
            refusal = Refusal.from_json(answer)
        except (ValueError, KeyError, TypeError):
            message = (
                f"{response.url} answered HTTP {response.status_code}. Is the room running? See `agent-room doctor`."
            )
            refusal = Refusal(Code.UNCONFIRMED, message)
        raise refusal


def refused(request: Json, refusal: Refusal) -> Json:
    """A tool's refusal goes into its result, where the model reads it. Clients keep protocol errors to themselves."""
    if request["method"] != "tools/call":
        return error(request["id"], SERVER_ERROR, refusal.message)
    return _tool_result(request, refusal.to_json(), isError=True)


def _tool_result(request: Json, said: AnyResult, **fields: object) -> Json:
    result = {"content": [{"type": "text", "text": dumps(said).decode()}], **fields}
    complete = {"resultType": "complete"} if _own_version(request) else {}
    return {"jsonrpc": "2.0", "id": request["id"], "result": result | complete}


def error(id_: str | int | None, code: int, message: str) -> Json:
    return {"jsonrpc": "2.0", "id": id_, "error": {"code": code, "message": message}}


def _only_reads(request: Json) -> bool:
    from bus.contract.catalog import TOOLS  # only after a failure, so that the bridge stays small

    match request:
        case {"method": "tools/call", "params": {"name": str(name)}} if name in TOOLS:
            return TOOLS[name].reads
    return True


def _own_version(request: Json) -> str | None:
    match request:
        case {"params": {"_meta": dict(meta)}} if isinstance(version := meta.get(VERSION_KEY), str):
            return version
    return None


def _encoded(value: str) -> str:
    return value if PLAIN_HEADER.fullmatch(value) else f"=?base64?{base64.b64encode(value.encode()).decode()}?="
