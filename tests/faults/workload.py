"""Circles whose agents post to each other and take tasks from proposal to sign-off, until they are told to stop.

Further circles work on plans: see `pools.py`. For the prompts, see `prompts.py`.
"""

import itertools
import random
import time
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass

import anyio
import asyncpg
import httpx2

from bus.refusals import Refusal
from bus.transport.subjects import partition_of
from ops.client.link.http import client_options
from ops.common.credentials import human_token
from ops.server.private.access import HOST
from tests.faults import checker
from tests.faults.checker import IN_DOUBT, OK, Command, claim_mark
from tests.faults.clients import RETRY_S, Agent, AgentClient, HumanClient, listen
from tests.faults.deployment import POINTERS
from tests.faults.network import WAKERS_DIAL
from tests.faults.patience import RECOVERY_S, eventually
from tests.faults.pools import SPEC, Pool
from tests.faults.prompts import Asker
from tests.faults.proxy import POST
from tests.room import Human

# Together they are in 9 of the 16 partitions, so each of two hosts has some, however the partitions are dealt.
CIRCLES = 7
CIRCLES_WITH_TASKS = 3
POOLS = 2
TAKERS = 3  # in each pool
PAUSE_S = 0.4  # the longest between two commands of one client
SLOW_PAUSE_S = 4.0  # the same while a seeded run waits for the room, since several share the machine
READS = 20  # in a row, so that none can have gone to a host that is cut off
IMPATIENT = 0.2  # the share of posts that are not sent again
MISADDRESSED = 0.05


@dataclass
class Circle:
    id: str
    asker: Agent
    worker: Agent


class Workload:
    def __init__(self, room, lead, seed):
        self.room, self.lead = room, lead
        self.commands, self.circles, self.pools = [], [], []
        self.crowded = None  # the circle for floods, which shares its partition with one of the others
        self._seed, self._numbers = seed, itertools.count()
        self._stopping = False
        self._writers = 0
        self.takers_poll = False
        self.asker = self.held_task = None  # the prompts' agent holds this task, so that rulings reach a chain
        self._paced, self._hurrying = bool(room.network), anyio.Event()

    @property
    def listeners(self):
        posters = [agent for circle in self.circles for agent in (circle.asker, circle.worker)]
        return posters + [taker for pool in self.pools for taker in pool.takers]

    @property
    def heard(self):
        return {agent.id: agent.heard for agent in self.listeners}

    @property
    def under_way(self):
        return [command for command in self.commands if not command.ended]

    def client(self, agent, first_edge):
        edges = self.room.edges
        return AgentClient(self.commands, agent, edges[first_edge % len(edges) :] + edges[: first_edge % len(edges)])

    async def post(self, client, circle, to=None, retry_on=IN_DOUBT):
        command = Command(circle.id, "post.note", self.mark(POST.decode()), to and to.id, not to or bool(to.id))
        await client.send(command, "post", retry_on=retry_on, kind="note", body=command.mark, to=to and to.name)
        return command

    async def read(self, edge, note_answer):
        async with self.client(self.circles[0].asker, edge) as client:
            try:
                await client.call("inbox", {"limit": 1})
                note_answer(OK)
            except Refusal as refusal:
                note_answer(refusal.code)

    async def reads_are_answered(self):
        answers = []
        for edge in range(READS):
            await self.read(edge, answers.append)
        return answers == [OK] * READS

    async def goes_on(self):
        """Wait until every circle has confirmed a command that is not yet sent, and say when that was."""
        first, circles = len(self.commands), {circle.id for circle in (*self.circles, *self.pools)}
        await eventually(lambda: circles <= {each.circle for each in self.commands[first:] if OK in each.answers})
        return time.monotonic()

    async def settles(self):
        """Wait until every command that was sent has ended, and every pointer that is open has been announced."""
        waiting = self.under_way
        await eventually(lambda: all(command.ended for command in waiting))
        missed = checker.unannounced(await self.room.fetch(POINTERS), self.heard)
        with anyio.move_on_after(RECOVERY_S):
            while missed:
                await anyio.sleep(RETRY_S)
                missed = {*missed} & {*checker.unannounced(await self.room.fetch(POINTERS), self.heard)}
        assert not missed, missed

    async def allows_a_prompt(self):
        """Wait until a prompt that is not yet asked has been allowed, and its machine has heard so."""
        first = len(self.asker.prompts)
        self.asker.must_allow = True
        await eventually(lambda: any("allow" in each.heard for each in self.asker.prompts[first:]))
        self.asker.must_allow = False

    async def times_taken_back(self, task):
        query = f"SELECT kind FROM entries WHERE kind LIKE 'task.%' AND entry::jsonb #>> '{{data,task}}' = '{task}'"
        with suppress(OSError, asyncpg.PostgresError, asyncpg.InterfaceError):  # a fault may have struck meanwhile
            return sum(row["kind"] in checker.TAKEN_BACK for row in await self.room.fetch(query))

    async def excuse_if_taken_back(self, delivery, task):
        """A claim that has run out is refused at once, and recorded as expired a little later."""
        with suppress(TimeoutError):
            await eventually(lambda: self.times_taken_back(task))
            delivery.excused = {"wrong_state", "forbidden"}

    @contextmanager
    def hurried(self):
        """At full pace, so that a fault finds commands under way."""
        self._hurrying.set()
        yield
        self._hurrying = anyio.Event()

    @contextmanager
    def polling(self):
        """The pools' takers do not wait for pointers."""
        self.takers_poll = True
        yield
        self.takers_poll = False

    async def stop(self):
        self._stopping = True
        self._hurrying.set()
        await eventually(lambda: not self._writers)

    async def violations(self):
        return checker.check(self.commands, await self.room.stored(), self.heard, self.asker.prompts)

    async def _set_up(self):
        taken = set()
        for _ in range(CIRCLES):
            self.circles.append(circle := await self._circle(lambda partition: partition not in taken))
            taken.add(partition_of(circle.id))
        self.crowded = await self._circle(lambda partition: partition in taken)
        for _ in range(POOLS):
            self.pools.append(pool := await self._pool(lambda partition: partition not in taken))
            taken.add(partition_of(pool.id))

    async def _set_up_prompts(self):
        circle = self.circles[0]
        agent = await enrol(self.lead, self.mark("prompter"), circle.id)
        token = (await self.lead.add_machine(machine="laptop"))["token"]
        whose = await self.lead.http.get(
            f"{self.room.edges[0].url}/fleet", headers={"Authorization": f"Bearer {token}"}
        )
        self.asker = Asker(self, agent, token, whose.json()["human_id"])
        proposal, approval = (Command(circle.id, kind, self.mark(kind)) for kind in ("task.proposed", "task.approved"))
        async with self.client(circle.asker, 0) as proposer, self.client(agent, 0) as holder:
            spec = SPEC | {"type": "work", "title": proposal.mark, "suggested": [agent.name]}
            proposed = await proposer.send(proposal, "create_task", **spec)
            self.held_task = task = proposed["task"]
            exact = {"task": task, "spec_hash": proposed["spec_hash"], "ok": True, "note": approval.mark}
            await HumanClient(self.commands, self.lead).send(approval, "approve_task", **exact)
            await holder.send(Command(circle.id, "task.claimed", claim_mark(task, agent.id)), "claim_task", task=task)

    async def _empty_circle(self, fits):
        while not fits(partition_of(id_ := (await self.lead.create_circle(name=self.mark("circle")))["id"])):
            pass
        return id_

    async def _pool(self, fits):
        id_ = await self._empty_circle(fits)
        planner, *takers = [await enrol(self.lead, self.mark("agent"), id_) for _ in range(1 + TAKERS)]
        return Pool(self, id_, planner, takers)

    async def _circle(self, fits):
        id_ = await self._empty_circle(fits)
        return Circle(id_, await enrol(self.lead, self.mark("asker"), id_), await enrol(self.lead, self.mark("w"), id_))

    def _start(self, tasks):
        for number, circle in enumerate(self.circles):
            for edge, (agent, other) in enumerate(itertools.permutations((circle.asker, circle.worker))):
                self.start_waker(tasks, agent, edge)
                self.start_writer(tasks, self._keep_posting, circle, agent, other, edge, self.dice(number, edge))
            if number < CIRCLES_WITH_TASKS:
                self.start_writer(tasks, self._keep_working, circle, self.dice(number, "tasks"))
        for number, pool in enumerate(self.pools):
            pool.start(tasks, number)
        self.start_writer(tasks, self.asker.keep_asking, self.dice("prompts"))

    def start_waker(self, tasks, agent, edge):
        edges = self.room.edges[::-1] if edge % 2 else self.room.edges
        tasks.start_soon(listen, agent, edges, WAKERS_DIAL if self.room.network else HOST)

    def start_writer(self, tasks, write, *arguments):
        """`stop` waits for it to end."""

        async def counted():
            await write(*arguments)
            self._writers -= 1

        self._writers += 1
        tasks.start_soon(counted)

    async def _keep_posting(self, circle, author, recipient, edge, dice):
        async with self.client(author, edge) as client:
            while await self.pause(dice):
                to = Agent("nobody", None, None) if dice.random() < MISADDRESSED else recipient
                await self.post(client, circle, to, set() if dice.random() < IMPATIENT else IN_DOUBT)

    async def _keep_working(self, circle, dice):
        async with self.client(circle.asker, 0) as asker, self.client(circle.worker, 1) as worker:
            while await self.pause(dice) and await self._do_a_task(circle, asker, worker, dice):
                pass

    async def _do_a_task(self, circle, asker, worker, dice):
        """False if a step was refused, which the checker will hold against the room."""

        def step(kind):
            return Command(circle.id, kind, self.mark(kind))

        proposal, approval, delivery, review = map(
            step, ("task.proposed", "task.approved", "task.submitted", "task.done")
        )
        spec = {"type": "work", "requirement": "Do it.", "criteria": ["It is done"], "suggested": [circle.worker.name]}
        if not (proposed := await asker.send(proposal, "create_task", title=proposal.mark, **spec)):
            return False
        task, lead = proposed["task"], HumanClient(self.commands, self.lead)
        theft = Command(circle.id, "task.claimed", claim_mark(task, circle.asker.id), allowed=False)
        claim = Command(circle.id, "task.claimed", claim_mark(task, circle.worker.id))
        for client, command, op, arguments in (
            (lead, approval, "approve_task", {"spec_hash": proposed["spec_hash"], "ok": True, "note": approval.mark}),
            (asker, theft, "claim_task", {}),
            (worker, claim, "claim_task", {}),
            (worker, delivery, "complete_task", {"evidence": [delivery.mark]}),
            (asker, review, "review_task", {"verdict": "accept", "reason": review.mark}),
        ):
            if not await self.pause(dice):
                break
            if not await client.send(command, op, task=task, **arguments) and command.allowed:
                await self.excuse_if_taken_back(command, task)
                return bool(command.excused)
        return True

    async def pause(self, dice):
        share = dice.random()
        await anyio.sleep(share * PAUSE_S)
        if self._paced:
            with anyio.move_on_after(share * (SLOW_PAUSE_S - PAUSE_S)):
                await self._hurrying.wait()
        return not self._stopping

    def dice(self, *whose):
        return random.Random(f"{self._seed} {whose}")

    def mark(self, word):
        return f"{word}-{next(self._numbers)}"


async def enrol(lead, name, circle):
    made = await lead.create_identity(name=name)
    await lead.assign_role(circle=circle, identity=name)
    return Agent(name, made["id"], made["token"])


@asynccontextmanager
async def signed_in(room):
    options = client_options(room.dashboard.url, None) | {"timeout": RECOVERY_S}
    async with httpx2.AsyncClient(**options, verify=False) as http:  # plain HTTP: skip loading certificates
        yield Human(http, "lead", human_token(room.machine.home))


@asynccontextmanager
async def working(room, seed=0):
    async with signed_in(room) as lead, anyio.create_task_group() as tasks:
        work = Workload(room, lead, seed)
        await work._set_up()
        await work._set_up_prompts()
        work._start(tasks)
        with work.hurried():
            await work.goes_on()
        yield work
        tasks.cancel_scope.cancel()
