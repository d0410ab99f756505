"""How much an agent may write: the server's numbers, and what they come to in one circle."""

from dataclasses import dataclass, fields
from typing import NamedTuple, Self

from actors.rules.model.meters import CIRCLE, HOUR_MS, MINUTE_MS, Allowance, Bucket
from actors.rules.model.state import Policy
from bus.access.identity import Principal

OUT_OF_REACH = 10**12
CHARS_PER_TOKEN = 4


@dataclass(frozen=True, slots=True)
class Quotas:
    posts_per_minute: int = 10
    posts_per_hour: int = 200
    writes_per_minute: int = 60
    room_burst: int = 8
    room_posts_per_minute: int = 30
    room_tokens_per_hour: int = 20_000
    circle_posts_per_hour: int = 2_000
    backstop_posts_per_hour: int = 5_000
    turn_cap: int = 20
    repeats: int = 4

    @classmethod
    def out_of_reach(cls) -> Self:
        return cls(*[OUT_OF_REACH] * len(fields(cls)))


DEFAULT_QUOTAS = Quotas()


class Charge(NamedTuple):
    meter: str
    limit: Allowance | Bucket
    amount: int = 1


def for_a_write(quotas: Quotas, policy: Policy, agent: Principal) -> list[Charge]:
    most = quotas.writes_per_minute * policy.quota_factor
    return [Charge(agent.id, Allowance("writes_this_minute", most, MINUTE_MS, "writes a minute"))]


def for_a_post(quotas: Quotas, policy: Policy, agent: Principal, *, found: bool, chars: int = 0) -> list[Charge]:
    budget = Allowance("circle_posts_this_hour", quotas.circle_posts_per_hour, HOUR_MS, "posts an hour by all agents")
    own = _in_a_found_room(quotas, policy, agent, chars) if found else _in_a_named_circle(quotas, policy, agent)
    return [*own, Charge(CIRCLE, budget)]


def _in_a_named_circle(quotas: Quotas, policy: Policy, agent: Principal) -> list[Charge]:
    minute, hour = quotas.posts_per_minute * policy.quota_factor, quotas.posts_per_hour * policy.quota_factor
    return [
        Charge(agent.id, Allowance("posts_this_minute", minute, MINUTE_MS, "posts a minute")),
        Charge(agent.id, Allowance("posts_this_hour", hour, HOUR_MS, "posts an hour")),
    ]


def _in_a_found_room(quotas: Quotas, policy: Policy, agent: Principal, chars: int) -> list[Charge]:
    every_ms = max(MINUTE_MS // quotas.room_posts_per_minute, 1)
    tokens = policy.tokens_per_hour or quotas.room_tokens_per_hour
    text = Allowance("tokens_this_hour", tokens, HOUR_MS, "tokens of text an hour from one machine")
    return [
        Charge(agent.id, Bucket("posts_at_once", quotas.room_burst, every_ms, "posts at once")),
        Charge(agent.machine or agent.id, text, -(-chars // CHARS_PER_TOKEN)),
    ]
