"""Retention: erasing the bodies of old posts, except those that someone still waits on."""

from datetime import timedelta

from actors.chain import kinds
from actors.rules.model.registry import rule
from actors.rules.model.turn import Turn
from bus.contract.rooms import Sweep, Swept


@rule(Sweep)
def sweep(turn: Turn, cmd: Sweep) -> Swept:
    days, lookup = turn.circle.policy.retention_days, turn.lookup
    spared = lookup.open_posts | {task.from_ask for task in turn.circle.open_tasks()}
    entries = [lookup.entries[seq] for seq in cmd.seqs if seq in lookup.stored and seq not in spared]
    posts = [entry for entry in entries if isinstance(entry.fact, kinds.Posted)]
    if old := [post.seq for post in posts if days and post.at <= turn.now - timedelta(days=days)]:
        turn.record(kinds.ContentErased(seqs=old, why=kinds.Why.RETENTION))
    return {"erased": old}
