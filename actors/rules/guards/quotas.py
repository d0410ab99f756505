"""Charging an agent's command to its quotas. Humans have none."""

import math

from actors.rules.model.allowances import for_a_post, for_a_write
from actors.rules.model.turn import Turn
from bus.contract.base import AnyCommand
from bus.contract.machines import Touch
from bus.contract.posts import Post
from bus.refusals import Code, Refusal


def charge(turn: Turn, command: AnyCommand) -> None:
    if (agent := turn.agent) is None or isinstance(command, Touch):
        return
    circle, now_ms = turn.circle, turn.now_ms
    if isinstance(command, Post):
        charges = for_a_post(turn.quotas, circle.policy, agent, found=circle.found, chars=len(command.body or ""))
    else:
        charges = for_a_write(turn.quotas, circle.policy, agent)
    longest_ms, reached = 0, None
    for key, limit, amount in charges:
        meter = turn.meter(key)
        window = meter.windows.get(limit.name, ())
        if (wait_ms := limit.wait_ms(window, now_ms, amount)) > longest_ms:
            longest_ms, reached = wait_ms, limit
        turn.metered[key] = meter._replace(windows=meter.windows | {limit.name: limit.spend(window, now_ms, amount)})
    if reached:
        raise rate_limited(f"{reached.most} {reached.says}", math.ceil(longest_ms / 1000))


def rate_limited(limit: str, wait_s: int) -> Refusal:
    message = f"The limit here is {limit}. Nothing was done. Retry in {wait_s} s, and say more in fewer calls."
    return Refusal(Code.RATE_LIMITED, message, retry_after_s=wait_s)
