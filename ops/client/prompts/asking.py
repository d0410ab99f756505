"""Keeping a prompt in its human's queue. It is there exactly while one websocket is open, so nothing polls."""

import asyncio
from collections.abc import Callable
from itertools import count
from pathlib import Path
from uuid import uuid4

from bus.access.tokens import fingerprint
from bus.prompts import PromptKind, Ruling, Shown, Verdict, prompt_hash
from bus.refusals import Code, Refusal
from bus.wire import Json, dumps, loads
from ops.client.checkout import origin_at
from ops.client.link.sockets import websocket
from ops.client.prompts.acceptance import deciding_human
from ops.common.config import server_url
from ops.common.credentials import agent_token, sensor_token
from ops.common.home import Home
from ops.common.patience import backoff_s
from ops.common.problem import Problem, Unreachable

PASSING = (Code.UNAVAILABLE, Code.UNCONFIRMED, Code.RATE_LIMITED, Code.INTERNAL)


async def ask(home: Home, identity: str, client: str, folder: Path | None, shown: Shown | None) -> Ruling | None:
    """Wait for the human's decision. Cancelling withdraws the prompt. None means that the room will not decide it."""
    return await _ask(home, lambda: _request(home, agent_token(home, identity), client, folder, shown))


async def ask_about_delivery(home: Home, token: str, delivery: int, folder: Path, shown: Shown) -> Ruling | None:
    """The same for the checker that has this token."""
    return await _ask(home, lambda: _request(home, token, "checker", folder, shown) | {"delivery": delivery})


def denial(ruling: Ruling) -> str:
    """What the model is told."""
    return "Your human denied this in Agent Room." + (f" Reason: {ruling['reason']}" if ruling["reason"] else "")


async def _ask(home: Home, prepare: Callable[[], Json]) -> Ruling | None:
    try:
        request = await asyncio.to_thread(prepare)
        ruling = await _ruling(home, request)
    except (Problem, Refusal):
        return None
    still_accepted = ruling["by"] == deciding_human(home)  # a prompt can wait for days
    return ruling if still_accepted and _decides(ruling, request) else None


def _request(home: Home, token: str, client: str, folder: Path | None, shown: Shown | None) -> Json:
    human, origin = deciding_human(home), origin_at(folder) if folder else None
    return {
        "prompt": str(uuid4()),
        "agent": fingerprint(token),
        "human": human,
        "client": client,
        "repo": origin.repo if origin else None,
        "shown": shown if human else None,
    }


async def _ruling(home: Home, request: Json) -> Ruling:
    """Waits out a room that is away. The room keeps a decision that was made meanwhile."""
    failures = count()
    while True:
        try:
            async with websocket(server_url(home), "/prompt", sensor_token(home)) as socket:
                await socket.send(dumps(request).decode())
                while (ruling := _read(await socket.recv())) is None:
                    failures = count()
                return ruling
        except Refusal as refusal:
            if refusal.code not in PASSING:
                raise
        except Unreachable:
            pass
        await asyncio.sleep(backoff_s(next(failures), 0.25, 4))


def _read(message: str | bytes) -> Ruling | None:
    answer = loads(message)
    if "refusal" in answer:
        raise Refusal.from_json(answer["refusal"])
    ruling: Ruling | None = answer["ruling"]
    return ruling


def _decides(ruling: Ruling, request: Json) -> bool:
    """The room checks all this too. The machine relies on its own check, since it is the one that runs the command."""
    if not (shown := request["shown"]):
        return False
    expected = request["prompt"], prompt_hash(request["prompt"], shown), request["human"]
    if (ruling["prompt"], ruling["prompt_hash"], ruling["by"]) != expected:
        return False
    is_question = shown["kind"] == PromptKind.QUESTION
    match ruling["verdict"]:
        case Verdict.ALLOW:
            return shown["whole"] and not is_question
        case Verdict.ANSWER:
            return shown["whole"] and is_question and len(ruling["answers"]) == len(shown["questions"])
    return ruling["verdict"] == Verdict.DENY
