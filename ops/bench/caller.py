"""The load generator's MCP clients. Each has one connection and little else, so that the server is what is measured."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http.client import HTTPConnection
from typing import Self
from urllib.parse import urlsplit

import httpx2

from bus.refusals import Refusal
from bus.wire import Json, dumps, loads
from ops.client.link.http import client_options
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
        headers = "".join(f"{name}: {value}\r\n" for name, value in _headers(token).items())
        try:
            yield cls(reader, writer, f"POST {address.path}/mcp HTTP/1.1\r\nHost: {address.netloc}\r\n{headers}")
        finally:
            writer.close()

    async def call(self, tool: str, **arguments: object) -> Json:
        body = _request(tool, arguments)
        self._writer.write(f"{self._headers}Mcp-Name: {tool}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)
        head = (await self._reader.readuntil(b"\r\n\r\n")).lower()
        return _result(await self._reader.readexactly(int(head.partition(b"content-length:")[2].split()[0])))


class ScriptClient:
    """The client that a user's script would be: the standard library's, which blocks and so needs a thread."""

    def __init__(self, url: str, token: str) -> None:
        self._connection = HTTPConnection(urlsplit(url).netloc)
        self._headers = _headers(token)

    def call(self, tool: str, **arguments: object) -> Json:
        self._connection.request("POST", "/mcp", _request(tool, arguments), self._headers | {"Mcp-Name": tool})
        return _result(self._connection.getresponse().read())

    def close(self) -> None:
        self._connection.close()


def api_client(url: str, token: str) -> httpx2.AsyncClient:
    """It sends the token as a browser does, without the challenge that the command line makes before each request."""
    return httpx2.AsyncClient(**client_options(url, None), headers={"Authorization": f"Bearer {token}"})


def _headers(token: str) -> dict[str, str]:
    return {
        "Authorization": f"Bearer {token}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": PROTOCOL,
        "Mcp-Method": "tools/call",
    }


def _request(tool: str, arguments: Json) -> bytes:
    params = {"name": tool, "arguments": arguments, "_meta": META}
    return dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})


def _result(body: bytes) -> Json:
    if "result" not in (answer := loads(body)):
        raise Refusal.from_json(answer)
    if answer["result"].get("isError"):
        raise Refusal.from_json(loads(answer["result"]["content"][0]["text"]))
    result: Json = answer["result"]["structuredContent"]
    return result
