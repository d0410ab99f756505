"""A circle in which one agent proposes plans and signs their steps off, and several others work its pool."""

from collections import Counter

from tests.faults.checker import Command, claim_mark
from tests.faults.clients import HumanClient
from tests.faults.proxy import POST

STEPS = (2, 6)  # the fewest and the most in a plan
DEPENDENT = 0.4  # the chance that a step comes after a given earlier one
CANCELLED = 0.3  # the share of plans
SPEC = {"requirement": "Do it.", "criteria": ["It is done"]}


class Pool:
    def __init__(self, work, circle, planner, takers):
        self.id, self.planner, self.takers = circle, planner, takers
        self._work = work
        self._asleep = False  # if so, a taker waits for a pointer. Otherwise all of them keep claiming
        self._delivered = set()
        self._claims = Counter()  # by task and taker
        self._cancelled = set()  # the steps whose plan's cancellation has been sent

    def start(self, tasks, number):
        self._work.start_writer(tasks, self._keep_planning, self._work.dice("plans", number))
        for edge, taker in enumerate(self.takers):
            self._work.start_waker(tasks, taker, edge)
            self._work.start_writer(tasks, self._keep_taking, taker, edge, self._work.dice("pool", number, edge))

    async def _keep_planning(self, dice):
        """Every second plan moves by offers alone. A refusal ends the work, and the checker reports it."""
        async with self._work.client(self.planner, 0) as planner:
            while await self._work.pause(dice) and await self._see_a_plan_through(planner, dice):
                pass

    async def _see_a_plan_through(self, planner, dice):
        self._asleep = not self._asleep
        if not (plan := await self._propose(planner, dice)) or not await self._approve(plan, dice):
            return False
        unsigned = {step["task"] for step in plan["steps"]}
        left_undone = dice.randint(1, len(unsigned)) if dice.random() < CANCELLED else 0
        while len(unsigned) > left_undone:
            if not await self._work.pause(dice):
                return False
            if step := min(unsigned & self._delivered, default=None):
                unsigned.remove(step)
                if not await self._sign_off(planner, step):
                    return False
        return await (self._cancel(planner, plan, dice) if unsigned else self._sign_off(planner, plan["task"]))

    async def _propose(self, planner, dice):
        proposal = self._command("task.proposed")
        names = [f"step-{number}" for number in range(dice.randint(*STEPS))]
        proposal.steps = {
            name: [earlier for earlier in names[:place] if dice.random() < DEPENDENT]
            for place, name in enumerate(names)
        }
        steps = [SPEC | {"name": name, "title": name, "after": after} for name, after in proposal.steps.items()]
        dice.shuffle(steps)
        return await planner.send(proposal, "create_task", type="work", title=proposal.mark, **SPEC, steps=steps)

    async def _approve(self, plan, dice):
        await self._work.pause(dice)  # the takers try for its steps meanwhile
        lead, approval = HumanClient(self._work.commands, self._work.lead), self._command("task.approved")
        exact = {"task": plan["task"], "spec_hash": plan["spec_hash"]}
        return await lead.send(approval, "approve_task", **exact, ok=True, note=approval.mark)

    async def _sign_off(self, planner, task):
        review = self._command("task.done")
        return await planner.send(review, "review_task", task=task, verdict="accept", reason=review.mark)

    async def _cancel(self, planner, plan, dice):
        await self._work.pause(dice)  # so that some steps are claimed or delivered by then
        self._cancelled.update(step["task"] for step in plan["steps"])
        ending = self._command("task.cancelled")
        return await planner.send(ending, "update_task", task=plan["task"], action="cancel", reason=ending.mark)

    async def _keep_taking(self, taker, edge, dice):
        async with self._work.client(taker, edge) as client:
            heeded = 0
            while await self._work.pause(dice):
                if self._work.takers_poll or not self._asleep or len(taker.heard) > heeded:
                    heeded = len(taker.heard)
                    await self._take_a_task(client, taker, dice)

    async def _take_a_task(self, client, taker, dice):
        claim = self._command("task.claimed", excused={"not_found"})
        if not (claimed := await client.send(claim, "claim_task")):
            return
        task = claimed["task"]
        claim.mark = claim_mark(task, taker.id, self._claims[task, taker.id])  # only the answer says which task
        self._claims[task, taker.id] += 1
        await self._work.pause(dice)
        delivery = self._command("task.submitted")
        if await client.send(delivery, "complete_task", task=task, evidence=[delivery.mark]):
            self._delivered.add(task)
        elif task in self._cancelled:
            delivery.excused = {"wrong_state"}
        else:
            await self._work.excuse_if_taken_back(delivery, task)

    def _command(self, kind, **more):
        """With `POST` in its words, the proxies hold its commit back or lose the answer as they do a post's."""
        return Command(self.id, kind, self._work.mark(f"{POST.decode()}-{kind}"), **more)
