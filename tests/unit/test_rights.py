"""Effective rights are the token's ceiling within the rights of the roles held. No role, no right."""

import pytest

from actors.rules.model import rights
from bus.access.identity import Right
from tests.unit.scene import SPEC, Caller, Scene, refused

CONTRIBUTOR = {"read", "post", "propose", "claim", "review", "artifact", "reserve", "govern"}
HUMAN_ONLY = {"approve", "moderate", "manage"}
ROLES = {
    "lead-link": CONTRIBUTOR | {"facilitate", "record"} | HUMAN_ONLY,
    "facilitator": CONTRIBUTOR | {"facilitate"},
    "secretary": CONTRIBUTOR | {"record"},
    "contributor": CONTRIBUTOR,
    "guest": {"read"},
}


def on_task(state, action):
    def prepare(scene):
        task = scene.task("proposed" if action == "ok" else state)
        if action == "ok":
            scene.act(scene.lena, "approve", task)
        return lambda caller: scene.act(caller, action, task)

    return prepare


def command(op, **arguments):
    def prepare(scene):
        scene.lena.define_role(role="spare", rights=["read"])
        return lambda caller: getattr(caller, op)(**arguments)

    return prepare


def from_ask(scene):
    ask = scene.ada.post(kind="ask", body="Why?")["seq"]
    return lambda caller: caller.task_from_ask(from_ask=ask)


ACTS = {  # the right that it needs, who stands in the place to do it, and how to prepare it
    "post": ("post", "eve", command("post", kind="note", body="Hello")),
    "propose": ("propose", "eve", command("create_task", **SPEC)),
    "propose from an ask": ("propose", "eve", from_ask),
    "revise": ("propose", "pia", on_task("proposed", "revise")),
    "cancel": ("propose", "ada", on_task("proposed", "cancel")),
    "claim": ("claim", "bob", on_task("approved", "claim")),
    "renew": ("claim", "bob", on_task("claimed", "renew")),
    "release": ("claim", "bob", on_task("claimed", "release")),
    "complete": ("claim", "bob", on_task("claimed", "complete")),
    "accept": ("review", "ada", on_task("submitted", "accept")),
    "return": ("review", "ada", on_task("submitted", "return")),
    "approve": ("approve", "hugo", on_task("proposed", "approve")),
    "ok": ("approve", "hugo", on_task("approved", "ok")),
    "reject": ("approve", "hugo", on_task("proposed", "reject")),
    "reassign": ("approve", "hugo", on_task("approved", "reassign")),
    "revise for another": ("approve", "hugo", on_task("proposed", "revise")),
    "review for another": ("approve", "hugo", on_task("submitted", "accept")),
    "cancel for another": ("approve", "hugo", on_task("proposed", "cancel")),
    "change settings": ("manage", "hugo", command("set_circle", terminal_ok=False)),
    "define a role": ("manage", "hugo", command("define_role", role="boss", rights=["approve"])),
    "end a role": ("manage", "hugo", command("end_role", role="spare")),
    "assign a role": ("manage", "hugo", command("assign_role", identity="fay")),
    "unassign a role": ("manage", "hugo", command("unassign_role", identity="gus")),
}
every_act = pytest.mark.parametrize(("right", "name", "prepare"), ACTS.values(), ids=ACTS)


def give_only(scene, name, granted):
    scene.lena.define_role(role="custom", rights=sorted(granted))
    scene.lena.assign_role(identity=name, role="custom")
    if name != "hugo":
        scene.lena.unassign_role(identity=name, role="contributor")


@pytest.mark.parametrize(("role", "expected"), ROLES.items())
def test_a_built_in_role_gives_its_rights_and_no_others(scene, role, expected):
    scene.lena.assign_role(identity="hugo", role=role)
    hugo = scene.people["hugo"]
    held = scene.circle.roles_of(hugo.id)
    assert rights.effective(hugo, held) == expected
    for right in Right:
        if right in expected:
            rights.require(right, hugo, held)
        else:
            with refused("forbidden", right):
                rights.require(right, hugo, held)


@every_act
def test_one_right_is_enough(scene, right, name, prepare):
    act = prepare(scene)
    give_only(scene, name, {right})
    act(getattr(scene, name).using(ceiling=frozenset({Right(right)})))
    assert scene.batch.links


@every_act
def test_no_other_right_stands_in_for_it(scene, right, name, prepare):
    act = prepare(scene)
    give_only(scene, name, set(Right) - {right})
    with refused("forbidden"):
        act(getattr(scene, name))


@every_act
def test_the_tokens_ceiling_caps_what_roles_give(scene, right, name, prepare):
    act = prepare(scene)
    give_only(scene, name, set(Right))
    with refused("forbidden"):
        act(getattr(scene, name).using(ceiling=frozenset(Right) - {right}))


@every_act
def test_without_a_role_the_circle_does_not_exist(scene, right, name, prepare):
    act = prepare(scene)
    if name != "hugo":
        scene.lena.unassign_role(identity=name)
    for stranger in (scene.people[name], Scene(seed=1).people[name]):
        with refused("not_found", "no such circle"):
            act(Caller(scene, stranger))


@pytest.mark.parametrize("act", [act for act, (right, _, _) in ACTS.items() if right in HUMAN_ONLY])
def test_no_role_lets_an_agent_do_a_humans_part(scene, act):
    attempt = ACTS[act][2](scene)
    give_only(scene, "eve", set(Right))
    with refused("forbidden"):
        attempt(scene.eve)


def test_an_agent_whose_role_says_approve_is_never_asked_to(scene):
    give_only(scene, "eve", set(Right))
    eve = scene.people["eve"]
    assert rights.effective(eve, scene.circle.roles_of(eve.id)) == set(Right) - HUMAN_ONLY
    assert scene.pointers(scene.task()) == {"lena": ["approval"]}
