"""Reservations conflict wherever one check would enforce both."""

import asyncio
from itertools import permutations

import pytest

from actors.store import circles as store
from tests.integration.test_rooms import TICKET, join
from tests.room import refused

CART = ["cart.py"]


@pytest.fixture
async def places(room, team):
    """One agent in each of the repo's room, a ticket's room and a named circle."""
    await room.lead.set_tenant(found_rooms="tenant")
    for agent in (team.asker, team.worker, team.other):
        await join(agent)
    return [(team.asker, "repo-shop"), (team.worker, TICKET), (team.other, "shop")]


@pytest.fixture
async def yard(room, team):
    """An agent in a circle that has no member in common with `shop`."""
    nina = await room.human("nina", circle=None, admin=True)
    await nina.create_circle(name="yard")
    return nina, await room.agent("wren", circle="yard", by=nina)


async def test_a_path_is_held_once_across_a_repos_rooms_and_named_circles(places):
    for (first, here), (second, there) in permutations(places, 2):
        await first.reserve(circle=here, paths=CART)
        with refused("conflict", f"path 2 overlaps what {first.name} holds in {here} until"):
            await second.reserve(circle=there, paths=["a.py", "c*.py"])
        await first.reserve(circle=here, action="release")


async def test_of_circles_that_decide_at_the_same_moment_one_grants_it(places, monkeypatch):
    commit, decided, arrived = store.commit, asyncio.Event(), []

    async def commit_when_all_have_decided(*arguments):
        arrived.append(None)
        if len(arrived) == len(places):
            decided.set()
        await decided.wait()
        await commit(*arguments)

    monkeypatch.setattr(store, "commit", commit_when_all_have_decided)
    tries = (agent.reserve(circle=circle, paths=CART) for agent, circle in places)
    outcomes = await asyncio.gather(*tries, return_exceptions=True)
    assert sorted(getattr(outcome, "code", "granted") for outcome in outcomes) == ["conflict", "conflict", "granted"]


async def test_a_renewal_on_its_way_does_not_revive_what_another_circle_has_granted(room, team, places, monkeypatch):
    await team.asker.reserve(circle="repo-shop", paths=CART, lasts_s=60)
    commit = store.commit

    async def run_out_first(*arguments):
        monkeypatch.undo()
        room.clock.advance(seconds=61)
        await team.worker.reserve(circle=TICKET, paths=CART)
        await commit(*arguments)

    monkeypatch.setattr(store, "commit", run_out_first)
    with refused("not_found", "run out"):
        await team.asker.reserve(circle="repo-shop", action="renew")


async def test_ones_own_shared_ones_and_those_of_another_repo_do_not_conflict(team, places):
    await join(team.worker, repo="127.0.0.1/acme/blog")
    await team.asker.reserve(circle="repo-shop", paths=CART)
    await team.asker.reserve(circle=TICKET, paths=CART)
    await team.worker.reserve(circle="repo-blog", paths=CART)
    for agent, circle in places:
        await agent.reserve(circle=circle, paths=["docs/**"], shared=True)
    with refused("conflict"):
        await team.worker.reserve(circle="repo-blog", paths=["docs/a.md"])


async def test_circles_conflict_once_they_have_a_member_in_common_also_on_renewal(team, yard):
    nina, wren = yard
    await team.worker.reserve(paths=CART)
    await wren.reserve(paths=CART)
    await nina.assign_role(circle="yard", identity="other")
    with refused("conflict", "Nothing was renewed"):
        await wren.reserve(action="renew")
    await wren.reserve(action="release")
    await team.worker.reserve(action="renew")


@pytest.mark.parametrize("role", [None, "mute"])
async def test_a_caller_learns_nothing_of_a_circle_that_it_may_not_read(team, yard, role):
    nina, wren = yard
    await nina.assign_role(circle="yard", identity="other")
    if role:
        await nina.define_role(circle="yard", role=role, rights=["post"])
        await nina.assign_role(circle="yard", identity="worker", role=role)
    await wren.reserve(paths=CART)
    with refused("conflict", "someone else") as caught:
        await team.worker.reserve(circle="shop", paths=["*.py"])
    assert not caught.value.details
    assert [word for word in ("yard", "wren", "cart", "until") if word in caught.value.message] == []


async def test_a_guest_tenant_cannot_probe_the_hosts_other_circles(room, team):
    admin = await room.tenant("acme")
    await team.lead.create_circle(name="joint")
    await team.lead.offer_share(circle="joint", partner="acme")
    await admin.accept_share(circle="joint@default")
    guest = await room.agent("guest", circle="joint@default", by=admin)
    await team.worker.reserve(paths=CART)
    await guest.reserve(paths=["*.py"])
