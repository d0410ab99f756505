"""Posts, and whom each kind points at."""

from datetime import timedelta
from typing import cast

from actors.chain import kinds
from actors.chain.entry import Entry
from actors.chain.words import Body
from actors.rules.guards import loops, quarantine
from actors.rules.model import blanks, sides
from actors.rules.model.registry import rule
from actors.rules.model.rights import LEAD_LINK, SPONSOR
from actors.rules.model.similar import read_alike
from actors.rules.model.state import Circle, Member
from actors.rules.model.turn import Turn, Void
from bus import limits
from bus.access.identity import HUMAN, Right
from bus.contract.posts import EarlierClaim, Post, PostKind, PostResult, Reached, Recipient
from bus.pointers import Reason
from bus.refusals import Code, Refusal, listing
from bus.text.secret_scan import scan


@rule(Post)
def post(turn: Turn, cmd: Post) -> PostResult:
    turn.require(Right.POST)
    named, thread, replied_to = _named(turn, cmd), None, []
    if cmd.reply_to is not None:
        parent, its_fact = find_post(turn, cmd.reply_to)
        sides.require_readable(turn.circle, turn.actor, parent.seq, f"Seq {parent.seq}")
        thread, replied_to = its_fact.thread or parent.seq, [parent.actor]
    secrets = scan(cmd.body or "")
    fact = kinds.POSTS[cmd.kind](to=named, reply_to=cmd.reply_to, thread=thread, quarantined=secrets or None)
    seq = turn.record(fact, Body(body=cmd.body, options=cmd.options) if cmd.body else None)
    entry = turn.links[-1].entry
    to_the_human = cmd.kind is PostKind.ASK and cmd.to == [HUMAN]  # the way out of a loop, whatever it replies to
    loops.watch(turn, cmd, named if to_the_human else [*replied_to, *named, *_audience(turn, entry, fact)])
    recipients = [] if secrets else deliver(turn, entry, fact)
    result = cast(PostResult, {**reached(seq, recipients), **quarantine.hold(turn, secrets)})
    if cmd.kind is PostKind.CLAIM and not secrets and (claimed := _earlier_claims(turn, cmd)):
        result |= {
            "claimed": claimed,
            "notice": "Another agent may be on this already. Read its post before you start.",
        }
    return result


def deliver(turn: Turn, entry: Entry, fact: kinds.Posted) -> list[Member]:
    """What a post does once it can be read: it settles what it replies to, and points at its recipients."""
    if fact.reply_to is not None:
        parent, asked = find_post(turn, fact.reply_to)
        turn.void(Void(identity=entry.actor, seq=parent.seq))
        if isinstance(fact, kinds.Answered) and isinstance(asked, kinds.Asked):
            spare = _still_asked(turn.circle, parent.actor, asked, entry.actor)
            turn.void(Void(seq=parent.seq, reason=Reason.ASK, spare=spare))
    readers = (id_ for id_ in _audience(turn, entry, fact) if sides.reads(turn.circle, id_, entry.seq))
    if not (audience := [id_ for id_ in readers if id_ != entry.actor]):
        return []
    return turn.point(audience, Reason(fact.kind.removeprefix("post.")), actor_too=True, seq=entry.seq)


def reached(seq: int, pointed: list[Member]) -> Reached:
    """An ask in a found room points at every member, and all their names would not fit into a result."""
    shown = [Recipient(name=each.name, listening=blanks.listening(each.id)) for each in pointed[: limits.PAGE_ITEMS]]
    result = Reached(seq=seq, recipients=shown)
    if left := len(pointed) - len(shown):
        result["more_recipients"] = left
    return result


def find_post(turn: Turn, seq: int) -> tuple[Entry, kinds.Posted]:
    if (entry := turn.lookup.entries.get(seq)) is None:
        raise Refusal(Code.NOT_FOUND, f"This circle has no seq {seq}. Read the log to find the post.")
    if not isinstance(entry.fact, kinds.Posted):
        raise Refusal(Code.INVALID, f"Seq {seq} is the event {entry.fact.kind}. Give the seq of a post.")
    return entry, entry.fact


def _named(turn: Turn, cmd: Post) -> list[str]:
    circle, asks = turn.circle, cmd.kind is PostKind.ASK
    groups = (_human(turn, asks=asks) if name == HUMAN else [circle.member(name).id] for name in cmd.to)
    named = list(dict.fromkeys(id_ for group in groups for id_ in group))
    if named == [turn.actor] and cmd.kind in (PostKind.ASK, PostKind.HANDOFF):
        raise Refusal(Code.INVALID, "`to` names only you. Name someone else.")
    if asks and (silent := [circle.members[id_].name for id_ in named if not circle.may(id_, Right.POST)]):
        raise Refusal(Code.INVALID, f"{listing(silent)} may not post here, and so cannot answer. Ask someone else.")
    return named


def _human(turn: Turn, *, asks: bool) -> list[str]:
    """Who is meant by `human`."""
    own = turn.circle.human_of(turn.actor)
    return [own] if own and asks and turn.circle.may(own, Right.POST) else turn.circle.holding(LEAD_LINK)


def _audience(turn: Turn, entry: Entry, fact: kinds.Posted) -> list[str]:
    match fact:
        case kinds.Acknowledged():
            return []
        case kinds.Answered(reply_to=int(seq)):
            return [turn.lookup.entries[seq].actor, *fact.to]
        case kinds.Asked(to=[]):
            return [id_ for id_ in open_asks_go_to(turn.circle, entry.actor) if turn.circle.may(id_, Right.POST)]
    return fact.to


def open_asks_go_to(circle: Circle, asker: str) -> list[str]:
    """A Lead Link has every right, but gets open asks only as the fallback, or by holding such a role besides."""
    if circle.found:
        others_humans = set(circle.holding(SPONSOR)) - {*circle.holding(LEAD_LINK), circle.human_of(asker)}
        return [id_ for id_ in circle.members if id_ not in others_humans]
    roles = [role.id for role in circle.roles.values() if Right.FACILITATE in role.rights and role.id != LEAD_LINK]
    return [id_ for role in roles for id_ in circle.holding(role) if id_ != asker] or circle.holding(LEAD_LINK)


def _still_asked(circle: Circle, asker: str, ask: kinds.Asked, answerer: str) -> tuple[str, ...]:
    """Whoever was asked by name still owes an answer. The asker's human and the Lead Links count as one."""
    if answerer == asker:
        return ()
    humans = [circle.human_of(asker), *circle.holding(LEAD_LINK)]
    answered = humans if answerer in humans else [answerer]
    return tuple(id_ for id_ in ask.to if id_ not in answered)


def _earlier_claims(turn: Turn, cmd: Post) -> list[EarlierClaim]:
    """Others' recent claim posts that reply to the same post, or read alike."""
    circle, words, since = turn.circle, turn.lookup.words, turn.now - timedelta(seconds=limits.CLAIM_POST_S)
    return [
        EarlierClaim(seq=seq, author=circle.members[entry.actor].name)
        for seq, entry in sorted(turn.lookup.entries.items())
        if isinstance(fact := entry.fact, kinds.Announced) and entry.at > since and seq in words
        if entry.actor in circle.members.keys() - {turn.actor} and sides.reads(circle, turn.actor, seq)
        if (cmd.reply_to and fact.reply_to == cmd.reply_to) or read_alike(cmd.body or "", words[seq]["body"])
    ][-limits.SIMILAR_TASKS :]
