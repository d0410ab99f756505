"""Who gets a pointer, and when it goes."""

import pytest

from tests.unit.scene import SPEC, refused


@pytest.mark.parametrize(
    ("kind", "to", "pointed"),
    [
        ("ask", ["bob", "eve"], ["bob", "eve"]),
        ("ask", [], ["lena"]),
        ("ask", ["human"], ["lena"]),
        ("ask", ["human", "lena", "ada"], ["lena"]),
        ("answer", [], ["pia"]),
        ("answer", ["bob", "pia"], ["pia", "bob"]),
        ("handoff", ["bob"], ["bob"]),
        ("claim", [], []),
        ("claim", ["bob"], ["bob"]),
        ("note", [], []),
        ("note", ["gus"], ["gus"]),
        ("ack", [], []),
        ("ack", ["bob", "human"], []),
    ],
)
def test_each_kind_of_post_points_at_its_audience(scene, kind, to, pointed):
    ask = scene.pia.post(kind="ask", body="Why?", to=["ada"])["seq"]
    result = scene.ada.post(kind=kind, body="Text", to=to, reply_to=ask)
    assert scene.pointers() == {name: [kind] for name in pointed}
    assert result["recipients"] == [{"name": name, "listening": False} for name in pointed]
    assert result["seq"] == ask + 1


def test_a_pointer_holds_only_where_to_look(scene):
    seq = scene.ada.post(kind="ask", body="Why?")["seq"]
    [pointer] = [addressed.pointer for addressed in scene.inbox]
    assert pointer == {"id": pointer["id"], "circle": scene.circle.id, "seq": seq, "reason": "ask", "task": None}


@pytest.mark.parametrize(
    ("facilitators", "to", "pointed"),
    [(["fay", "eve"], [], ["fay", "eve"]), (["fay"], ["human"], ["lena"]), (["ada"], [], ["lena"])],
)
def test_facilitators_get_the_asks_that_others_address_to_nobody(scene, facilitators, to, pointed):
    for name in facilitators:
        scene.lena.assign_role(identity=name, role="facilitator")
    scene.ada.post(kind="ask", body="Why?", to=to)
    assert scene.pointers() == {name: ["ask"] for name in pointed}


def test_an_unknown_recipient_is_refused_with_the_nearest_name(scene):
    with refused("not_found", "Did you mean lena"):
        scene.ada.post(kind="ask", body="Why?", to=["bob", "lean"])


@pytest.mark.parametrize("kind", ["ask", "handoff"])
def test_nobody_asks_or_hands_off_to_themselves(scene, kind):
    with refused("invalid"):
        scene.ada.post(kind=kind, body="Why?", to=["ada"])


@pytest.mark.parametrize(("seq", "code"), [(0, "not_found"), (999, "not_found"), (1, "invalid")])
def test_a_reply_is_to_a_post(scene, seq, code):
    with refused(code):
        scene.ada.post(kind="answer", body="Yes", reply_to=seq)


def test_replies_stay_in_the_thread_of_the_first_post(scene):
    first = seq = scene.ada.post(kind="ask", body="Why?")["seq"]
    for caller in (scene.bob, scene.ada, scene.eve):
        seq = caller.post(kind="note", body="More", reply_to=seq)["seq"]
        assert scene.entries[seq].fact.thread == first


@pytest.mark.parametrize(
    ("to", "by", "kind", "left"),
    [
        ([], "eve", "answer", {"ada": ["answer"]}),
        (["bob", "eve"], "bob", "answer", {"eve": ["ask"], "ada": ["answer"]}),
        (["bob", "eve"], "bob", "ack", {"eve": ["ask"]}),
        (["bob", "eve"], "ada", "answer", {}),
        (["human"], "hugo", "answer", {"ada": ["answer"]}),
        (["human"], "bob", "answer", {"lena": ["ask"], "hugo": ["ask"], "ada": ["answer"]}),
    ],
)
def test_an_asks_pointer_stays_with_whoever_still_owes_an_answer(scene, to, by, kind, left):
    scene.lena.assign_role(identity="hugo", role="lead-link")
    ask = scene.ada.post(kind="ask", body="Why?", to=to)["seq"]
    getattr(scene, by).post(kind=kind, body="Because", reply_to=ask)
    assert scene.pointers() == left


def test_the_pointer_follows_a_task_from_ask_to_sign_off(scene):
    ask = scene.ada.post(kind="ask", body="Why?", to=["pia"])["seq"]
    task = scene.pia.create_task(**SPEC, from_ask=ask)["task"]
    assert scene.pointers() == {"lena": ["approval"]}
    for caller, action, pointers in [
        (scene.lena, "approve", {}),
        (scene.lena, "ok", {"bob": ["assigned"]}),
        (scene.bob, "claim", {}),
        (scene.bob, "complete", {"ada": ["review"]}),
        (scene.ada, "return", {"bob": ["rework"]}),
        (scene.bob, "claim", {}),
        (scene.bob, "complete", {"ada": ["review"]}),
        (scene.ada, "accept", {}),
    ]:
        scene.act(caller, action, task)
        assert scene.pointers() == pointers, action


@pytest.mark.parametrize(
    ("state", "by", "action", "pointers"),
    [
        ("proposed", "pia", "revise", {"lena": ["approval"]}),
        ("proposed", "lena", "reject", {"ada": ["rejected"], "pia": ["rejected"]}),
        ("approved", "pia", "revise", {"lena": ["approval"]}),
        ("approved", "lena", "reassign", {"eve": ["assigned"]}),
        ("approved", "ada", "cancel", {"lena": ["cancelled"]}),
        ("approved", "lena", "cancel", {"ada": ["cancelled"]}),
        ("claimed", "bob", "release", {"ada": ["released"]}),
        ("claimed", "lena", "reassign", {"bob": ["reassigned"], "eve": ["assigned"]}),
        ("submitted", "lena", "accept", {}),
        ("submitted", "lena", "cancel", {"bob": ["cancelled"]}),
        ("rework", "lena", "reassign", {"eve": ["assigned"]}),
        ("rework", "lena", "cancel", {"ada": ["cancelled"]}),
    ],
)
def test_an_action_voids_old_pointers_and_tells_those_concerned(scene, state, by, action, pointers):
    scene.act(getattr(scene, by), action, scene.task(state))
    assert scene.pointers() == pointers


@pytest.mark.parametrize(("action", "reason"), [("accept", "done"), ("cancel", "cancelled")])
def test_an_asker_who_does_not_review_is_told_how_its_task_ended(scene, action, reason):
    scene.act(scene.lena, action, scene.task("submitted", reviewer="lena"))
    assert scene.pointers()["ada"] == [reason]


def test_expiry_tells_assignee_and_requester(scene):
    scene.task("claimed")
    scene.wait(hours=4)
    scene.timers.expire_claims()
    assert scene.pointers() == {"bob": ["expired", "assigned"], "ada": ["expired"]}


def test_a_rejection_leaves_no_older_pointer_to_the_task(scene):
    task = scene.task("claimed")
    scene.wait(hours=4)
    scene.timers.expire_claims()
    scene.act(scene.pia, "revise", task)
    scene.act(scene.lena, "reject", task)
    assert scene.pointers() == {"ada": ["rejected"], "pia": ["rejected"]}


@pytest.mark.parametrize("assignee", ["eve", "ada"], ids=["a bystander", "the predecessor's reviewer"])
def test_the_assignee_is_pointed_once_the_predecessor_is_done(scene, assignee):
    first = scene.task("submitted")
    task = scene.task("approved", depends_on=[first], suggested=[assignee])
    assert scene.pointers(task) == {}
    scene.act(scene.ada, "accept", first)
    assert scene.pointers(task) == {assignee: ["assigned"]}


def test_waiving_the_ok_points_the_assignee_and_restoring_it_takes_that_back(scene):
    scene.act(scene.lena, "approve", scene.task())
    scene.lena.set_circle(terminal_ok=False)
    assert scene.pointers() == {"bob": ["assigned"]}
    scene.lena.set_circle(terminal_ok=True)
    assert scene.pointers() == {"lena": ["terminal_ok"]}


def test_a_cancellation_tells_the_human_and_the_assignees_of_dependants(scene):
    first = scene.task("claimed")
    task = scene.task("approved", depends_on=[first], suggested=["eve"])
    scene.act(scene.ada, "cancel", first)
    assert scene.pointers(task) == {"lena": ["stranded"], "eve": ["stranded"]}
    scene.act(scene.pia, "revise", task, depends_on=[])
    assert scene.pointers(task) == {"lena": ["approval"]}


def test_a_member_who_leaves_loses_every_pointer_and_the_human_takes_over(scene):
    scene.task("submitted")
    scene.task("approved", suggested=["ada"])
    scene.eve.post(kind="note", body="Look", to=["ada"])
    scene.lena.unassign_role(identity="ada")
    assert {name: sorted(reasons) for name, reasons in scene.pointers().items()} == {"lena": ["review", "stranded"]}
