"""Legal commands at the edges of what the rules allow."""

from dataclasses import replace

import pytest

from actors.rules.batch import Batch
from actors.rules.model.lookup import Lookup
from actors.rules.model.state import Member
from bus import limits
from bus.access.identity import Kind
from bus.contract.base import result_of
from bus.wire import dumps
from tests.unit.scene import refused


def test_a_set_may_hold_the_last_character_there_is(scene):
    scene.bob.reserve(paths=["[\U0010ffff]x"])
    assert scene.eve.reserve(paths=["[a-c]y"])["reservations"]


def test_globs_that_are_slow_to_compare_are_refused_and_plain_ones_still_pass(scene):
    def knotty(letter):
        return [f"*/{{a,b}}{{c,d}}{{e,f}}{{g,h}}*{letter}{number}" for number in range(limits.GLOBS)]

    scene.bob.reserve(paths=knotty("x")[:15])
    with refused("blocked", "fewer or plainer"):
        scene.eve.reserve(paths=knotty("y"))
    assert scene.eve.reserve(paths=[f"src/{number}.py" for number in range(limits.GLOBS)])["reservations"]


@pytest.mark.parametrize("content", [[2**70], {"text": "\ud800"}])
def test_parsed_json_that_cannot_be_written_again_is_refused(scene, content):
    with refused("invalid", "as a string"):
        scene.bob.put_artifact(name="data.json", type="json", content=content)


def test_closing_a_room_drops_its_tensions_since_nobody_could_settle_them(scene):
    scene.bob.govern(action="propose", text="Too few posts", policy={"quota_factor": 2})
    scene.timers.close_room(pull=7)
    assert (scene.circle.tensions, scene.pointers()) == ({}, {})


def test_an_ask_to_a_full_room_has_a_result_that_fits(scene):
    crowd = [
        Member(scene.new_id(), f"{number:032}", Kind.AGENT, ("contributor",)) for number in range(limits.MEMBERS - 6)
    ]
    scene.circle = replace(scene.circle, found=True, members=scene.circle.members | {each.id: each for each in crowd})
    result = scene.lena.post(kind="ask", body="Anyone?")
    assert len(dumps(result)) <= limits.RESULT_BYTES
    assert len(result["recipients"]) + result["more_recipients"] == len(scene.inbox) == limits.MEMBERS - 2  # no guest


def test_a_name_from_a_sharing_that_ended_in_the_same_batch_is_unknown(scene):
    fay, lena = scene.people["fay"], scene.people["lena"]
    looked_up_while_shared = Lookup(identities={"fay@acme": Member(fay.id, "fay@acme", fay.kind)})
    batch = Batch(scene.circle, scene.now, scene.random.randbytes, looked_up_while_shared)
    with refused("not_found"):
        result_of(batch.take(scene.order(lena, "assign_role", identity="fay@acme", role="guest")).reply)
