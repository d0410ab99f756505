"""People are invited, renamed and removed at random while their agents work. A seed replays its run."""

import random
from collections import Counter
from contextlib import suppress

import pytest

from bus.refusals import Code, Refusal
from tests.room import Agent, refused

pytestmark = pytest.mark.anyio
STEPS = 220
HUMANS, AGENTS, CIRCLES = ["ada", "bo", "cy"], ["finch", "wren", "kite", "lark", "tern"], ["shop", "lab", "attic"]


class Model:
    """It knows only who made whom and who was removed. All else is read from the room, as each human sees it."""

    def __init__(self, room, seed):
        self.room, self.dice, self.lead = room, random.Random(seed), room.lead
        self.humans, self.agents, self.gone, self.done = [room.lead], [], [], Counter()
        self.circles = []

    async def step(self):
        moves = [self.invite, self.make, self.seat, self.ask, self.propose, self.advance] * 2
        moves += [self.advance, self.rename, self.remove, self.archive, self.promote, self.take_over]
        move = self.dice.choice(moves)
        try:
            with suppress(IndexError):  # there was nothing to choose from
                await move(self.dice.choice(self.humans), self.dice.choice(self.circles))
                self.done[move.__name__] += 1
        except Refusal as refusal:
            if refusal.code in (Code.INTERNAL, Code.UNAVAILABLE, Code.UNCONFIRMED):
                raise

    async def invite(self, _, circle):
        name = self.dice.choice([name for name in HUMANS if name not in [each.name for each in self.humans]])
        self.humans.append(await self.room.colleague(name, circle=None))
        await self.lead.assign_role(
            circle=circle, identity=name, role=self.dice.choice(["contributor"] * 3 + ["guest"])
        )

    async def make(self, human, circle):
        made = await human.create_identity(name=self.dice.choice(AGENTS))
        self.agents.append(agent := Agent(self.room.http, made["name"], made["token"]))
        agent.human = human
        await self.seat(human, circle, agent)

    async def seat(self, human, circle, agent=None):
        role = self.dice.choice(["contributor"] * 3 + ["facilitator", "guest"])
        await human.assign_role(circle=circle, identity=(agent or self.dice.choice(self.agents)).name, role=role)
        rights = {each["name"]: set(each["rights"]) for each in (await human.list_roles(circle=circle))["roles"]}
        [own] = [each["rights"] for each in (await human.status())["circles"] if each["id"] == circle]
        assert rights[role] <= set(own), "a human gave an agent a right that she lacks"

    async def ask(self, _, circle):
        to = self.dice.choice(["human", *(each.name for each in self.humans + self.agents)])
        await self.dice.choice(self.agents).post(circle=circle, kind="ask", body=str(self.dice.random()), to=to)

    async def propose(self, human, circle):
        spec = {"type": "question", "title": "T", "requirement": "R", "criteria": "C"}
        author = self.dice.choice([human, *self.agents])
        await author.create_task(circle=circle, suggested=self.dice.choice(self.agents).name, **spec)

    async def advance(self, human, _):
        task = await human.get_task(task=self.dice.choice((await human.list_tasks())["tasks"])["task"])
        if task["state"] == "proposed":
            await self.lead.approve_task(task=task["task"], spec_hash=task["spec_hash"])
        assignee = (await human.get_task(task=task["task"]))["assignee"]
        agent = self.dice.choice([each for each in self.agents if each.name == assignee])
        if task["state"] == "claimed":
            await agent.complete_task(task=task["task"], evidence="E")
        else:
            await agent.claim_task(task=task["task"])

    async def rename(self, human, circle):
        who = self.dice.choice(self.humans[1:] + self.agents)
        name = self.dice.choice(AGENTS if isinstance(who, Agent) else HUMANS)
        await self.dice.choice([human, self.lead]).set_identity(identity=who.name, name=name)
        who.name = name
        await self.lead.set_circle(circle=circle, name=self.dice.choice([*CIRCLES, "spare"]))

    async def remove(self, human, _):
        who, by = self.dice.choice(self.humans[1:] + self.agents), self.dice.choice([human, self.lead])
        await by.remove_identity(identity=who.name)
        assert by in (self.lead, who) or (who in self.agents and by is who.human)
        self.gone += [who, *(agent for agent in self.agents if agent.human is who)]
        self.humans, self.agents = (
            [each for each in some if each not in self.gone] for some in (self.humans, self.agents)
        )

    async def archive(self, _, circle):
        await self.lead.set_circle(circle=circle, archived=self.dice.random() < 0.4)

    async def promote(self, human, circle):
        await self.lead.assign_role(circle=circle, identity=human.name, role="lead-link")
        await self.lead.unassign_role(circle=circle, identity="lead")

    async def take_over(self, human, circle):
        await self.dice.choice([human, self.lead]).assign_role(circle=circle, identity="lead", role="lead-link")

    async def check(self):
        for each in self.gone:
            with refused("forbidden"):
                await each.status()
        self.room.clock.advance(minutes=16)  # an ask that nobody answers then falls to the Lead Links
        moves = set()
        for human in self.humans:
            with suppress(Refusal):  # she is in no circle
                moves |= {(item["circle"], item["task"] or item["seq"]) for item in (await human.waiting())["waiting"]}
        for status in [await agent.status() for agent in self.agents]:
            moves |= {
                (each["circle"], each["task"])
                for name in ("claims", "assigned", "reviews_due")
                for each in status[name]
            }
        still_open = await self.room.sql.fetch(
            "SELECT name, t.id::text AS task, NULL AS seq FROM tasks t JOIN circles c ON c.id = circle WHERE open"
            " UNION ALL SELECT name, NULL, seq FROM open_asks JOIN circles c ON c.id = circle"
        )
        for circle, task, seq in still_open:  # seq 0 is an admin's item to take the circle over
            assert {(circle, task or seq), (circle, 0)} & moves, f"{task or seq} in {circle} is nobody's move"
        self.done["open"] += len(still_open)


@pytest.mark.parametrize("seed", [1, 2, 3])
async def test_no_right_is_gained_no_token_outlives_its_human_and_all_that_is_open_is_someones_move(room, seed):
    model = Model(room, seed)
    model.circles = [(await room.lead.create_circle(name=name))["id"] for name in CIRCLES[:2]]
    for step in range(STEPS):
        await model.step()
        if step % 5 == 4:
            await model.check()
    assert {"invite", "make", "rename", "remove", "archive", "open"} <= set(+model.done), model.done
