"""Claims, delivery and review: the conditions beside the task table's rows."""

from datetime import timedelta

import pytest

from bus.wire import stamp
from tests.unit.scene import refused

CLAIM_S = 4 * 3600


def test_a_claim_waits_until_every_predecessor_is_done(scene):
    predecessors = [scene.task("submitted"), scene.task("submitted")]
    task = scene.task("approved", depends_on=predecessors)
    for predecessor in predecessors:
        with refused("blocked", predecessor[:8]):
            scene.act(scene.bob, "claim", task)
        scene.act(scene.ada, "accept", predecessor)
    assert scene.act(scene.bob, "claim", task)["state"] == "claimed"


@pytest.mark.parametrize("action", ["release", "complete"])
def test_an_identity_holds_at_most_two_claims(scene, action):
    first, _, third = scene.task("claimed"), scene.task("claimed"), scene.task("approved")
    with refused("blocked", first[:8]):
        scene.act(scene.bob, "claim", third)
    scene.task("claimed", suggested=["eve"])
    scene.act(scene.bob, action, first)
    assert scene.act(scene.bob, "claim", third)["state"] == "claimed"


def test_a_claim_lasts_four_hours_from_its_last_renewal(scene):
    task = scene.task("approved")
    for action in ("claim", "renew"):
        assert scene.act(scene.bob, action, task)["expires_at"] == stamp(scene.now + timedelta(hours=4))
        scene.wait(hours=3)
        scene.timers.expire_claims()
        assert scene.circle.tasks[task].state == "claimed"


def test_a_circle_sets_how_long_its_claims_last(scene):
    scene.lena.set_circle(claim_s=600)
    task = scene.task("approved")
    assert scene.act(scene.bob, "claim", task)["expires_at"] == stamp(scene.now + timedelta(minutes=10))


@pytest.mark.parametrize(("after_s", "state"), [(CLAIM_S - 0.001, "claimed"), (CLAIM_S, "approved")])
def test_a_claim_expires_on_time(scene, after_s, state):
    task = scene.task("claimed")
    scene.wait(seconds=after_s - scene.step_s)
    scene.timers.expire_claims()
    assert scene.tasks[task].state == state


@pytest.mark.parametrize("action", ["complete", "renew"])
def test_a_claim_that_ran_out_is_over_before_the_timers_notice(scene, action):
    task = scene.task("claimed")
    scene.wait(hours=4)
    with refused("wrong_state", "ran out"):
        scene.act(scene.bob, action, task)
    scene.act(scene.bob, "claim", task)
    acts = [(link.entry.fact.kind, link.entry.actor) for link in scene.batch.links]
    assert acts == [("task.expired", "system"), ("task.claimed", scene.people["bob"].id)]
    assert scene.pointers() == {"ada": ["expired"]}


def test_whoever_lost_a_claim_is_told_and_cannot_submit(scene):
    task = scene.task("claimed")
    scene.wait(hours=4)
    scene.timers.expire_claims()
    scene.act(scene.lena, "reassign", task)
    assert scene.pointers() == {"bob": ["expired"], "eve": ["assigned"]}
    with refused("wrong_state"):
        scene.act(scene.bob, "complete", task)
    scene.act(scene.eve, "claim", task)
    with refused("forbidden"):
        scene.act(scene.bob, "complete", task)


@pytest.mark.parametrize("state", ["approved", "claimed", "rework"])
def test_the_ok_stands_through_a_reassignment(scene, state):
    task = scene.task(state)
    scene.act(scene.lena, "reassign", task, note="Yours now.")
    with refused("forbidden"):
        scene.act(scene.bob, "claim", task)
    assert scene.act(scene.eve, "claim", task)["note"] == "Yours now."


def test_a_delivery_has_evidence_for_every_criterion(scene):
    task = scene.task("claimed", criteria=["Fast", "Right"])
    for evidence in ([], ["a"], ["a", " "], ["a", "b", "c"]):
        with refused("invalid"):
            scene.act(scene.bob, "complete", task, evidence=evidence)
    assert scene.act(scene.bob, "complete", task, evidence=["a", "b"])["state"] == "submitted"


@pytest.mark.parametrize("verdict", ["accept", "return"])
def test_the_review_of_a_requesters_own_work_falls_to_the_lead_link(scene, verdict):
    task = scene.task("submitted", suggested=["ada"])
    assert scene.pointers() == {"lena": ["review"]}
    with refused("forbidden", "Lead Link"):
        scene.act(scene.ada, verdict, task)
    scene.act(scene.lena, verdict, task)


def test_whoever_once_held_the_claim_never_reviews_even_a_new_spec(scene):
    task = scene.task("claimed", suggested=["ada"])
    scene.act(scene.ada, "release", task)
    scene.act(scene.pia, "revise", task)
    scene.act(scene.lena, "approve", task, assign="bob", ok=True)
    scene.act(scene.bob, "claim", task)
    scene.act(scene.bob, "complete", task)
    with refused("forbidden"):
        scene.act(scene.ada, "accept", task)


def test_a_rejection_needs_a_reason_which_the_next_claim_shows(scene):
    task = scene.task("submitted")
    with refused("invalid", "reason"):
        scene.act(scene.ada, "return", task, reason=None)
    scene.act(scene.ada, "return", task, reason="No test.")
    assert scene.act(scene.bob, "claim", task)["rework"] == "No test."


def test_the_third_rejection_cancels_the_task(scene):
    task, states = scene.task("approved"), []
    for _ in range(3):
        scene.act(scene.bob, "claim", task)
        scene.act(scene.bob, "complete", task)
        states.append(scene.act(scene.ada, "return", task)["state"])
    assert states == ["rework", "rework", "cancelled"]
    assert scene.pointers() == {"lena": ["cancelled"], "bob": ["cancelled"]}


def test_a_refused_claim_and_a_release_say_what_to_do_next(scene):
    task = scene.task("claimed")
    after = scene.task("approved", depends_on=[task])
    with refused("wrong_state", "You hold it"):
        scene.act(scene.bob, "claim", task)
    assert "still assigned to you" in scene.act(scene.bob, "release", task)["notice"]
    scene.act(scene.lena, "cancel", task)
    with refused("blocked", "never be done"):
        scene.act(scene.bob, "claim", after)
