"""Random plans, edits, offers, claims and cancelling, with the real dispatcher. A seed replays its run exactly."""

import random
from functools import cache

import pytest

from actors.rules.presence import Condition
from actors.rules.tasks.dispatch import dispatch
from actors.rules.tasks.duties import claimable, duties
from bus.contract.fleet import Presence
from bus.contract.states import Stall, State
from tests.unit.scene import Scene
from tests.unit.test_invariants import history

SEEDS = range(6)
WORKERS = ("ada", "pia", "bob", "eve")
WORDS = {"title": "Build it", "requirement": "All of it", "criteria": ["It works"]}
NEXT = {
    "proposed": ["approve"] * 5 + ["reject"],
    "approved": ["claim"] * 3 + ["claim any"] * 2 + ["ok"],
    "claimed": ["complete"] * 4 + ["release"],
    "submitted": ["accept"] * 4 + ["return"],
    "rework": ["claim"],
}


class Run:
    def __init__(self, seed):
        self.dice, self.scene, self.circles = random.Random(seed), Scene(seed), []
        self.scene.step_s = 5
        self.by_id = {person.id: person for person in self.scene.people.values()}
        for _ in range(500):
            if self.dice.random() < 0.05:
                self.scene.wait(minutes=self.dice.choice([3, 3, 250]))
                self.play(None, "expire_claims")
            open_tasks = list(self.scene.circle.open_tasks())
            self.act_on(self.dice.choice(open_tasks)) if len(open_tasks) > 2 else self.propose()
            self.dispatch()

    def play(self, who, op, **arguments):
        self.scene.run(self.scene.order(self.scene.people.get(who) or self.by_id.get(who), op, **arguments))
        assert self.scene.batch.bugs == []
        self.circles.append(self.scene.circle)

    def some(self, items, chance):
        return [item for item in items if self.dice.random() < chance]

    def propose(self):
        names = list("abcde")[: self.dice.randint(1, 5)]
        steps = [
            WORDS | {"name": name, "after": self.some(names[:at], 0.4), "suggested": self.some(WORKERS[2:], 0.15)}
            for at, name in enumerate(names)
        ]
        self.play("ada", "create_task", type="work", **WORDS, steps=self.dice.sample(steps, len(steps)))

    def act_on(self, task):
        seen, why = {"task": task.id, "spec_hash": task.spec_hash}, {"task": task.id, "reason": "No"}
        agent = task.assignee or task.offered_to or self.dice.choice(WORKERS)
        moves = {
            "approve": ("lena", "approve_task", seen | {"ok": self.dice.random() < 0.8}),
            "ok": ("lena", "ok_task", seen),
            "reject": ("lena", "reject_task", seen),
            "revise": ("lena", "update_task", seen | {"action": "revise", "title": f"Take {self.scene.circle.head}"}),
            "prioritize": ("lena", "update_task", seen | {"action": "revise", "priority": self.dice.randrange(5)}),
            "add": ("ada", "create_task", WORDS | {"type": "work", "plan": task.plan or task.id}),
            "reassign": ("lena", "reassign_task", seen | {"assign": self.dice.choice(WORKERS)}),
            "claim": (agent, "claim_task", {"task": task.id}),
            "barge in": (self.dice.choice(WORKERS), "claim_task", {"task": task.id}),
            "claim any": (self.dice.choice(WORKERS), "claim_task", {}),
            "release": (agent, "update_task", why | {"action": "release"}),
            "complete": (agent, "complete_task", {"task": task.id, "evidence": ["Done"]}),
            "accept": ("lena", "review_task", {"task": task.id, "verdict": "accept"}),
            "return": ("lena", "review_task", why | {"verdict": "reject"}),
            "cancel": ("lena", "update_task", why | {"action": "cancel"}),
        }
        who, op, arguments = moves[self.dice.choice(NEXT[task.state] if self.dice.random() < 0.8 else list(moves))]
        self.play(who, op, **arguments)

    def dispatch(self):
        circle, idle = self.scene.circle, Condition(Presence.IDLE, listening=True)
        away = [Condition(Presence.WORKING, listening=True), Condition(Presence.GONE, False, why=Stall.ENDED)]
        roster = {id_: idle if self.dice.random() < 0.8 else self.dice.choice(away) for id_ in sorted(circle.members)}
        busy = {task.assignee for task in circle.open_tasks() if task.state is State.CLAIMED}
        for _, command in list(dispatch([circle], lambda agent, _: roster[agent], busy, self.scene.now)):
            self.play(None, command.op, **command.arguments())


played = cache(Run)


@pytest.fixture(params=SEEDS)
def run(request):
    return played(request.param)


def test_no_step_is_claimed_without_its_approval_before_its_predecessors_or_twice(run):
    tasks, lena = {}, run.scene.people["lena"].id
    for kind, actor, data in history(run.scene):
        task = tasks.get(data.get("task"))
        match kind:
            case "task.proposed" | "task.revised":
                tasks[data["task"]] = dict(data)
            case "task.approved" | "task.ok":
                assert actor == lena
                if plan := tasks.get(data.get("plan")):
                    assert plan[kind] == plan["spec_hash"]
                    assert data["spec_hash"] in plan["covers"]
                task[kind] = data["spec_hash"]
            case "task.claimed":
                assert data["spec_hash"] == task["spec_hash"] == task["task.approved"] == task["task.ok"]
                assert all(tasks[id_].get("end") == "task.done" for id_ in task["depends_on"])
                assert not any(map(task.get, ("holder", "end", "covers")))
                task["holder"] = actor
            case "task.submitted" | "task.released" | "task.expired" | "task.reassigned":
                task["holder"] = None
            case "task.done" | "task.cancelled" | "task.rejected":
                task["end"] = kind


def test_no_open_task_is_nobodys_move(run):
    for circle in run.circles:
        due = {duty.task for duty in duties(circle, circle.open_tasks())}

        def moves(task, circle=circle, due=due):
            """Someone can act on it now, or on something that it waits for."""
            if task.id in due or task.state is State.CLAIMED or (task.in_pool and claimable(circle, task)):
                return True
            awaited = [*circle.unfinished(task.depends_on), *circle.steps_of(task)]
            return getattr(circle.covering(task), "id", None) in due or any(moves(it) for it in awaited if it.open)

        assert [task for task in circle.open_tasks() if not moves(task)] == []


def test_no_step_outlives_its_plan_and_no_agent_has_two_offers(run):
    for circle in run.circles:
        open_ids = {task.id for task in circle.open_tasks()}
        assert {task.plan for task in circle.open_tasks() if task.plan} <= open_ids
        offered = [task.offered_to for task in circle.open_tasks() if task.offered_to]
        assert len(offered) == len(set(offered))


def test_the_runs_reach_offers_and_every_end_of_a_plan():
    scenes = [played(seed).scene for seed in SEEDS]
    kinds = {kind for scene in scenes for kind, *_ in history(scene)}
    assert {"task.offered", "task.offer_ended", "task.prioritized", "task.expired", "task.rework"} <= kinds
    ends = {task.state for scene in scenes for task in scene.tasks.values() if task.is_plan}
    assert {State.DONE, State.CANCELLED, State.REJECTED} <= ends
