"""Calling the room's tools as an agent does: through the MCP SDK's client."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Self

import httpx2
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp_types import INVALID_PARAMS

from bus.access import challenge
from bus.contract.catalog import TOOLS
from bus.refusals import Code, Refusal
from bus.wire import Json, loads
from ops.client.link.http import NOT_CONNECTED, client_options, silence_as_refusal
from ops.client.link.trust import not_connected
from ops.common.problem import Denied, Problem


class Agent:
    def __init__(self, client: Client) -> None:
        self._client = client

    @classmethod
    @asynccontextmanager
    async def connect(cls, url: str, token: str, *, only_reads: bool = False) -> AsyncIterator[Self]:
        try:
            async with (
                httpx2.AsyncClient(**client_options(url, token), event_hooks={"response": [_raise_refusal]}) as http,
                Client(streamable_http_client(f"{url}/mcp", http_client=http)) as client,
            ):
                yield cls(client)
        except (ExceptionGroup, MCPError, httpx2.RequestError, *NOT_CONNECTED) as error:
            raise _explained(error, url, only_reads) from None

    async def call(self, tool: str, arguments: Json) -> Json:
        """The tool's result, or its `Refusal`."""
        result = await self._client.call_tool(tool, arguments)
        if result.is_error:
            raise Refusal.from_json(loads("".join(part.text for part in result.content if part.type == "text")))
        return dict(result.structured_content)


async def call_once(url: str, token: str, tool: str, arguments: Json) -> Json:
    async with Agent.connect(url, token, only_reads=tool in TOOLS and TOOLS[tool].reads) as agent:
        return await agent.call(tool, arguments)


async def _raise_refusal(response: httpx2.Response) -> None:
    """The door refuses before the SDK sees a request, and the SDK's client would drop its reason."""
    if not response.is_error or response.url.path.endswith(challenge.PATH):
        return
    try:
        refusal = Refusal.from_json(loads(await response.aread()))
    except (ValueError, KeyError, TypeError):
        return
    raise Denied(str(response.url).removesuffix("/mcp")) if response.status_code == 401 else refusal


def _explained(error: Exception, url: str, only_reads: bool) -> Exception:
    while isinstance(error, ExceptionGroup):  # the SDK's task groups wrap whatever passes through them
        error = error.exceptions[0]
    if isinstance(error, NOT_CONNECTED):
        return not_connected(url, error)
    if isinstance(error, httpx2.RequestError):
        return silence_as_refusal(url, error, read=only_reads)
    if isinstance(error, MCPError) and error.code == INVALID_PARAMS:  # the room's answer to an unknown tool
        return Refusal(Code.NOT_FOUND, error.message)
    if isinstance(error, MCPError):
        return Problem(f"{url}/mcp sent an answer that is not MCP. Check the address and the server's log.")
    return error
