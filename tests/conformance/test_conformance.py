"""The official MCP conformance suite, against `agent-room up`, for each version of the protocol that clients use."""

import json
import re
import tomllib
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import anyio
import pytest
from anyio.abc import SocketAttribute

INSTALLED = Path(__file__).parents[2] / ".conformance"
SUITE = INSTALLED / "node/bin/node", INSTALLED / "node_modules/@modelcontextprotocol/conformance/dist/index.js"
NOT_APPLICABLE = tomllib.loads(Path(__file__).with_name("not_applicable.toml").read_text())["group"]
VERSIONS = ("2025-06-18", "2025-11-25", "2026-07-28")
REQUEST_LINE = re.compile(rb"\A[A-Z]+ \S+ HTTP/1\.1\r\n")
RESULTS = re.compile(r"server-(.+)-\d{4}-\d\d-\d\dT.+")


@pytest.fixture(scope="module")
def token(running):
    running.run("circle", "create", "shop", "--agents", "wren")
    return running.token("wren")


@asynccontextmanager
async def adding_token(url, token):
    """The suite cannot send a token. This relay adds that one header, and changes no other byte."""
    header = f"Authorization: Bearer {token}\r\n".encode()

    async def copy(source, sink, change, scope):
        with suppress(anyio.BrokenResourceError):
            async for chunk in source:
                await sink.send(change(chunk))
        scope.cancel()

    async def relay(client):
        room = await anyio.connect_tcp("127.0.0.1", urlsplit(url).port)
        async with client, room, anyio.create_task_group() as ways:
            ways.start_soon(
                copy, client, room, lambda sent: REQUEST_LINE.sub(rb"\g<0>" + header, sent), ways.cancel_scope
            )
            ways.start_soon(copy, room, client, bytes, ways.cancel_scope)

    async with await anyio.create_tcp_listener(local_host="127.0.0.1") as listener, anyio.create_task_group() as tasks:
        tasks.start_soon(listener.serve, relay)
        yield f"http://127.0.0.1:{listener.extra(SocketAttribute.local_port)}/mcp"
        tasks.cancel_scope.cancel()


def checks_in(folder):
    for file in folder.glob("*/checks.json"):
        for check in json.loads(file.read_text()):
            yield RESULTS.fullmatch(file.parent.name)[1], check


@pytest.mark.parametrize("version", VERSIONS)
async def test_exactly_the_checks_that_do_not_apply_fail(running, token, tmp_path, version):
    async with adding_token(running.url, token) as url:
        options = "--url", url, "--suite", "all", "--spec-version", version, "--output-dir", tmp_path
        done = await anyio.run_process([*SUITE, "server", *options], check=False)
    checks = list(checks_in(tmp_path))
    passed = [check for _, check in checks if check["status"] == "SUCCESS"]
    assert passed, done.stdout + done.stderr

    listed = {name for group in NOT_APPLICABLE if version in group.get("versions", VERSIONS) for name in group["names"]}
    ran = {scenario for scenario, _ in checks}
    failed = {
        scenario if scenario in listed and check["id"] != "wire-schema-valid" else f"{scenario}:{check['id']}": check
        for scenario, check in checks
        if check["status"] in ("FAILURE", "WARNING")
    }
    assert {name: check.get("errorMessage") for name, check in failed.items() if name not in listed} == {}
    assert {name for name in listed if name.partition(":")[0] in ran} - failed.keys() == set(), "These pass now."
    print(f"\n{version}: {len(ran)} scenarios, {len(passed)} checks passed, {len(failed)} do not apply")
