"""Releasing what is in quarantine, and erasing words for good."""

from actors.chain import kinds
from actors.chain.words import Named, Tenants
from actors.circle.rules import posts
from actors.circle.rules.turn import Turn, Void
from bus import limits
from bus.contract.guardrails import EraseContent, ExpireQuarantine, ReleaseContent
from bus.identity import Right
from bus.pointers import Reason
from bus.refusals import Code, Refusal
from bus.wire import Json


def release(turn: Turn, cmd: ReleaseContent) -> Json:
    turn.require(Right.MODERATE)
    if not turn.lookup.quarantined(cmd.seq):
        raise Refusal(Code.WRONG_STATE, f"Seq {cmd.seq} is not in quarantine: it was released or erased, or never was.")
    turn.record(kinds.ContentReleased(seq=cmd.seq))
    turn.void(Void(seq=cmd.seq, reason=Reason.QUARANTINE))
    entry = turn.lookup.entries[cmd.seq]
    recipients = posts.deliver(turn, entry, entry.fact) if isinstance(entry.fact, kinds.Posted) else []
    return {"seq": cmd.seq} | posts.reached(recipients)


def erase(turn: Turn, cmd: EraseContent) -> Json:
    turn.require(Right.MODERATE)
    stored = turn.lookup.stored
    if cmd.seq is None:
        task = turn.circle.task(cmd.task or "")
        seqs = sorted(seq for seq, content in stored.items() if content.task == task.id)
    elif (entry := turn.lookup.entries.get(cmd.seq)) is None:
        raise Refusal(Code.NOT_FOUND, f"This circle has no seq {cmd.seq}. Read the log to find it.")
    elif entry.fact.words in (Named, Tenants):
        raise Refusal(Code.INVALID, "That entry holds only a name, which the circle needs. It cannot be erased.")
    else:
        seqs = [cmd.seq] if cmd.seq in stored else []
    return _erase(turn, seqs, kinds.Why.MODERATION)


def expire_quarantine(turn: Turn, cmd: ExpireQuarantine) -> Json:
    return _erase(turn, [cmd.seq] if turn.lookup.quarantined(cmd.seq) else [], kinds.Why.QUARANTINE)


def _erase(turn: Turn, seqs: list[int], why: kinds.Why) -> Json:
    for start in range(0, len(seqs), limits.ERASED_PER_ENTRY):
        turn.record(kinds.ContentErased(seqs=seqs[start : start + limits.ERASED_PER_ENTRY], why=why))
    for seq in seqs:
        if turn.lookup.stored[seq].task is None:  # a task's pointers are about the task, which is still there
            turn.void(Void(seq=seq))
    return {"erased": seqs}
