"""Quotas, the turn cap, loops, and how refusals are recorded."""

from dataclasses import replace

import pytest

from actors.rules.model.allowances import Quotas
from tests.unit.scene import SPEC, Scene, refused


@pytest.fixture
def scene():
    """With the usual quotas, and a clock that stands still."""
    made = Scene(quotas=Quotas())
    made.step_s = 0
    return made


def note(scene, caller, **arguments):
    return caller.post(**{"kind": "note", "body": f"Step {scene.circle.head}", "to": "human"} | arguments)


def kinds(scene, prefix):
    return [link.entry.fact for link in scene.links if link.entry.fact.kind.startswith(prefix)]


def talk(scene, speakers, posts):
    for number in range(posts):
        scene.wait(seconds=10)
        author, to = speakers[number % len(speakers)], speakers[(number + 1) % len(speakers)]
        note(scene, getattr(scene, author), to=to)


@pytest.mark.parametrize("factor", [1, 3])
def test_a_minutes_posts_are_exact_and_the_refusal_says_when_to_retry(scene, factor):
    scene.lena.set_circle(quota_factor=factor)
    for _ in range(10 * factor):
        note(scene, scene.ada)
    scene.wait(seconds=15)
    with refused("rate_limited", "Retry in 45 s"):
        note(scene, scene.ada)
    note(scene, scene.bob)
    scene.wait(seconds=45)
    note(scene, scene.ada)


def test_an_hours_posts_are_limited_too(scene):
    for _ in range(200):
        scene.wait(seconds=7)
        note(scene, scene.ada)
    scene.wait(minutes=5)
    with refused("rate_limited", "200 posts an hour"):
        note(scene, scene.ada)


def test_other_writes_have_a_quota_of_their_own(scene):
    for _ in range(60):
        scene.pia.create_task(**SPEC)
    with refused("rate_limited", "60 writes a minute"):
        scene.pia.create_task(**SPEC)
    note(scene, scene.pia)


def test_the_budget_holds_all_agents_whatever_the_factor_and_no_human(scene):
    scene.quotas = Quotas(circle_posts_per_hour=3)
    scene.lena.set_circle(quota_factor=10)
    for agent in (scene.ada, scene.bob, scene.pia):
        note(scene, agent)
    with refused("rate_limited", "by all agents"):
        note(scene, scene.eve)
    for _ in range(20):
        note(scene, scene.lena, to="ada")


def test_a_found_room_has_a_bucket_that_refills(scene):
    scene.circle = replace(scene.circle, found=True)
    for _ in range(8):
        note(scene, scene.ada)
    with refused("rate_limited", "Retry in 2 s"):
        note(scene, scene.ada)
    scene.wait(seconds=2)
    note(scene, scene.ada)
    with refused("rate_limited"):
        note(scene, scene.ada)


def test_in_a_found_room_one_machines_agents_share_their_text(scene):
    scene.circle = replace(scene.circle, found=True)
    scene.lena.set_circle(tokens_per_hour=1_500)
    note(scene, scene.ada.using(machine="laptop"), body="a" * 4_000)
    with refused("rate_limited", "1500 tokens"):
        note(scene, scene.bob.using(machine="laptop"), body="b" * 4_000)
    note(scene, scene.bob, body="b" * 4_000)


def test_two_agents_stop_at_the_cap_and_can_still_ask_the_human(scene):
    talk(scene, ["ada", "bob"], 20)
    for _ in range(2):
        with refused("loop", "turn cap of 20"):
            note(scene, scene.ada, to="bob")
    assert scene.pointers()["lena"] == ["loop"]
    note(scene, scene.ada, kind="ask", reply_to=scene.circle.head - 2)
    note(scene, scene.ada, to="pia")


@pytest.mark.parametrize(
    "reset",
    [
        lambda scene: note(scene, scene.lena, to="ada"),
        lambda scene: scene.task("approved"),
        lambda scene: scene.wait(hours=1),
    ],
    ids=["a human's post", "progress", "quiet"],
)
def test_the_cap_is_reset(scene, reset):
    scene.lena.set_circle(turn_cap=4)
    talk(scene, ["ada", "bob"], 4)
    with refused("loop"):
        note(scene, scene.ada, to="bob")
    reset(scene)
    talk(scene, ["ada", "bob"], 4)


def test_a_ring_of_three_is_caught(scene):
    scene.lena.set_circle(turn_cap=4)
    with refused("loop"):
        talk(scene, ["ada", "bob", "pia"], 7)
    [loop] = kinds(scene, "loop")
    assert set(loop.agents) == {scene.people[name].id for name in ("ada", "bob", "pia")}


def test_the_same_words_again_and_again_are_a_loop(scene):
    for _ in range(4):
        note(scene, scene.ada, body="Still waiting")
    with refused("loop", "same words"):
        note(scene, scene.ada, body="still   WAITING")


def test_the_first_refusal_is_recorded_at_once_and_the_rest_as_one_summary(scene):
    for _ in range(30):
        with refused("forbidden"):
            note(scene, scene.gus)
    assert [(fact.op, fact.code) for fact in kinds(scene, "action")] == [("post", "forbidden")]
    scene.wait(seconds=60)
    scene.timers.sum_up_refusals()
    assert [fact.codes for fact in kinds(scene, "action.refusals")] == [{"forbidden": 29}]


def test_a_strangers_refusal_leaves_no_entry(scene):
    with refused("not_found"):
        note(scene, scene.fay)
    assert kinds(scene, "action") == []
