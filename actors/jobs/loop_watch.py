"""The loop watch: follows the events for what no single circle can see, which is a loop that spans circles.

It counts by the same functions as the circles do, and keeps its counts in the database, so any host can take an event.
"""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from datetime import datetime

from nats.aio.msg import Msg

from actors.chain.kinds import POSTS
from actors.rules.guards.exchanges import continued, going_round, hearing, still_heard
from actors.rules.guards.loops import PROGRESS
from actors.rules.model.meters import CIRCLE, UNUSED, Meter, millis
from actors.store.database import Database, StoreError
from actors.store.guardrails import load_meters, meter_rows
from actors.store.statements import SAVE_METERS, SPEAKER
from bus import limits
from bus.access.changes import AccessChange
from bus.access.identity import Kind
from bus.contract.guardrails import FlagLoop
from bus.refusals import Refusal
from bus.system.logs import log_bug
from bus.transport import client, subjects
from bus.transport.connection import Connection
from bus.wire import Json, loads

log = logging.getLogger(__name__)

POST_KINDS = {fact.kind for fact in POSTS.values()}
PROGRESS_KINDS = {fact.kind for fact in PROGRESS}


class LoopWatch:
    def __init__(self, db: Database, bus: Connection, turn_cap: int) -> None:
        self._db = db
        self._bus = bus
        self._turn_cap = turn_cap
        self._speakers: dict[str, Json] = {}

    @asynccontextmanager
    async def following(self) -> AsyncIterator[None]:
        async with (
            self._bus.subscription(subjects.ACCESS_CHANGED, self._forget),
            self._bus.subscription(subjects.ALL_EVENTS, self._receive, queue="loop-watch"),
        ):
            yield

    async def _forget(self, message: Msg) -> None:
        if (change := AccessChange.decode(message.data)).of_everyone:
            self._speakers.clear()
        for identity in change.whose:
            self._speakers.pop(identity, None)

    async def _receive(self, message: Msg) -> None:
        try:
            tenant = message.subject.split(".")[2]
            for entry in loads(message.data):
                with suppress(StoreError):  # a loop that goes on is seen at its next post
                    await self._follow(tenant, entry)
        except Exception as bug:  # noqa: BLE001 - this is the actor's supervisor
            log_bug(log, "following an event", bug)

    async def _follow(self, tenant: str, entry: Json) -> None:
        speaker = await self._speaker(entry["actor"]) if entry["kind"] in POST_KINDS else {}
        if entry["kind"] in PROGRESS_KINDS or speaker.get("kind") == Kind.HUMAN:
            await self._save(tenant, {CIRCLE: Meter(calm=millis(datetime.fromisoformat(entry["at"])))})
        elif speaker.get("spans_circles"):
            agents = [id_ for id_ in entry["data"]["to"] if (await self._speaker(id_)).get("kind") == Kind.AGENT]
            if agents := [id_ for id_ in agents if id_ != entry["actor"]]:
                await self._count(tenant, entry, agents)

    async def _count(self, tenant: str, entry: Json, addressed: list[str]) -> None:
        author, here, now_ms = entry["actor"], entry["circle"], millis(datetime.fromisoformat(entry["at"]))
        meters = await load_meters(self._db, tenant, [CIRCLE, author, *addressed])
        calm = meters.get(CIRCLE, UNUSED).calm
        heard = {id_: still_heard(meters.get(id_, UNUSED), calm, now_ms) for id_ in (author, *addressed)}
        elsewhere = {who: said for who, said in heard[author].items() if said.circle != here}  # a circle counts its own
        talks = {to: replace(continued(author, elsewhere, to, {}, now_ms, now_ms), circle=here) for to in addressed}
        await self._save(tenant, {to: hearing(UNUSED, heard[to], author, talk) for to, talk in talks.items()})
        for to, talk in talks.items():
            if agents := list(going_round(talk, author, to, self._turn_cap - 1)):  # this post is already through
                for circle in {here, *(said.circle or here for who, said in elsewhere.items() if who in agents)}:
                    with suppress(Refusal):  # the other circles are still told
                        await client.send(self._bus, circle, FlagLoop(agents=agents), None)

    async def _speaker(self, identity: str) -> Json:
        if speaker := self._speakers.get(identity):
            return speaker
        if len(self._speakers) >= limits.CACHED_TOKENS:
            self._speakers.clear()
        # It is filled in afterwards, so that a change which comes during the read removes this answer too.
        speaker = self._speakers[identity] = {}
        speaker.update(await self._db.row(SPEAKER, identity) or {})
        return speaker

    async def _save(self, tenant: str, meters: dict[str, Meter]) -> None:
        await self._db.value(SAVE_METERS, tenant, meter_rows(meters))
