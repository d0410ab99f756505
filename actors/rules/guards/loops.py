"""The turn cap and the loop detector: agents that only answer each other are held until a human looks."""

import zlib
from collections.abc import Iterable

from actors.chain import kinds
from actors.rules.guards.exchanges import continued, going_round, hearing, still_heard
from actors.rules.model.meters import CIRCLE, HOUR_MS, Loop
from actors.rules.model.registry import rule
from actors.rules.model.turn import Turn, Void
from bus import limits
from bus.access.identity import Kind, Right
from bus.contract.guardrails import FlagLoop
from bus.contract.posts import Post, PostKind
from bus.contract.results import Nothing
from bus.pointers import Reason
from bus.refusals import Code, Refusal

PROGRESS = (kinds.TaskApproved, kinds.TaskClaimed, kinds.TaskSubmitted, kinds.TaskDone, kinds.TaskReturned)
COMPARED_POSTS = 12
WAY_OUT = 'Stop replying. If something is still open, post an ask with to: ["human"].'


class Looping(Refusal):
    def __init__(self, agents: Iterable[str], what: str) -> None:
        super().__init__(Code.LOOP, f"{what} The human has been told. {WAY_OUT}")
        self.agents = tuple(sorted(agents))


def watch(turn: Turn, cmd: Post, addressed: list[str]) -> None:
    """Count an agent's post, just recorded, towards every talk that it is part of."""
    circle, own = turn.circle, turn.meter(CIRCLE)
    if not addressed and own.last_post and own.last_post[1] > turn.now_ms - HOUR_MS:
        addressed = [own.last_post[0]]  # a post to nobody follows on from the one before
    turn.metered[CIRCLE] = own._replace(last_post=(turn.actor, turn.now_ms))
    if turn.agent is None:
        return
    if cmd.kind is not PostKind.ACK:
        _count_repeat(turn, cmd, own.calm)
    for id_ in dict.fromkeys(addressed):
        if id_ != turn.actor and id_ in circle.members and circle.members[id_].kind is Kind.AGENT:
            _count_exchange(turn, id_, own.calm)


def calm_down(turn: Turn) -> None:
    """After any rule: a human's post or progress on a task starts every count afresh."""
    facts = [link.entry.fact for link in turn.links]
    if any(isinstance(fact, PROGRESS) or (turn.agent is None and isinstance(fact, kinds.Posted)) for fact in facts):
        own = turn.meter(CIRCLE)
        for loop in own.loops:
            turn.void(Void(seq=loop.seq))
        turn.metered[CIRCLE] = own._replace(calm=turn.circle.head, loops=())


def flag(turn: Turn, agents: tuple[str, ...]) -> None:
    """Record a loop and put it in the human's queue, unless it is there."""
    if not any(set(agents) <= set(loop.agents) for loop in _holding(turn)):
        with turn.as_the_system():
            seq = turn.record(kinds.LoopDetected(agents=list(agents)))
            turn.point(turn.circle.humans_who_may(Right.MODERATE), Reason.LOOP)
        own = turn.meter(CIRCLE)
        turn.metered[CIRCLE] = own._replace(loops=(*own.loops[1 - limits.OPEN_LOOPS :], Loop(seq, turn.now_ms, agents)))


@rule(FlagLoop)
def flag_loop(turn: Turn, cmd: FlagLoop) -> Nothing:
    flag(turn, tuple(sorted(id_ for id_ in cmd.agents if id_ in turn.circle.members)))
    return {}


def _holding(turn: Turn) -> list[Loop]:
    return [loop for loop in turn.meter(CIRCLE).loops if loop.at_ms > turn.now_ms - HOUR_MS]


def _count_exchange(turn: Turn, to: str, calm: int) -> None:
    cap, author, now_ms = turn.circle.policy.turn_cap or turn.quotas.turn_cap, turn.actor, turn.now_ms
    heard, they_heard = (still_heard(turn.meter(id_), calm, now_ms) for id_ in (author, to))
    exchange = continued(author, heard, to, they_heard, turn.circle.head, now_ms)
    held = next((loop.agents for loop in _holding(turn) if author in loop.agents and to in loop.agents), ())
    if agents := held or going_round(exchange, author, to, cap):
        raise Looping(agents, f"You agents have only been answering each other, and reached the turn cap of {cap}.")
    turn.metered[to] = hearing(turn.meter(to), they_heard, author, exchange)


def _count_repeat(turn: Turn, cmd: Post, calm: int) -> None:
    """The same words to the same agents in the same place. One `yes` to each of many asks is no repeat."""
    words = (cmd.body or "").casefold().split()
    mark = zlib.crc32(f"{sorted(cmd.to)} {cmd.reply_to} {' '.join(words)}".encode()) & 0xFFFF
    meter, since_ms = turn.meter(turn.actor), turn.now_ms - HOUR_MS
    recent = [said for said in meter.said if said[0] > calm and said[1] > since_ms]
    if [said[2] for said in recent].count(mark) >= turn.quotas.repeats:
        raise Looping([turn.actor], f"You have posted these same words {turn.quotas.repeats} times.")
    said = (*recent[1 - COMPARED_POSTS :], (turn.circle.head, turn.now_ms, mark))
    turn.metered[turn.actor] = meter._replace(said=said)
