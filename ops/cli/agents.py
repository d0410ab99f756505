"""`call` and `waker`: the commands that run as an agent."""

import os
from contextlib import nullcontext
from typing import Annotated

from typer import Argument, BadParameter, Exit, Option

from bus.refusals import Refusal, listing
from bus.wire import Json, loads
from ops.cli import completion
from ops.cli.api import send
from ops.cli.guard import require_own
from ops.cli.options import AsJson, text_or_stdin
from ops.cli.output import print_json
from ops.common.config import server_url
from ops.common.credentials import agent_token, saved_identities, token_file
from ops.common.home import Home
from ops.common.lineage import acting_as
from ops.common.patience import saying_if_slow
from ops.common.problem import Problem

AsAgent = Annotated[
    str | None,
    Option(
        "--identity",
        metavar="NAME",
        help="Else AGENT_ROOM_IDENTITY, else the only saved token.",
        autocompletion=completion.saved_agents,
    ),
]


def call(
    tool: Annotated[str, Argument(metavar="TOOL", help="Such as room_status.")],
    arguments: Annotated[str, Argument(metavar="JSON", help="One object. `-` reads it from stdin.")] = "{}",
    identity: AsAgent = None,
    _json: AsJson = False,
) -> None:
    """Run any tool as an agent, and print its result as JSON."""
    home, given = Home.find(), _parsed(text_or_stdin(arguments))
    require_own(home, name := token_file(home, identity or usual_identity(home)).name, tool)
    token = agent_token(home, name)
    try:
        with nullcontext() if given.get("wait_s") else saying_if_slow(server_url(home)):
            result = call_tool(server_url(home), token, tool, given)
        print_json(result)
    except Refusal as refusal:
        print_json(refusal.to_json())
        raise Exit(1) from None
    if result.get("quarantined") is True:  # the result's notice says that the write is held
        raise Exit(1)


def waker(
    identity: Annotated[str, Option(metavar="NAME", autocompletion=completion.saved_agents)],
    bus: Annotated[str | None, Option(metavar="URL")] = None,
) -> None:
    """Wait for a pointer, print the wake line, and exit 2."""
    # Here for help and completion: `ops.main` usually starts the waker without loading the CLI.
    from ops.client.wake.waker import main

    raise Exit(main(["--identity", identity, *(["--bus", bus] if bus else [])]))


def call_tool(url: str, token: str, tool: str, arguments: Json) -> Json:
    import anyio

    from ops.client.link.agent import call_once

    return send(lambda sent: anyio.run(call_once, url, token, tool, sent), arguments)


def usual_identity(home: Home) -> str:
    if name := acting_as(home) or os.environ.get("AGENT_ROOM_IDENTITY", "").strip():
        return name
    match saved_identities(home):
        case [only]:
            return only
        case []:
            raise Problem(f"{home.tokens} holds no agent's token. Make one: agent-room identity create NAME")
        case several:
            raise Problem(f"Say which agent, with --identity or AGENT_ROOM_IDENTITY: {listing(several)}.")


def _parsed(text: str) -> Json:
    try:
        if isinstance(arguments := loads(text), dict):
            return arguments
    except ValueError:
        pass
    raise BadParameter("""The arguments must be one JSON object, such as '{"kind": "note", "body": "Hello"}'.""")
