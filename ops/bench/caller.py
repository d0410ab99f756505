"""The load generator's MCP client: one connection and little else, so that the server is what is measured."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Self
from urllib.parse import urlsplit

from bus.refusals import Refusal
from bus.wire import Json, dumps, loads
from ops.client.link.trust import tls_context

PROTOCOL = "2026-07-28"
META = {"io.modelcontextprotocol/protocolVersion": PROTOCOL, "io.modelcontextprotocol/clientCapabilities": {}}


class LoadClient:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, headers: str) -> None:
        self._reader = reader
        self._writer = writer
        self._headers = headers

    @classmethod
    @asynccontextmanager
    async def connect(cls, url: str, token: str) -> AsyncIterator[Self]:
        address = urlsplit(url)
        tls = tls_context(url)
        reader, writer = await asyncio.open_connection(address.hostname, address.port or (443 if tls else 80), ssl=tls)
        headers = (
            f"POST {address.path}/mcp HTTP/1.1\r\nHost: {address.netloc}\r\nAuthorization: Bearer {token}\r\n"
            "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
            f"MCP-Protocol-Version: {PROTOCOL}\r\nMcp-Method: tools/call\r\n"
        )
        try:
            yield cls(reader, writer, headers)
        finally:
            writer.close()

    async def call(self, tool: str, **arguments: object) -> Json:
        params = {"name": tool, "arguments": arguments, "_meta": META}
        body = dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        self._writer.write(f"{self._headers}Mcp-Name: {tool}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)
        head = (await self._reader.readuntil(b"\r\n\r\n")).lower()
        answer = loads(await self._reader.readexactly(int(head.partition(b"content-length:")[2].split()[0])))
        if "result" not in answer:
            raise Refusal.from_json(answer)
        if answer["result"].get("isError"):
            raise Refusal.from_json(loads(answer["result"]["content"][0]["text"]))
        result: Json = answer["result"]["structuredContent"]
        return result
