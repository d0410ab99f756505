"""From a path to its view and template, and the frame around every page."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from urllib.parse import quote

from anyio import CapacityLimiter, to_process
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import BaseRoute, Route

from bus import limits
from bus.contract.browsers import GetFrame
from bus.contract.guardrails import ListSwitches
from bus.door.gate import BadToken, Door
from bus.door.http import STATUS
from bus.refusals import Refusal, internal
from bus.system.logs import log_bug
from bus.wire import Json
from dashboard.pace import Pace, in_turn
from dashboard.rendering import render
from dashboard.sessions import Sessions
from dashboard.views import admin, artifacts, digest, fleet, log, passkeys, people, queue, tasks
from dashboard.visit import Visit

View = Callable[[Visit], Awaitable[Json]]

PAGES: dict[str, tuple[str, View]] = {
    "/": ("waiting", queue.waiting),
    "/digest": ("digest", digest.digest),
    "/search": ("search", log.search),
    "/switches": ("switches", admin.switches),
    "/audit": ("audit", admin.audit),
    "/people": ("people", people.people),
    "/account": ("account", admin.account),
    "/my-circles": ("circles", admin.circles),
    "/passkey": ("passkey", passkeys.enrol),
    "/touch/{touch}": ("touch", passkeys.touch),
    "/c/{circle}": ("map", fleet.fleet_map),
    "/c/{circle}/approvals": ("approvals", queue.approvals),
    "/c/{circle}/tasks": ("tasks", tasks.board),
    "/c/{circle}/tasks/{task}": ("task", tasks.task),
    "/c/{circle}/artifacts": ("artifacts", artifacts.artifacts),
    "/c/{circle}/artifacts/{name:path}": ("artifact", artifacts.artifact),
    "/c/{circle}/log": ("log", log.log),
    "/c/{circle}/governance": ("governance", admin.governance),
    "/c/{circle}/members": ("members", admin.members),
    "/c/{circle}/settings": ("settings", admin.settings),
}
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; manifest-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


REFRESH = "x-refresh"  # the header of a fetch that no human is waiting for


class Pages:
    def __init__(self, door: Door, sessions: Sessions, queue_pace: Pace) -> None:
        self._door = door
        self._sessions = sessions
        self._queue_pace = queue_pace
        self._pace = Pace()
        self._places = asyncio.Semaphore(limits.CONCURRENT_PAGES)
        self._drawing = CapacityLimiter(1)

    def routes(self) -> list[BaseRoute]:
        pages = [Route(path, partial(self._show, *page)) for path, page in PAGES.items()]
        return [*pages, Route("/signin", _sign_in)]

    async def _show(self, template: str, view: View, request: Request) -> Response:
        try:
            visit = Visit(self._door, await self._sessions.admit(request), request)
            if template == "artifact" and "download" in request.query_params:
                return _download(*await artifacts.file(visit))
            if template == "audit" and "since" in request.query_params:
                return _download(*await admin.decisions(visit))
            async with self._turn(request, template):
                visit.frame.update(await _frame(visit))
                content = await _or_refusal(view(visit))
                if isinstance(content, Refusal):
                    return await self._drawn(
                        "refused", visit.frame | {"refusal": content.to_json()}, STATUS[content.code]
                    )
                if "count" not in content and REFRESH not in request.headers:  # an open page gets it by websocket
                    content["count"] = await queue.length(visit)
                return await self._drawn(template, visit.frame | content)
        except BadToken:
            return _signed_out(None, 401)
        except Refusal as refusal:
            return _signed_out(refusal, STATUS[refusal.code])
        except Exception as bug:  # noqa: BLE001 - this is the page's supervisor
            log_bug(logging.getLogger(__name__), "showing a page", bug)
            return _signed_out(internal(), 500)

    async def _drawn(self, template: str, context: Json, status: int = 200) -> Response:
        """In another process: agents' calls and stops share this one's event loop, and even a thread would delay it."""
        html = await to_process.run_sync(render, template, context, limiter=self._drawing)
        return HTMLResponse(html, status, HEADERS)

    def _turn(self, request: Request, template: str) -> AbstractAsyncContextManager[None]:
        if REFRESH not in request.headers:
            return in_turn(self._places)
        return (self._queue_pace if template in ("waiting", "approvals") else self._pace).turn()


async def _sign_in(_: Request) -> Response:
    return _signed_out(None, 200)


async def _frame(visit: Visit) -> Json:
    try:
        wanted = GetFrame.parse({"circle": visit.circle})
    except Refusal:  # no circle can have that name, which the view will say
        wanted = GetFrame()
    return {**await visit.door.call(visit.caller, wanted), "stops": (await visit.ask(ListSwitches))["switches"]}


async def _or_refusal(answer: Awaitable[Json]) -> Json | Refusal:
    try:
        return await answer
    except Refusal as refusal:
        return refusal


def _signed_out(refusal: Refusal | None, status: int) -> Response:
    return HTMLResponse(render("signin", {"problem": refusal and refusal.message}), status, HEADERS)


def _download(name: str, content: str) -> Response:
    """As bytes, so that no browser runs what an agent wrote."""
    saved = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name.rpartition('/')[2])}"}
    return Response(content, headers=HEADERS | saved, media_type="application/octet-stream")
