"""Plans and the pool, in the cases that need no servers."""

import pytest

from actors.rules.presence import Condition
from actors.rules.tasks.dispatch import dispatch
from bus.contract.fleet import Presence
from tests.unit.scene import SPEC, Scene, refused

WORDS = {"title": "Build it", "requirement": "All of it", "criteria": ["It works"]}


def plan_of(scene, *names, **more):
    """Ada's plan for Bob, and then its steps."""
    made = scene.ada.create_task(**SPEC | more, steps=[WORDS | {"name": name} for name in names])
    return made["task"], *(step["task"] for step in made["steps"])


def pooled(scene, **more):
    task = scene.ada.create_task(**SPEC | {"suggested": []} | more)["task"]
    scene.act(scene.lena, "approve", task, ok=True)
    return task


def finish(scene, step):
    for caller, action in ((scene.bob, "claim"), (scene.bob, "complete"), (scene.ada, "accept")):
        scene.act(caller, action, step)


@pytest.mark.parametrize("actions", [["cancel"], ["revise", "cancel"]])
def test_an_agent_does_not_sign_off_a_plan_from_which_it_dropped_a_step(scene, actions):
    plan, first, second = plan_of(scene, "api", "ui")
    scene.act(scene.lena, "approve", plan, ok=True)
    finish(scene, first)
    for action in actions:
        scene.act(scene.ada, action, second)
    with refused("forbidden", "one of its steps was not done"):
        scene.act(scene.ada, "accept", plan)
    assert scene.pointers(plan) == {"lena": ["review"]}


def test_an_agent_cannot_cancel_the_rework_that_a_human_asked_for_and_then_sign_off(scene):
    plan, step = plan_of(scene, "api")
    scene.act(scene.lena, "approve", plan, ok=True)
    finish(scene, step)
    scene.act(scene.lena, "return", plan)
    scene.act(scene.ada, "cancel", scene.tasks[plan].steps[-1])
    with refused("forbidden", "one of its steps was not done"):
        scene.act(scene.ada, "accept", plan)


def test_a_step_that_was_struck_out_before_the_approval_is_not_missed(scene):
    plan, first, second = plan_of(scene, "api", "ui")
    scene.act(scene.lena, "cancel", second)
    scene.act(scene.lena, "approve", plan, ok=True)
    finish(scene, first)
    assert scene.act(scene.ada, "accept", plan)["state"] == "done"


def test_the_asker_hears_when_its_plan_ends_with_its_last_step(scene):
    plan, step = plan_of(scene, "api", from_ask=scene.pia.post(kind="ask", body="Who can?")["seq"])
    scene.act(scene.lena, "cancel", step)
    assert scene.pointers(plan) == {"pia": ["cancelled"]}


def test_an_added_step_has_its_plans_priority(scene):
    plan, _ = plan_of(scene, "api", priority=0)
    assert scene.tasks[scene.ada.create_task(**SPEC, plan=plan)["task"]].priority == 0


def test_finding_no_task_is_not_recorded_and_names_the_claims_to_go_on_with(scene):
    with refused("not_found", "End your turn"):
        scene.bob.claim_task()
    assert scene.batch.links == []
    task = scene.task("claimed")
    with refused("not_found", f"Go on with {task[:8]}"):
        scene.bob.claim_task()


def test_an_agent_is_not_handed_the_task_that_it_asked_to_pass_on(scene):
    scene.bob.update_task(task=scene.task("approved"), action="delegate", to="eve")
    task = pooled(scene)
    assert scene.bob.claim_task()["task"] == task


def test_an_agent_gets_other_work_before_the_task_that_it_gave_up(scene):
    dropped, other = pooled(scene, priority=0), pooled(scene)
    scene.act(scene.bob, "claim", dropped)
    scene.act(scene.bob, "release", dropped)
    assert [scene.bob.claim_task()["task"] for _ in range(2)] == [other, dropped]


def test_between_circles_the_ready_task_that_has_waited_longest_is_offered_first():
    one, other = Scene(1), Scene(2)
    taken, oldest = pooled(one), pooled(one)
    other.wait(hours=1)
    pooled(other)
    one.wait(hours=2)
    one.eve.claim_task(task=taken)
    other.circle.members.update(one.circle.members)

    def roster(agent, _):
        return Condition(Presence.IDLE if agent == one.people["bob"].id else Presence.WORKING, listening=True)

    assert [move.task for _, move in dispatch([one.circle, other.circle], roster, set(), one.now)] == [oldest]
