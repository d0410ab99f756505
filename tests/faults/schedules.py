"""Every fault by its name, and which of them a seed draws."""

import random
from contextlib import asynccontextmanager
from functools import partial
from typing import NamedTuple

from tests.faults import faults, outages, partitions
from tests.faults.network import MANNERS

FAULTS_PER_RUN = 3


def _named(*functions):
    return {function.__name__: function for function in functions}


def _in_each(manners, *functions):
    return {f"{each.__name__} {manner}": partial(each, manner=manner) for each in functions for manner in manners}


@asynccontextmanager
async def _together(first, second, room, work, dice):
    """The second strikes before the room has got over the first, which outlasts it."""
    async with first(room, work, dice), second(room, work, dice):
        yield


SINGLE = {
    **_named(faults.kill_host, faults.freeze_host, faults.split_brain, faults.kill_edge, faults.restart_nats),
    **_named(faults.wipe_nats, faults.restart_postgres, faults.lose_answers, faults.flood_neighbour),
    **_in_each(MANNERS, partitions.cut_host_from_postgres, partitions.cut_host_from_nats, partitions.cut_wakers),
    **_in_each(("rejecting", "silent"), outages.fail_over),
    **_named(outages.fail_over_late, outages.fill_disk, outages.skew_clocks, outages.wrong_clock, outages.long_outage),
}
PAIRS = (
    ("kill_host", "wipe_nats"),
    ("kill_edge", "restart_nats"),
    ("split_brain", "restart_postgres"),
    ("skew_clocks", "freeze_host"),
    ("cut_host_from_nats silent", "restart_postgres"),
    ("cut_host_from_postgres silent", "restart_nats"),
    ("cut_wakers silent", "kill_host"),
)
ANYWHERE = SINGLE | {f"{a} + {b}": partial(_together, SINGLE[a], SINGLE[b]) for a, b in PAIRS}
ON_A_CLUSTER = _named(faults.lose_leader) | _in_each(MANNERS, partitions.cut_nats_minority)
FAULTS = ANYWHERE | ON_A_CLUSTER


class Schedule(NamedTuple):
    seed: int
    nodes: int
    faults: tuple[str, ...]

    @classmethod
    def of(cls, seed):
        """Every third seed runs on a cluster, with one of the faults that only a cluster has."""
        clusters_before = (seed - 1) // 3
        if seed % 3:
            return cls(seed, 1, _deal(ANYWHERE, seed - 1 - clusters_before, FAULTS_PER_RUN))
        names = [*_deal(ON_A_CLUSTER, clusters_before, 1), *_deal(ANYWHERE, clusters_before, FAULTS_PER_RUN - 1)]
        random.Random(seed).shuffle(names)
        return cls(seed, 3, tuple(names))


def _deal(deck, hand, cards):
    """From a deck that is shuffled again only once it is used up, so that all faults come up equally often."""
    places = (divmod(place, len(deck)) for place in range(hand * cards, (hand + 1) * cards))
    return tuple(random.Random(f"{cards} {round_}").sample(sorted(deck), len(deck))[card] for round_, card in places)


def seeds_in(text):
    """Such as `1-20` or `3,7`."""
    spans = (part.partition("-") for part in text.replace(",", " ").split())
    return [seed for first, _, last in spans for seed in range(int(first), int(last or first) + 1)]
