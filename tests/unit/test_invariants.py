"""Random commands by everyone in two tenants, on a circle of each. A seed replays its run exactly."""

import random
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache

import pytest

from actors.chain.entry import Entry
from actors.chain.kinds import KINDS
from actors.chain.verify import verify_export
from actors.rules.model.allowances import Quotas
from actors.rules.model.evolve import evolve
from actors.rules.model.state import Circle, Tension
from actors.rules.tasks.duties import duties
from bus.access.identity import Right
from bus.contract.states import State
from bus.refusals import Tried
from bus.wire import dumps, loads
from tests.unit.scene import AGENTS, HUMANS, Scene

SEEDS = range(8)
BATCHES = 600
MARKER = "MARKER"  # in everything that anyone writes
DUTIES = {"approval", "terminal_ok", "assigned", "rework", "review", "stranded", "delegation"}
# These are written outside an actor, or need a shared circle.
OUT_OF_REACH = {"circle.created", "circle.restored", "circle.shared", "circle.unshared", "task.endorsed"}
# These need the directory or other circles. `test_people_model.py` reaches them.
OUT_OF_REACH |= {"circle.renamed", "circle.archived", "circle.taken_over", "member.renamed", "member.removed"}
OUT_OF_REACH |= {"task.offered", "task.offer_ended", "task.prioritized"}  # `test_plans_model.py` reaches these
OUT_OF_REACH |= {"circle.reopened"}  # `test_rooms.py` reaches it
CHECKER, COMMIT = "00000000-0000-4000-8000-000000000000", "c" * 40
NEXT_MOVES = {
    "proposed": ["approve"] * 7 + ["reject"] * 2,
    "approved": ["claim", "claim", "ok"],
    "claimed": ["complete"],
    "submitted": ["accept", "return", "return", "check", "check"],
    "rework": ["claim"],
}


class Run:
    """Mostly sensible moves, so that tasks get far, with every part of each left to chance now and then."""

    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.scenes = [Scene(f"{seed} {tenant}", Quotas(turn_cap=4, repeats=2)) for tenant in ("ours", "theirs")]
        self.everyone = [person for scene in self.scenes for person in scene.people.values()]
        for scene in self.scenes:
            scene.lena.define_role(role="almighty", rights=list(Right))
            scene.lena.set_circle(consent_s=60)
            scene.lena.assign_role(identity="eve", role="almighty")
        self.steps = []  # scene, orders, replies, batch, inbox
        for left in reversed(range(BATCHES)):
            scene = self.dice.choice(self.scenes)
            if self.chance(0.04):
                scene.wait(hours=4)
            orders = [self.order(scene) for _ in range(self.dice.choice([1, 1, 1, 2, 4]))]
            if left == 10:
                orders.append(scene.order(None, "close_room", pull=7))
            replies = scene.run(*orders)
            self.steps.append((scene, orders, replies, scene.batch, scene.inbox))

    def chance(self, probability):
        return self.dice.random() < probability

    def text(self):
        return f"{MARKER} {self.dice.randrange(3)}"

    def body(self):
        return self.text() + (" amqp://app:hunter22@mq" if self.chance(0.1) else "")

    def some(self, items, least, most):
        return self.dice.sample(list(items), min(len(items), self.dice.randint(least, most)))

    def order(self, scene):
        on_task = scene.tasks and self.chance(0.7)
        likely, op, arguments = self.task_command(scene) if on_task else self.other_command(scene)
        people = {person.id: person for person in scene.people.values()} | scene.people
        person = people.get(likely) if likely and self.chance(0.8) else self.dice.choice(self.everyone)
        if person and self.chance(0.1):
            person = replace(person, browser=self.chance(0.5), ceiling=frozenset(self.some(Right, 6, 13)))
        return scene.order(person, op, **arguments, key=self.text() if self.chance(0.03) else None)

    def spec(self, scene):
        return {
            "type": self.dice.choice(["work", "work", "question"]),
            "title": self.text(),
            "requirement": self.text(),
            "criteria": [self.text()],
            "suggested": self.some(AGENTS[:4], 1, 2),
            "depends_on": self.some(scene.circle.tasks, 1, 2) if self.chance(0.3) else [],
        }

    def task_command(self, scene):
        pick = self.dice.choice
        task = pick((self.chance(0.95) and list(scene.circle.open_tasks())) or list(scene.tasks.values()))
        seen = {"spec_hash": task.spec_hash if self.chance(0.9) else pick(list(scene.tasks.values())).spec_hash}
        reviewer, why = pick([task.requester, task.requester, task.assignee, "lena"]), {"reason": self.text()}
        ruled = {"agent": task.worker, "by": scene.people["lena"].id, "prompt_hash": task.spec_hash}
        seen_by = {"checker": CHECKER, "task": task.id}
        moves = {
            "revise": (task.proposer, "update_task", {"action": "revise", **self.spec(scene)}),
            "approve": ("lena", "approve_task", seen | {"ok": self.chance(0.6), "note": self.text()}),
            "ok": ("lena", "ok_task", seen),
            "reject": ("lena", "reject_task", seen | why),
            "reassign": ("lena", "reassign_task", {"assign": pick(AGENTS), "note": self.text()}),
            "claim": (task.assignee, "claim_task", {}),
            "renew": (task.assignee, "update_task", {"action": "renew"}),
            "note": (task.assignee, "update_task", {"action": "note"} | why),
            "rule": ("the clock", "record_ruling", {"task": task.id, "verdict": "deny"} | ruled),
            "release": (task.assignee, "update_task", {"action": "release"} | why),
            "complete": (
                task.assignee,
                "complete_task",
                {"evidence": [self.text()], "commit": pick([COMMIT, COMMIT, None])},
            ),
            "check": (
                "the clock",
                "record_check",
                seen_by | {"delivery": task.submission or 0, "found": self.finding()},
            ),
            "hand on": (reviewer, "update_task", {"action": "delegate", "to": pick(AGENTS + HUMANS)}),
            "accept": (reviewer, "review_task", {"verdict": "accept"}),
            "return": (reviewer, "review_task", {"verdict": "reject"} | why),
            "delegate": (task.assignee, "update_task", {"action": "delegate", "to": pick(AGENTS[:4])} | why),
            "decline": ("lena", "decline_delegation", why),
            "cancel": (task.requester, "update_task", {"action": "cancel"} | why),
        }
        likely, op, arguments = moves[pick((self.chance(0.6) and NEXT_MOVES.get(task.state)) or list(moves))]
        foreign = [id_ for other in self.scenes if other is not scene for id_ in other.tasks]
        return likely, op, {"task": pick(foreign) if foreign and self.chance(0.02) else task.id[:8], **arguments}

    def finding(self):
        check = {"name": "test", "exit_code": int(self.chance(0.3)), "ms": 1, "output": self.text()}
        found = {"commit": COMMIT, "concerns": self.some(["deletes_tests"], 0, 1), "findings": {"checks": [check]}}
        return found if self.chance(0.9) else None

    def checking(self, scene):
        done = [task.id for task in scene.tasks.values() if task.state == "done" and task.check] or [CHECKER]
        return self.dice.choice(
            [
                ("lena", "seat_checker", {"checker": CHECKER, "repo": "shop", "repo_id": "0" * 16}),
                ("lena", "remove_checker", {"checker": CHECKER}),
                ("the clock", "record_landing", {"checker": CHECKER, "task": done[-1], "commit": COMMIT}),
            ]
        )

    def other_command(self, scene):
        pick, names = self.dice.choice, AGENTS + HUMANS
        asks = [seq for seq, entry in scene.entries.items() if entry.fact.kind == "post.ask"]
        seq = pick(asks[-3:]) if asks and self.chance(0.8) else self.dice.randrange(scene.circle.head + 2)
        held = [seq for seq, content in scene.stored.items() if content.quarantined]
        role = pick(["contributor", "contributor", "facilitator", "guest", "lead-link", "custom", "custom"])
        kind = pick(["ask", "ask", "answer", "handoff", "claim", "note", "ack"])
        post = {"kind": kind, "body": self.body(), "to": self.some([*names, "human"], kind == "handoff", 2)}
        reply = {"reply_to": seq if kind in ("answer", "ack") else None}
        paths = self.some([f"{MARKER}/**", f"{MARKER}/a", "b"], 1, 2)
        stopped = {"by": scene.people["lena"].id, "agents": [scene.people[pick(AGENTS)].id]}
        return pick(
            [
                *[(pick(names), "post", post | reply)] * 5,
                *[(pick(names), "create_task", self.spec(scene) | {"from_ask": pick([seq, None, None])})] * 5,
                ("lena", "task_from_ask", {"from_ask": seq}),
                (pick(AGENTS), "report_attempt", {"tried": pick(list(Tried))}),
                ("the clock", "expire_claims", {}),
                ("the clock", "tell_stopped", stopped | {"message": self.text()}),
                ("lena", pick(["erase_content", "release_content", "release_content"]), {"seq": pick([seq, *held])}),
                *[("ada", "post", {"kind": "note", "body": MARKER, "to": "bob"})] * 2,
                ("lena", "set_circle", {"terminal_ok": self.chance(0.7)}),
                *[self.governing(scene)] * 3,
                *[self.checking(scene)] * 2,
                (pick(names), "put_artifact", {"name": pick("ab"), "content": self.body()}),
                ("bob", "reserve", {"action": pick(["reserve", "reserve", "renew", "release"]), "paths": paths}),
                ("lena", "define_role", {"role": "custom", "rights": self.some(Right, 1, 13)}),
                *[("lena", "assign_role", {"identity": pick(names), "role": role})] * 3,
                pick(
                    [
                        ("lena", "end_role", {"role": "custom"}),
                        ("lena", "unassign_role", {"identity": pick(names[:-2]), "role": pick([role, None])}),
                    ]
                ),
            ]
        )

    def governing(self, scene):
        tension = self.dice.choice([*scene.circle.tensions.values()] or [Tension(1, "ada")])
        about, proposal = {"tension": tension.seq, "text": self.text()}, tension.proposal
        change = self.dice.choice(
            [{"policy": {"terminal_ok": True}}, {"role": "custom", "rights": self.some(Right, 1, 3)}]
        )
        return self.dice.choice(
            [
                ("ada", "govern", {"action": "propose", "text": self.text()} | change),
                ("bob", "govern", {"action": self.dice.choice(["object", "withdraw"])} | about),
                ("ada", "govern", {"action": "withdraw"} | about),
                (
                    "lena",
                    "adopt_proposal",
                    {"tension": tension.seq, "proposal_hash": proposal.hash if proposal else "0" * 64},
                ),
            ]
        )


played = cache(Run)


@pytest.fixture(params=SEEDS)
def run(request):
    return played(request.param)


def history(scene):
    """Each entry as an auditor reads it: from the export, with no help from the rules."""
    return [(line["entry"]["kind"], line["entry"]["actor"], line["entry"]["data"]) for line in exported(scene)]


def exported(scene):
    return [loads(line) for line in scene.export()[1:]]


def test_no_claim_without_a_humans_approval_and_ok_of_that_hash(run):
    for scene in run.scenes:
        humans = {scene.people[name].id for name in HUMANS}
        tasks, terminal_ok = {}, True
        for kind, actor, data in history(scene):
            task = tasks.get(data.get("task"))
            if kind in (
                "task.approved",
                "task.ok",
                "task.reassigned",
                "circle.set",
                "role.assigned",
                "proposal.adopted",
            ):
                assert actor in humans
            match kind:
                case "circle.set":
                    terminal_ok = data.get("terminal_ok", terminal_ok)
                case "task.proposed" | "task.revised":
                    tasks[data["task"]] = dict(data)
                case "task.approved" | "task.ok" | "task.done" | "task.reassigned":
                    task |= {kind: data["spec_hash"], "assignee": data.get("assignee", task.get("assignee"))}
                case "task.claimed":
                    assert data["spec_hash"] == task["spec_hash"] == task["task.approved"]
                    assert actor == task["assignee"]
                    assert all("task.done" in tasks[id_] for id_ in task["depends_on"])
                    if terminal_ok and task["type"] == "work":
                        assert task["task.ok"] == task["spec_hash"]


def test_no_browser_gives_an_ok(run):
    for _, orders, _, batch, _ in run.steps:
        from_browsers = {order.id for order in orders if order.principal and order.principal.browser}
        seqs = {seq for receipt in batch.receipts if receipt.command in from_browsers for seq in receipt.seqs}
        assert all(link.entry.fact.kind != "task.ok" for link in batch.links if link.entry.seq in seqs)


def test_nobody_reviews_a_task_whose_claim_they_held(run):
    for scene in run.scenes:
        holders = defaultdict(set)
        for kind, actor, data in history(scene):
            if kind == "task.claimed":
                holders[data["task"]].add(actor)
            elif kind in ("task.done", "task.rework"):
                assert holders[data["task"]]
                assert actor not in holders[data["task"]]


def test_where_there_is_a_checker_an_agent_signs_off_only_work_that_passed(run):
    for scene in run.scenes:
        humans, checked, work, passed = {scene.people[name].id for name in HUMANS}, False, set(), set()
        for kind, actor, data in history(scene):
            if kind.startswith("checker."):
                checked = kind == "checker.added"
            elif kind in ("task.proposed", "task.revised"):
                work = work | {data["task"]} if data["type"] == "work" else work - {data["task"]}
            elif kind == "task.checked" and data["exit_codes"] == [0] and "concerns" not in data:
                passed.add(data["submission"])
            elif kind == "task.done" and checked and data["task"] in work and actor not in humans:
                assert data["submission"] in passed


def test_there_is_one_chain_and_it_implies_the_state(run):
    for scene in run.scenes:
        assert verify_export(scene.export()).head == scene.circle.head_hash
        circle = Circle(scene.circle.id, "", "")
        for line in exported(scene):
            circle = evolve(circle, Entry.from_json(line["entry"]), line["hash"], line["content"])
        assert circle == replace(scene.circle, tasks=scene.tasks)


def test_no_pointer_entry_receipt_or_refusal_holds_content(run):
    for *_, batch, _ in run.steps:
        state = str(replace(batch.circle, reservations={}))  # their paths are loaded from the content, and not stored
        kept = dumps([batch.pointers, batch.voids, batch.receipts, state])
        assert MARKER.encode() not in kept + b"".join(link.canonical for link in batch.links)
    assert all(MARKER in str(scene.words) for scene in run.scenes)


def test_strangers_and_other_tenants_all_get_the_same_not_found(run):
    answers = Counter()
    for scene, orders, replies, batch, _ in run.steps:
        joined = {link.entry.fact.identity for link in batch.links if link.entry.fact.kind == "role.assigned"}
        for order, reply in zip(orders, replies, strict=True):
            if order.principal and order.principal.id not in joined | set(batch.before.members):
                answers[order.principal.tenant == scene.circle.tenant, dumps(reply)] += 1
    assert {ours for ours, _ in answers} == {True, False}
    [answer] = {answer for _, answer in answers}
    assert loads(answer)["refusal"]["code"] == "not_found"


def test_nothing_of_one_tenant_shows_in_the_other(run):
    for scene, other in (run.scenes, run.scenes[::-1]):
        shown = str(
            [scene.export(), [(replies, batch.pointers) for s, _, replies, batch, _ in run.steps if s is scene]]
        )
        assert not [person.name for person in other.people.values() if person.id in shown]


def test_rules_raise_nothing_but_refusals(run):
    for *_, batch, _ in run.steps:
        for bug in batch.bugs:
            raise bug


def test_open_pointers_match_the_duties(run):
    for scene, _, _, batch, inbox in run.steps:
        circle = batch.circle
        assert {addressed.identity for addressed in inbox} <= set(circle.members)
        pointed = [(a.identity, a.pointer["reason"], a.pointer["task"]) for a in inbox if a.pointer["reason"] in DUTIES]
        due = list(duties(circle, circle.open_tasks()))
        # A duty that comes of one's own last act on that task needs no pointer.
        unasked = {duty[:3] for duty in due if scene.entries[duty.as_of].actor != duty.identity}
        assert unasked <= set(pointed) <= {duty[:3] for duty in due}
        assert len(pointed) == len(set(pointed))


def test_each_run_reaches_every_task_state(run):
    assert {task.state for *_, batch, _ in run.steps for task in batch.circle.tasks.values()} == set(State)


def test_the_runs_reach_every_kind_of_entry_and_the_refusals_that_matter():
    steps = [step for seed in SEEDS for step in played(seed).steps]
    refusals = [reply["refusal"] for _, _, replies, _, _ in steps for reply in replies if "refusal" in reply]
    assert {link.entry.fact.kind for *_, batch, _ in steps for link in batch.links} | OUT_OF_REACH == set(KINDS)
    assert {"invalid", "not_found", "forbidden", "conflict", "wrong_state", "stale_spec", "blocked"} <= {
        refusal["code"] for refusal in refusals
    }
    for guard in ("held this task's claim", "human's terminal ok", "browser cannot", "Only a human can approve"):
        assert any(guard in refusal["message"] for refusal in refusals), guard
