"""The route at which a door answers a token holder's challenge. `bus/access/challenge.py` says how that works."""

import re

from starlette.requests import Request
from starlette.routing import BaseRoute, Route

from bus import limits
from bus.access import challenge
from bus.contract.directory import FindFingerprint
from bus.contract.guardrails import NoteRefusal
from bus.door.gate import BadToken
from bus.door.http import json_endpoint, read_json
from bus.door.throttle import Throttle
from bus.refusals import Code, Refusal
from bus.transport import client
from bus.transport.connection import Connection
from bus.wire import Json

HINT = re.compile(rf"[0-9a-f]{{{challenge.HINT_CHARS}}}")
NONCE = re.compile(r"[0-9a-f]{32}")


class Identify:
    def __init__(self, bus: Connection, certificate: str | None = None) -> None:
        self._bus = bus
        self._certificate = certificate  # the room's own, if it made one
        self._throttle = Throttle()
        self._fingerprints: dict[str, str | None] = {}  # by hint; no token changes its room, so none goes stale

    def route(self) -> BaseRoute:
        return Route(challenge.PATH, json_endpoint(self._answer), methods=["POST"])

    async def _answer(self, request: Request) -> Json:
        match await read_json(request):
            case {"hint": str(hint), "nonce": str(nonce)} if HINT.fullmatch(hint) and NONCE.fullmatch(nonce):
                if hint not in self._fingerprints:
                    await self._look_up(hint, request.client.host if request.client else "")
                if not (fingerprint := self._fingerprints.get(hint)):
                    raise BadToken
                code = challenge.code_for(fingerprint, nonce, self._certificate)
                return {"code": code, "certificate": self._certificate}
        raise Refusal(Code.INVALID, f"Send `hint`, of {challenge.HINT_CHARS} hex digits, and `nonce`, of 32.")

    async def _look_up(self, hint: str, address: str) -> None:
        async with self._throttle.attempt(address):
            fingerprint = (await client.ask(self._bus, FindFingerprint(hint=hint)))["fingerprint"]
            if len(self._fingerprints) >= limits.CACHED_TOKENS:
                del self._fingerprints[next(iter(self._fingerprints))]
            self._fingerprints[hint] = fingerprint
            if not fingerprint:
                await client.tell(self._bus, NoteRefusal(action="sign_in", code=Code.FORBIDDEN), None)
                raise BadToken
