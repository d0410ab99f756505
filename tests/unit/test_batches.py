"""Receipts and keys make a command happen once, and no order harms another in its batch."""

from datetime import timedelta

import pytest

from actors.chain.verify import verify_export
from actors.rules import decide
from actors.rules.model import blanks
from bus.contract.tasks import CreateTask
from tests.unit.scene import SPEC, refused

NOTE = {"kind": "note", "body": "Hello", "to": ["bob"]}


def order(scene, name, op="post", **arguments):
    return scene.order(scene.people[name], op, **(NOTE if op == "post" else {}) | arguments)


def codes(replies):
    return [reply["refusal"]["code"] if "refusal" in reply else "ok" for reply in replies]


def test_copies_of_a_command_happen_once(scene):
    head, post = scene.circle.head, order(scene, "ada")
    first, *others = scene.run(post, post) + scene.run(post) + scene.run(post, late=True)
    assert others == [first] * 3
    assert (scene.circle.head, scene.pointers()) == (head + 1, {"bob": ["note"]})


def test_a_retry_with_its_key_gets_the_same_result_and_no_entry(scene):
    task = scene.task("approved")
    for op, arguments in [("post", NOTE), ("create_task", SPEC), ("claim_task", {"task": task})]:
        head = scene.circle.head
        first, second, third = (order(scene, "bob", op, **arguments, key=op) for _ in range(3))
        reply, *others = scene.run(first, second) + scene.run(third, late=True)
        assert (codes([reply]), others, scene.circle.head) == (["ok"], [reply] * 2, head + 1)


def test_a_retry_may_spell_the_same_arguments_differently(scene):
    first = scene.ada.post(**NOTE, key="k")
    assert scene.ada.post(kind="Note", body="Hello", to="@Bob", reply_to=None, circle="shop", key="k") == first


def test_a_key_with_other_arguments_is_a_conflict(scene):
    scene.ada.post(**NOTE, key="k")
    with refused("conflict"):
        scene.ada.post(**NOTE | {"body": "Goodbye"}, key="k")
    with refused("conflict"):
        scene.ada.create_task(**SPEC, key="k")


def test_a_key_belongs_to_one_identity_and_lasts_seven_days(scene):
    assert scene.ada.post(**NOTE, key="k")["seq"] + 1 == scene.eve.post(**NOTE, key="k")["seq"]
    assert [receipt.expires_at for receipt in scene.batch.receipts] == [scene.now + timedelta(days=7)]


def test_a_key_returns_nothing_to_a_member_who_has_left(scene):
    scene.ada.post(**NOTE, key="k")
    scene.lena.unassign_role(identity="ada")
    with refused("not_found"):
        scene.ada.post(**NOTE, key="k")


def test_a_refusal_is_final_for_its_command_but_leaves_the_key_unused(scene):
    post = order(scene, "gus", key="k")
    assert codes(scene.run(post)) == ["forbidden"]
    scene.lena.assign_role(identity="gus")
    assert codes(scene.run(post, order(scene, "gus", key="k", body="Other"))) == ["forbidden", "ok"]


def test_a_command_past_its_deadline_is_never_applied(scene):
    post = order(scene, "ada")
    assert codes(scene.run(post, late=True) + scene.run(post)) == ["unavailable"] * 2
    assert scene.pointers() == {}


def test_an_order_sees_those_before_it_in_its_batch(scene):
    ask = scene.circle.head + 1
    replies = scene.run(order(scene, "ada", kind="ask"), order(scene, "bob", kind="answer", reply_to=ask, to=[]))
    assert codes(replies) == ["ok", "ok"]
    assert scene.pointers() == {"ada": ["answer"]}


def test_one_of_many_claims_in_a_batch_wins(scene):
    task = scene.task("approved")
    replies = scene.run(*(order(scene, "bob", "claim_task", task=task) for _ in range(32)))
    assert codes(replies) == ["ok"] + ["wrong_state"] * 31
    assert [link.entry.fact.kind for link in scene.batch.links] == ["task.claimed", "action.refused"]


def test_a_rule_that_raises_harms_no_other_order(scene, monkeypatch):
    propose = decide.RULES[CreateTask]

    def faulty(turn, command):
        propose(turn, command)
        raise KeyError(command.title)

    monkeypatch.setitem(decide.RULES, CreateTask, faulty)
    ask = scene.circle.head + 1
    proposal = order(scene, "pia", "create_task", **SPEC, from_ask=ask)
    replies = scene.run(order(scene, "ada", kind="ask"), proposal, order(scene, "eve"))
    assert codes(replies) == ["ok", "internal", "ok"]
    assert SPEC["title"] not in str(replies)
    assert (len(scene.batch.bugs), scene.tasks, scene.pointers()) == (1, {}, {"bob": ["ask", "note"]})
    assert verify_export(scene.export()).size == ask + 1


@pytest.mark.parametrize(
    ("blank", "filled"),
    [
        (blanks.quote(1), {"note": {"$quote": [2, None]}}),
        (blanks.quote(2, "note"), "Hello"),
        (blanks.quote(3), None),
        (blanks.quote(3, "note"), None),
        (blanks.listening("awake"), True),
        (blanks.listening("away"), False),
    ],
)
def test_a_receipts_blanks_are_filled_once_from_what_is_there_now(blank, filled):
    words = {1: {"note": {"$quote": [2, None]}}, 2: {"note": "Hello"}}
    assert blanks.fill({"items": [blank]}, words, {"awake"}) == {"items": [filled]}
