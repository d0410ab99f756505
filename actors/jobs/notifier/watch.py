"""When to read whose queue. Events say that one may have changed, and a slow look finds what time alone brings.

Hosts share this job by human. The slow look finds stalled work, so it is skipped while her circles have no work.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial

import anyio
from anyio.abc import TaskGroup
from nats.aio.msg import Msg

from actors.jobs.notifier.courier import BegunCall, Courier
from actors.jobs.notifier.message import Message
from actors.jobs.notifier.news import Untold, ending_mark
from actors.runtime.clock import Clock, SteadyClock
from actors.runtime.partitions import Partitions, Rounds
from actors.runtime.supervise import attempt
from actors.store.database import Database
from actors.store.statements import HAS_WORK_THAT_CAN_STALL, HUMANS_WITH_CHANNELS
from bus import limits
from bus.access.changes import AccessChange
from bus.access.identity import Kind, Principal, Right
from bus.contract.inbox import QueueItem, Waiting
from bus.refusals import Code, Refusal
from bus.transport import client, subjects
from bus.transport.connection import Connection
from bus.transport.subjects import Changed
from bus.waiting import card_id, may_change_queue
from bus.wire import Json, loads

TICK_S = 0.25  # a tick reads nothing unless something is due
REST_S = 1.0  # the least time from one look for a human to the next, and between two readings of who has channels
SLOW_LOOK_S = 15.0
ECHO_S = 30.0  # slow looks go on for this long after an event: a sensed dialog follows its prompt with a delay


@dataclass(slots=True)
class Watched:
    """A human who has a channel. The times are the steady clock's."""

    human: Principal
    circles: frozenset[str] = frozenset()
    due_s: float = float("inf")
    stirred_s: float = float("-inf")
    looking_until_s: float = float("-inf")  # at the dashboard
    turn: anyio.Lock = field(default_factory=anyio.Lock)


class Notifier:
    def __init__(
        self,
        db: Database,
        bus: Connection,
        clock: Clock,
        steady: SteadyClock,
        partitions: Partitions,
        courier: Courier,
        tasks: TaskGroup,
    ) -> None:
        self._db = db
        self._bus = bus
        self._clock = clock
        self._steady = steady
        self._courier = courier
        self._tasks = tasks
        self._watched: dict[str, Watched] = {}
        self._humans_in: dict[str, set[str]] = defaultdict(set)  # those of them, by circle and by tenant
        self._partitions = partitions
        self._rounds = Rounds(partitions, steady)
        self._doubted: set[str] = set()  # identities and tenants whose channels or circles may have changed
        self._rested_s = self._next_due_s = float("-inf")
        self._rolling = anyio.Lock()
        self._reads = anyio.Semaphore(limits.NOTIFIER_READS)
        self._calls = anyio.Semaphore(limits.CONCURRENT_CALLS)

    @asynccontextmanager
    async def following(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self._bus.subscription(subjects.ALL_EVENTS, self._on_event))
            await stack.enter_async_context(self._bus.subscription(subjects.ALL_CHANGES, self._on_change))
            await stack.enter_async_context(self._bus.subscription(subjects.ACCESS_CHANGED, self._on_access_changed))
            await stack.enter_async_context(self._bus.subscription(subjects.ALL_LOOKING, self._on_looking))
            yield

    async def tick(self) -> None:
        if self._rounds.due:
            await self.call_roll()
        elif self._doubted and self._rested_s <= self._steady():
            await self._settle_doubts()
        if self._next_due_s <= (now_s := self._steady()):
            self._next_due_s = min((watched.due_s for watched in self._watched.values()), default=float("inf"))
            for watched in self._watched.values():
                if watched.due_s <= now_s and not watched.turn.locked():
                    self._start("telling a human", partial(self.look, watched.human.id))

    async def call_roll(self) -> None:
        """Read who has channels in this host's partitions, and look at every queue, in case an event was lost."""
        with self._rounds.round():
            await self._read_humans(None)
        for watched in self._watched.values():
            self._look_in(watched, limits.SETTLE_S)

    async def _settle_doubts(self) -> None:
        doubted, self._doubted, self._rested_s = self._doubted, set(), self._steady() + REST_S
        with self._rounds.due_if_failing():
            await self._read_humans(list(doubted))

    async def _read_humans(self, among: list[str] | None) -> None:
        """All, or those who are among these identities or in these tenants."""
        async with self._rolling:
            rows = await self._db.rows(HUMANS_WITH_CHANNELS, self._clock(), list(self._partitions.held), among)
            asked_for = self._watched if among is None else [*among, *(each.human.id for each in self._in(*among))]
            earlier = {id_: self._drop(id_) for id_ in {*asked_for} & self._watched.keys()}
            for row in rows:
                human = Principal(row["id"], row["name"], Kind.HUMAN, row["tenant"], row["id"], frozenset(Right))
                self._watch(earlier.get(human.id) or self._newcomer(human), frozenset(row["circles"]))

    def _newcomer(self, human: Principal) -> Watched:
        """She may have a page open, so the first look waits for its word."""
        self._stir(watched := Watched(human))
        return watched

    def _watch(self, watched: Watched, circles: frozenset[str]) -> None:
        if circles != watched.circles:
            watched.circles = circles
            self._stir(watched)  # the first events of a new circle have gone by
        self._watched[watched.human.id] = watched
        for place in (watched.human.tenant, *circles):
            self._humans_in[place].add(watched.human.id)

    def _drop(self, human: str) -> Watched:
        watched = self._watched.pop(human)
        for place in (watched.human.tenant, *watched.circles):
            self._humans_in[place].discard(human)
            if not self._humans_in[place]:
                del self._humans_in[place]
        return watched

    def _in(self, *places: str) -> list[Watched]:
        return [self._watched[human] for place in places for human in self._humans_in.get(place, ())]

    async def look(self, human: str) -> None:
        """Begin the calls that are due for her. They go on in tasks of their own, so that none waits for another."""
        if not (watched := self._watched.get(human)):
            return
        async with watched.turn:
            watched.due_s, at_rest = float("inf"), False
            try:
                if (looking_s := watched.looking_until_s - self._steady()) > 0:
                    self._look_in(watched, looking_s)
                    return
                async with self._reads:
                    await self._try_to_tell(watched)
                    at_rest = await self._is_at_rest(watched)
            finally:
                if not at_rest:
                    self._look_in(watched, SLOW_LOOK_S)

    async def _is_at_rest(self, watched: Watched) -> bool:
        """Whether only an event can put something new into her queue."""
        if self._steady() < watched.stirred_s + ECHO_S:
            return False
        return not await self._db.value(HAS_WORK_THAT_CAN_STALL, watched.human.id)

    async def _try_to_tell(self, watched: Watched) -> None:
        try:
            await self._tell(watched)
        except Refusal as refusal:  # for any other reason, she is in no circle or may not read
            if refusal.code is Code.UNAVAILABLE:
                self._look_in(watched, limits.SETTLE_S)

    async def _tell(self, watched: Watched) -> None:
        ready = []
        for channel in await self._courier.channels_of(watched.human.id):
            if rest_s := self._courier.rest_s(channel):
                self._look_in(watched, rest_s)
            else:
                ready.append(channel)
        queue, total = await self._queue_of(watched.human) if ready else ([], 0)
        for channel in ready:
            await self._offer(watched, channel, queue, total)

    async def _offer(self, watched: Watched, channel: Json, queue: list[QueueItem], total: int) -> None:
        news = Untold.of(queue, channel["told"], self._clock())
        if news.next_s is not None:
            self._look_in(watched, news.next_s)
        dashboard = self._courier.dashboard_for(channel)
        if news.items:
            await self._send(watched, channel, Message.about(news.items, queue, total, dashboard), news.told)
        elif ending := ending_mark(channel["ends_at"], channel["told"], self._clock()):
            await self._send(watched, channel, Message.sign_in_again(dashboard), [ending, *news.told])

    async def _send(self, watched: Watched, channel: Json, message: Message, told: list[str]) -> None:
        if errand := await self._courier.begin(channel, message, told):
            self._start("calling a channel", partial(self._finish, watched, errand))

    async def _finish(self, watched: Watched, errand: BegunCall) -> None:
        async with self._calls:
            if not (await self._courier.finish(errand)).delivered:
                self._look_in(watched, limits.FIRST_RETRY_S)

    async def _queue_of(self, human: Principal) -> tuple[list[QueueItem], int]:
        """The most urgent first. If another host answers a later page, an item may come twice."""
        items: dict[tuple[str, str], QueueItem] = {}
        cursor, total = None, 0
        for _ in range(limits.PAGES_PER_LIST):
            page = await client.ask(self._bus, Waiting(limit=limits.PAGE_ITEMS, triage=True, cursor=cursor), human)
            items |= {(card_id(item), item["since"]): item for item in page["waiting"]}
            cursor, total = page["next"], page["total"]
            if not cursor:
                break
        return list(items.values()), total

    def _start(self, doing: str, step: Callable[[], Awaitable[None]]) -> None:
        self._tasks.start_soon(attempt, doing, step)

    def _look_in(self, watched: Watched, wait_s: float) -> None:
        watched.due_s = min(watched.due_s, self._steady() + max(wait_s, REST_S))
        self._next_due_s = min(self._next_due_s, watched.due_s)

    def _stir(self, watched: Watched) -> None:
        """Nothing is sent before it has settled, so a look is of no use sooner. One look then serves many events."""
        watched.stirred_s = self._steady()
        self._look_in(watched, limits.SETTLE_S)

    async def _on_event(self, message: Msg) -> None:
        if members := self._in(message.subject.rpartition(".")[2]):
            entries = loads(message.data)
            for watched in members:
                if any(may_change_queue(entry, watched.human.id) for entry in entries):
                    self._stir(watched)

    async def _on_change(self, message: Msg) -> None:
        tenant, change = message.subject.rpartition(".")[2], message.data.decode()
        if change == Changed.OTHER:
            self._doubted.add(tenant)
        if change in (Changed.OTHER, Changed.QUEUE):
            for watched in self._in(tenant):
                self._stir(watched)

    async def _on_access_changed(self, message: Msg) -> None:
        self._doubted.update(AccessChange.decode(message.data).whose)

    async def _on_looking(self, message: Msg) -> None:
        if watched := self._watched.get(message.subject.rpartition(".")[2]):
            watched.looking_until_s = self._steady() + limits.LOOKING_S
