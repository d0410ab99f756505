"""Following a talk among agents from post to post, to see when it only goes round."""

from collections.abc import Iterable, Mapping

from actors.rules.model.meters import HOUR_MS, Exchange, Meter

REMEMBERED = 8  # speakers per listener, and agents per talk


def still_heard(meter: Meter, calm: int, now_ms: int) -> dict[str, Exchange]:
    """A human's post, progress on a task, or an hour of quiet ends every talk before it."""
    return {who: said for who, said in meter.heard.items() if said.tick > calm and said.at_ms > now_ms - HOUR_MS}


def continued(
    author: str, heard: Mapping[str, Exchange], to: str, they_heard: Mapping[str, Exchange], tick: int, now_ms: int
) -> Exchange:
    """What a post amounts to. It continues what its recipient last said to its author, or else whoever spoke last."""
    before = heard.get(to) or max(heard.values(), key=lambda said: said.tick, default=None)
    if before is None:
        return Exchange(tick, now_ms, turns=1, hops=1, agents=(author,))
    joined = [
        who
        for who, said in (*heard.items(), *they_heard.items())
        if who not in (author, to) and said.tick > before.tick
    ]
    turns = before.turns + 1 if to in heard and not joined else 1
    agents = tuple(dict.fromkeys((author, *before.agents, *joined)))[:REMEMBERED]
    return Exchange(tick, now_ms, turns, before.hops + 1, agents)


def going_round(exchange: Exchange, author: str, to: str, cap: int) -> Iterable[str]:
    """Who is in the loop, if this is one. Two get `cap` turns between them; in a ring each gets as many as they do."""
    if exchange.turns > cap:
        return author, to
    return exchange.agents if exchange.hops > cap * len({*exchange.agents, to}) // 2 else ()


def hearing(meter: Meter, heard: Mapping[str, Exchange], author: str, exchange: Exchange) -> Meter:
    others = [(who, said) for who, said in heard.items() if who != author]
    return meter._replace(heard=dict([*others[1 - REMEMBERED :], (author, exchange)]))
