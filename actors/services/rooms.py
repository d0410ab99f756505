"""The rooms service: which rooms a checkout has, who may join them, and when a ticket's is over."""

import hashlib
import logging
import re
import secrets
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import cast

from actors.rules import rooms as rules
from actors.rules.batch import Batch
from actors.rules.model.state import Circle
from actors.rules.model.turn import Turn
from actors.runtime.announce import announce_entries
from actors.runtime.clock import Clock
from actors.runtime.service import signed_in
from actors.store import circles as store
from actors.store.database import Database, Sql
from actors.store.guardrails import require_valid_token
from actors.store.statements import (
    ADD_CIRCLE,
    ADD_ROOM,
    CLOSED_BY_PULL,
    COUNT_ROOMS,
    FIND_ROOM,
    IDENTITY,
    LOCK_TENANT,
    OPEN_TICKET,
    ROOM_ACCESS,
    ROOMS_JOINED,
)
from bus import limits
from bus.access.identity import Principal
from bus.contract.base import AnyRequest
from bus.contract.references import References
from bus.contract.results import Nothing
from bus.contract.rooms import (
    Access,
    Admit,
    CheckTicket,
    CloseRoom,
    Enter,
    FoundRoom,
    HowToJoin,
    Join,
    JoinRules,
    Leave,
    RoomsNow,
    no_such_room,
)
from bus.refusals import Code, Refusal
from bus.repos.github import DEFAULT_URL, GitHub, web_host
from bus.repos.origins import ticket_of
from bus.transport import client
from bus.transport.connection import Connection
from bus.wire import Json, stamp

log = logging.getLogger(__name__)

OFF = "This tenant has no found rooms. An admin allows them: agent-room tenant set found_rooms=github"
NAME_CHARS = 32
BARRED = timedelta(minutes=5)  # until GitHub is asked again about a repo that it kept from the server's token


@dataclass(frozen=True, slots=True)
class RoomSettings:
    github_url: str = DEFAULT_URL
    github_token: str | None = field(default=None, repr=False)
    projects: dict[str, list[str]] = field(default_factory=dict)  # their repos, as host/owner/name


@dataclass(frozen=True, slots=True)
class Wanted:
    kind: str
    key: str
    title: str
    ticket: str | None = None


class Rooms:
    def __init__(self, db: Database, bus: Connection, clock: Clock, settings: RoomSettings, github: GitHub) -> None:
        self._db = db
        self._bus = bus
        self._clock = clock
        self._settings = settings
        self._github = github
        self._github_host = web_host(settings.github_url)
        self._away = False
        self._barred: dict[str, datetime] = {}  # until when, by repo

    async def answer(self, request: AnyRequest, principal: Principal | None) -> RoomsNow | JoinRules | Nothing:
        if isinstance(request, CheckTicket):
            await self._close_if_merged(request.circle)
            return {}
        me = signed_in(principal)
        brakes = await require_valid_token(self._db, me, self._clock())
        brakes.require_running(me)
        [tenant] = await self._db.rows(ROOM_ACCESS, me.tenant, self._clock())
        match request, tenant["access"]:
            case HowToJoin(), access:
                return JoinRules(access=access, github_host=self._github_host, github_url=self._settings.github_url)
            case Join(leave=True) as join, _:
                return await self._leave(me, join)
            case Join() as join, Access.TENANT:
                return await self._join(me, join, join.repo, join.repo, tenant["admins"])
            case Admit() as admit, Access.GITHUB:
                key = f"{self._github_host}:{admit.github_id}"
                return await self._join(me, admit.join, key, admit.current, tenant["admins"])
            case Join() as join, Access.GITHUB:
                return await self._already_joined(me, join)
        raise Refusal(Code.NOT_FOUND, OFF)

    async def _join(self, me: Principal, join: Join, key: str, repo: str, admins: list[str]) -> RoomsNow:
        name, spellings = repo.rpartition("/")[2], [join.repo, repo]
        wanted = [Wanted("repo", key, f"repo-{name}")]
        if ticket := ticket_of(join.branch or ""):
            wanted.append(Wanted("ticket", f"{key} {ticket}", f"{name[:12]}-{ticket}", ticket))
        for project, repos in self._settings.projects.items():
            if repo in repos:
                wanted.append(Wanted("project", f"project {project}", f"project-{project}"))
        [identity] = await self._db.rows(IDENTITY, me.id)
        command, entered = Enter(admins=admins, human=identity["human"] or identity["name"]), []
        for each in sorted(wanted, key=lambda each: each.kind == "ticket"):  # joined last, it is the present one
            place = (me.tenant, each.key, repo, spellings, self._clock())
            room = await self._db.row(FIND_ROOM, *place) or await self._found(place, each, admins)
            try:
                await client.send(self._bus, room["id"], command, me)
                entered.append(FoundRoom(id=room["id"], name=room["name"], kind=room["kind"], closed=room["closed"]))
            except Refusal as refusal:
                if refusal.code is not Code.STOPPED:  # one stopped room must not keep an agent out of the others
                    raise
        entered.sort(key=lambda room: room["kind"] == "project")
        return {"rooms": entered, "expires_at": stamp(self._clock() + timedelta(seconds=limits.MEMBERSHIP_S))}

    async def _found(self, place: tuple[object, ...], wanted: Wanted, admins: list[str]) -> Json:
        tenant, now = str(place[0]), self._clock()
        async with self._db.transaction() as db:
            await db.value(LOCK_TENANT, tenant)
            if room := await db.row(FIND_ROOM, *place):
                return room
            if await db.value(COUNT_ROOMS, tenant, now) >= limits.FOUND_ROOMS:
                raise Refusal(Code.BLOCKED, f"This tenant has {limits.FOUND_ROOMS} found rooms in use. Tell an admin.")
            circle = await _add_circle(db, tenant, wanted)
            await db.value(ADD_ROOM, *place, circle.id, wanted.kind, wanted.ticket)
            lookup, _ = await store.look_up(db, circle.id, References(identities=set(admins)), now)
            batch = Batch(circle, now, secrets.token_bytes)
            rules.found(turn := Turn(circle, None, now, lookup, batch.random), list(lookup.identities.values()))
            batch.adopt(turn)
            await store.commit(db, batch)
        await announce_entries(self._bus, batch)
        return {"id": circle.id, "name": circle.name, "kind": wanted.kind, "closed": False}

    async def _already_joined(self, me: Principal, join: Join) -> RoomsNow:
        """With `found_rooms=github`, a join without a GitHub token only lists the rooms that were joined."""
        tickets = (None, ticket_of(join.branch or ""))
        rooms = [room for room in await self._db.rows(ROOMS_JOINED, me.id, join.repo) if room.pop("ticket") in tickets]
        if not rooms:
            raise no_such_room()
        return {"rooms": cast(list[FoundRoom], rooms)}

    async def _leave(self, me: Principal, join: Join) -> RoomsNow:
        rooms = await self._db.rows(ROOMS_JOINED, me.id, join.repo)
        if join.branch:
            rooms = [room for room in rooms if room["ticket"] and room["ticket"] == ticket_of(join.branch)]
        left = [room["name"] for room in rooms if (await client.send(self._bus, room["id"], Leave(), me))["left"]]
        stayed = [room["name"] for room in rooms if room["name"] not in left]
        notice = "You stay where a human gave you a role, and while you have an open pointer, ask or task there."
        return {"left": left, "stayed": stayed, "notice": notice} if stayed else {"left": left}

    async def _close_if_merged(self, circle: str) -> None:
        """While GitHub cannot be asked, the room stays open."""
        if not (token := self._settings.github_token) or not (room := await self._db.row(OPEN_TICKET, circle)):
            return
        host, _, path = room["repo"].partition("/")
        if host != self._github_host or (path in self._barred and self._clock() < self._barred[path]):
            return
        try:
            pull = await self._github.merged_pull(self._settings.github_url, path, room["ticket"], token)
        except Refusal as refusal:
            self._note_trouble(path, refusal)
            return
        self._away = False
        self._barred.pop(path, None)
        if pull and not await self._db.value(CLOSED_BY_PULL, circle, pull):  # if it was, a human has opened it again
            with suppress(Refusal):  # the next post asks again
                await client.send(self._bus, circle, CloseRoom(pull=pull), None)

    def _note_trouble(self, path: str, refusal: Refusal) -> None:
        """An outage is logged once, and so is each repo that the token cannot read."""
        if refusal.code is Code.FORBIDDEN:
            is_new = self._barred.pop(path, None) is None
            self._barred[path] = self._clock() + BARRED
            if len(self._barred) > limits.FOUND_ROOMS:
                del self._barred[next(iter(self._barred))]
        else:
            is_new, self._away = not self._away, True
        if is_new:
            log.warning("The server's github_token shows no merges in %s, so its rooms stay open. %s", path, refusal)


async def _add_circle(db: Sql, tenant: str, wanted: Wanted) -> Circle:
    """Named after what it is about, with a suffix where that name is taken."""
    plain = re.sub(r"[^a-z0-9]+", "-", wanted.title.lower()).strip("-")
    suffix = hashlib.sha256(wanted.key.encode()).hexdigest()[:6]
    id_ = str(uuid.uuid4())
    for name in (plain[:NAME_CHARS], f"{plain[: NAME_CHARS - 7]}-{suffix}", id_.replace("-", "")):
        if await db.value(ADD_CIRCLE, id_, tenant, name):
            break
    return Circle(id_, tenant, name)
