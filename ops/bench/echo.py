"""The yardstick: a bare MCP SDK tool that returns its arguments, on the same HTTP server as the room's."""

from typing import Any

import anyio
import mcp_types as mcp
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from starlette.routing import Route

from bus.wire import dumps
from ops.server.web import listen, serve_http, url_of


async def _echo(_: ServerRequestContext[Any], call: mcp.CallToolRequestParams) -> mcp.CallToolResult:
    text = mcp.TextContent(type="text", text=dumps(call.arguments).decode())
    return mcp.CallToolResult(content=[text], structured_content=call.arguments)


async def _serve() -> None:
    server: Server[Any] = Server("echo", on_call_tool=_echo, get_tool_input_schema=lambda _: {"type": "object"})
    sdk = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
    with listen("127.0.0.1", 0) as listener:
        async with sdk.run(), serve_http([listener], [Route("/mcp", StreamableHTTPASGIApp(sdk))]):
            print(url_of(listener), flush=True)
            await anyio.sleep_forever()


if __name__ == "__main__":
    anyio.run(_serve, backend_options={"use_uvloop": True})
