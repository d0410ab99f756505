"""Judges a run from what its clients saw and what the database holds. It shares no code with the product."""

import hashlib
import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise, product
from math import inf
from typing import NamedTuple

OK, UNAVAILABLE = "ok", "unavailable"
DROPPED = "dropped"  # the connection broke before the answer came
IN_DOUBT = {"unconfirmed", DROPPED}
RULED = "prompt.ruled"
TAKEN_BACK = ("task.expired", "task.released")  # by the room, from a holder that is too late or has gone
GENESIS = "0" * 64
MARKED_FIELDS = ("body", "title", "note", "evidence")
FOR_EVERY_STEP = ("task.proposed", "task.approved", "task.ok")  # a plan has each of these with all of its steps


@dataclass
class Command:
    """One intention of one client, however often it was sent."""

    circle: str
    kind: str  # of the entry that it makes
    mark: str  # its words, which no other command has
    to: str | None = None  # the identity that it must point at
    allowed: bool = True  # false if the rules must refuse it
    excused: set[str] = field(default_factory=set)  # the refusals that losing a race explains
    steps: dict[str, list[str]] = field(default_factory=dict)  # of a plan: each name, with those that it comes after
    answers: list[str] = field(default_factory=list)  # a code for each time that it was sent
    seq: int | None = None  # as confirmed; only a post is told its seq
    began: float = 0.0
    ended: float | None = None

    @property
    def outcome(self):
        return "confirmed" if OK in self.answers else "unconfirmed" if IN_DOUBT & {*self.answers} else "refused"


@dataclass
class Decision:
    """One attempt to allow or deny a prompt, however often it was sent."""

    verdict: str
    by_human: bool = True
    answers: list[str] = field(default_factory=list)


@dataclass
class Prompt:
    id: str
    hash: str
    decisions: list[Decision] = field(default_factory=list)
    heard: list[str] = field(default_factory=list)  # each verdict that its machine was sent

    @property
    def confirmed(self):
        return [each.verdict for each in self.decisions for answer in each.answers if answer == OK]


class Stored(NamedTuple):
    """The database's rows, from one snapshot."""

    circles: list  # id, head, head_hash
    entries: list  # circle, seq, entry, hash, salt, words
    pointers: list  # identity, id, circle, seq
    overflowed: set  # the identities whose full inbox has lost pointers
    rulings: tuple = ()  # a prompt's hash, its verdict, and how often the audit list says that it was allowed


class Fact(NamedTuple):
    """One entry, decoded."""

    circle: str
    seq: int
    kind: str
    actor: str
    data: dict
    words: dict

    @classmethod
    def of(cls, row):
        entry, words = json.loads(row["entry"]), json.loads(row["words"] or "{}")
        return cls(row["circle"], row["seq"], entry["kind"], entry["actor"], entry["data"], words)


class Violation(NamedTuple):
    rule: str
    detail: str


def check(commands, stored, heard, prompts=()):
    """Every broken promise. `heard` holds the pointer ids that each identity's waker was given."""
    facts = sorted(map(Fact.of, stored.entries), key=lambda fact: (fact.circle, fact.seq))
    histories = defaultdict(list)
    for fact in facts:
        if fact.kind.startswith("task."):
            histories[fact.data["task"]].append(fact)
    places = defaultdict(list)
    for fact in facts:
        if not _follows_from_another(fact, histories):
            places[fact.circle, fact.kind, _mark(fact, histories)].append(fact.seq)
    found = [(command, places.pop((command.circle, command.kind, command.mark), [])) for command in commands]
    return [
        *(violation for command, seqs in found for violation in _once(command, seqs)),
        *_unasked(places),
        *(violation for circle in stored.circles for violation in _one_chain(circle, stored.entries)),
        *_plans(commands, histories),
        *(violation for history in histories.values() for violation in _claims(history)),
        *_pointed(found, stored),
        *unannounced(stored.pointers, heard),
        *_prompts(prompts, stored.rulings, facts),
    ]


def unannounced(pointers, heard):
    """Of the identities that have a waker."""
    missed = [row for row in pointers if row["identity"] in heard and row["id"] not in heard[row["identity"]]]
    return [Violation("unannounced", f"seq {row['seq']} of {row['circle']}, to {row['identity']}") for row in missed]


def claim_mark(task, actor, earlier=0):
    """A claim has no words. `earlier` counts this actor's claims of the task before this one."""
    return f"{task} by {actor}" + " again" * earlier


def _mark(fact, histories):
    if fact.kind == "task.claimed":
        own = [each for each in histories[fact.data["task"]] if each.actor == fact.actor]
        return claim_mark(fact.data["task"], fact.actor, len(_seqs(own, "task.claimed", before=fact.seq)))
    mark = next((fact.words[name] for name in MARKED_FIELDS if name in fact.words), None)
    return mark[0] if isinstance(mark, list) else mark


def _follows_from_another(fact, histories):
    """Whether the room writes this entry with no command of its own. `_plans` judges those of a plan's steps."""
    if not fact.kind.startswith("task."):
        return False
    proposal = histories[fact.data["task"]][0].data
    return (
        fact.kind in ("task.ok", "task.offered", "task.offer_ended")
        or (fact.kind in TAKEN_BACK and fact.actor == "system")
        or (proposal.get("plan") and fact.kind in (*FOR_EVERY_STEP, "task.cancelled"))
        or (proposal.get("covers") and fact.kind == "task.submitted")
    )


def _once(command, seqs):
    detail = f"{command} is at {seqs}"
    if len(seqs) > 1:
        yield Violation("doubled", detail)
    if command.outcome == "confirmed" and not seqs:
        yield Violation("lost", detail)
    if seqs and command.seq not in (None, *seqs):
        yield Violation("misplaced", detail)
    if seqs and (command.outcome == "refused" or not command.allowed):
        yield Violation("refused but applied", detail)
    if command.allowed and {*command.answers} - {OK, UNAVAILABLE, *IN_DOUBT, *command.excused}:
        yield Violation("wrongly refused", detail)


def _unasked(places):
    for (circle, kind, _), seqs in places.items():
        if kind.startswith(("post.", "task.")):
            yield Violation("unasked", f"nobody sent the {kind} at {seqs} of {circle}")


def _plans(commands, histories):
    """Each plan is held against what its client sent, and not against what the room says that it sent."""
    sent = {command.mark: command.steps for command in commands if command.steps}
    steps_of = defaultdict(list)
    for history in histories.values():
        if plan := history[0].data.get("plan"):
            steps_of[plan].append(history)
    for id_, plan in histories.items():
        if after := sent.get(_mark(plan[0], histories)):
            steps = steps_of.pop(id_, [])
            yield from _whole(plan, steps, after)
            yield from _in_order(steps, after)
    for id_ in steps_of:
        yield Violation("partial plan", f"{id_} has steps, but is no plan that was sent")


def _whole(plan, steps, after):
    id_ = plan[0].data["task"]
    if (names := sorted(map(_name, steps))) != sorted(after):
        yield Violation("partial plan", f"{id_} has the steps {names}, not {sorted(after)}")
    for step in steps:
        for kind in FOR_EVERY_STEP:
            if len(_seqs(step, kind)) != len(_seqs(plan, kind)):
                yield Violation("partial plan", f"{id_} and its {_name(step)} differ in {kind}")
        cancelled = 0 if _seqs(step, "task.done") else len(_seqs(plan, "task.cancelled"))
        if len(_seqs(step, "task.cancelled")) != cancelled:
            yield Violation("partial plan", f"{id_} and its {_name(step)} differ in task.cancelled")
        if any(not _seqs(step, "task.done", before=seq) for seq in _seqs(plan, "task.submitted")):
            yield Violation("partial plan", f"{id_} went to review without its {_name(step)}")


def _in_order(steps, after):
    by_name = {_name(step): step for step in steps}
    for name, step in by_name.items():
        for seq, earlier in product(_seqs(step, "task.claimed"), after.get(name, ())):
            if not _seqs(by_name.get(earlier, ()), "task.done", before=seq):
                yield Violation("out of order", f"{name} is claimed at {seq} of {step[0].circle}, before {earlier}")


def _claims(history):
    """No client gives a claim up or sends work back, so a task is free again only once the room has taken it back."""
    claims = _seqs(history, "task.claimed")
    detail = f"{history[0].data['task']} is claimed at {claims} of {history[0].circle}"
    ends = [fact.seq for fact in history if fact.kind in TAKEN_BACK]
    if any(not any(first < end < second for end in ends) for first, second in pairwise(claims)):
        yield Violation("two holders", detail)
    for seq in claims:
        approved = _seqs(history, "task.approved", before=seq) and _seqs(history, "task.ok", before=seq)
        if not approved or _seqs(history, "task.cancelled", before=seq):
            yield Violation("unapproved", detail)


def _prompts(prompts, rulings, facts):
    stored, chained = {row["hash"]: row for row in rulings}, defaultdict(list)
    for fact in facts:
        if fact.kind == RULED:
            chained[fact.data["prompt_hash"]].append(fact.data["verdict"])
    for prompt in prompts:
        row = stored.get(prompt.hash, {"verdict": None, "allows": 0})
        yield from _decided_once(prompt, row["verdict"], row["allows"], chained[prompt.hash])


def _decided_once(prompt, stored, audited_allows, chained):
    """The prompts' agent holds one task at most, so a ruling belongs in one entry at most."""
    detail = f"{prompt} is stored as {stored}, chained as {chained}, and audited as allowed {audited_allows} times"
    verdicts = {*prompt.confirmed, *prompt.heard, *chained, *["allow"] * audited_allows, stored} - {None}
    hers = [each for each in prompt.decisions if each.by_human and each.verdict == "allow"]
    if max(prompt.confirmed.count("allow"), chained.count("allow"), audited_allows) > 1:
        yield Violation("allowed twice", detail)
    if "allow" in verdicts and not any({OK, *IN_DOUBT} & {*each.answers} for each in hers):
        yield Violation("allowed by no human", detail)
    if verdicts - {stored}:
        yield Violation("ruling changed", detail)


def _name(step):
    return step[0].words["name"]


def _seqs(history, kind, before=inf):
    return [fact.seq for fact in history if fact.kind == kind and fact.seq < before]


def _one_chain(circle, entries):
    seq, last = 0, GENESIS
    for row in sorted((row for row in entries if row["circle"] == circle["id"]), key=lambda row: row["seq"]):
        entry, seq = json.loads(row["entry"]), seq + 1
        linked = (row["seq"], entry["seq"], entry["circle"], entry["prev"]) == (seq, seq, circle["id"], last)
        last = _sha256(row["entry"].encode())
        content = row["words"] and _sha256(row["salt"] + row["words"].encode())
        if not (linked and row["hash"].hex() == last and entry["content"] == content):
            yield Violation("forked", f"{circle['id']} is no single chain at seq {row['seq']}")
            return
    if (circle["head"], circle["head_hash"]) != (seq, last):
        yield Violation("forked", f"the head of {circle['id']} is not its last entry")


def _pointed(found, stored):
    """No client dismisses anything, so the pointer of every post is still open."""
    pointers = Counter((row["identity"], row["circle"], row["seq"]) for row in stored.pointers)
    for command, seqs in found:
        due = seqs and command.to and command.to not in stored.overflowed
        if due and (count := pointers[command.to, command.circle, seqs[0]]) != 1:
            yield Violation("mispointed", f"{command} has {count} pointers")


def _sha256(data):
    return hashlib.sha256(data).hexdigest()
