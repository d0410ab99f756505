"""The digest. It reads only its own period, by kind of entry, so a long log costs no more than a short one."""

from collections import defaultdict
from typing import TypeVar

from actors.chain import kinds
from actors.chain.entry import Entry
from actors.queries.costs import costs, holds_in
from actors.queries.history import told
from actors.queries.pages import HUMAN_PAGE_BYTES, fit
from actors.queries.period import Period, task_of
from actors.queries.reader import Names, Reader
from actors.queries.registry import answers
from actors.queries.sentences import quoted
from actors.queries.waiting import lines_of, read_queue
from actors.queries.waits import waits
from actors.store.circles import load_words
from actors.store.statements import AGENTS_IN_CIRCLES
from bus import limits
from bus.contract.digest import Decided, Digest, Finished, FinishedWork, GetDigest, Landing, Stuck
from bus.contract.inbox import Group, QueueItem, Waiting
from bus.contract.results import UNTRUSTED
from bus.contract.states import State
from bus.pointers import BROKEN, LEADERLESS, STALLED, Reason
from bus.text.policy_words import counted
from bus.wire import Json, stamp

T = TypeVar("T")
DECISIONS = (
    kinds.TaskApproved,
    kinds.TaskEndorsed,
    kinds.TaskRejected,
    kinds.TaskReturned,
    kinds.TaskCancelled,
    kinds.TaskReassigned,
    kinds.DelegationDeclined,
    kinds.ProposalAdopted,
    kinds.ContentReleased,
    kinds.CircleSet,
    kinds.AgentsStopped,
)
WHY: dict[str, str] = {
    Reason.STRANDED: "No agent that may claim it is left.",
    Reason.LOOP: "They went round in a loop, and are held until a human posts.",
    Reason.QUARANTINE: "What it wrote seems to hold a secret, and is held until a human looks.",
    BROKEN: "The circle's log does not verify.",
    LEADERLESS: "The circle has no Lead Link left.",
}


@answers(GetDigest)
async def get_digest(reader: Reader, query: GetDigest) -> Digest:
    period = await Period.of(reader, query)
    entries = await period.entries((kinds.TaskDone, kinds.TaskLanded, kinds.TaskOked, *DECISIONS))
    queue, answered, holds = await _queue(period, query), await period.answers(), await holds_in(period)
    tasks = await period.tasks([*map(task_of, entries), *(item["task"] for item in queue)])
    entries = [entry for entry in entries if task_of(entry) is None or task_of(entry) in tasks]
    humans = await period.humans_among(entry.actor for entry in entries)
    holders = [hold["agent"] for hold in holds if hold["circle"] in period.news]
    agents = await reader.db.column(AGENTS_IN_CIRCLES, reader.me.tenant, period.circles, holders)

    signed = [entry for entry in entries if isinstance(entry.fact, kinds.TaskDone)]
    done, landed = await _done(period, signed, tasks), _landed(period, entries, tasks)
    stuck = [_stuck(item, tasks) for item in queue if item["what"] in (STALLED, *WHY)]
    decisions = _decisions(entries, humans, tasks)
    waited = await waits(period, [entry for entry in entries if entry.actor in humans], answered, agents, queue)
    tokens = await costs(period, holds, agents)

    plans_done = sum(bool(tasks[task_of(entry) or ""]["steps"]) for entry in signed)
    shown_done, decided = fit(_first(done), HUMAN_PAGE_BYTES), await _decided(period, decisions, answered)
    return {
        "since": stamp(period.since),
        "until": stamp(reader.now),
        "totals": {
            "done": len(signed) - plans_done,
            "plans_done": plans_done,
            "landed": len(landed),
            "stuck": len(stuck),
            "decided": len(decisions) + len(answered),
        },
        "done": shown_done,
        "landed": _first(landed),
        "stuck": _first(stuck),
        "decided": decided,
        "waiting": waited,
        "tokens": {
            **tokens,
            "agents": _first(tokens["agents"]),
            "plans": _first(tokens["plans"]),
            "tasks": _first(tokens["tasks"]),
        },
        "left": {
            "done": len(done) - len(shown_done),
            "landed": _rest(landed),
            "stuck": _rest(stuck),
            "decided": len(decisions) + len(answered) - len(decided),
            "agents": _rest(tokens["agents"]),
            "plans": _rest(tokens["plans"]),
            "tasks": _rest(tokens["tasks"]),
            "unread": period.unread,
        },
        "heads": {circle: reader.seats[circle].head for circle in period.news},
        "trust": UNTRUSTED,
    }


def _first(items: list[T]) -> list[T]:
    return items[: limits.DIGEST_ITEMS]


def _rest(items: list[T]) -> int:
    return len(items[limits.DIGEST_ITEMS :])


async def _queue(period: Period, query: GetDigest) -> list[QueueItem]:
    """What is stuck, and who still waits, are as the reader's queue has them."""
    queue = await read_queue(period.reader, Waiting(circle=query.circle, triage=True), limits.QUEUE_ROWS)
    to_act_on = queue.total - queue.groups[Group.READ]
    period.unread |= to_act_on > limits.QUEUE_ROWS
    return await lines_of(period.reader, queue.items[:to_act_on])


async def _done(period: Period, signed: list[Entry], tasks: dict[str, Json]) -> list[FinishedWork]:
    """Plans first, and then the newest first. A plan's steps are in the order in which they finished."""
    entries = {task_of(entry) or "": entry for entry in signed}
    names = await period.reader.names(
        who for id_, each in entries.items() for who in (each.actor, *tasks[id_]["holders"])
    )
    steps: dict[str, list[Finished]] = {}
    for id_, entry in entries.items():
        if (plan := tasks[id_]["plan"]) in tasks:
            steps.setdefault(plan, []).insert(0, _finished(period, tasks[id_], entry, names))
        else:
            steps.setdefault(id_, [])
    return [
        {
            **_finished(period, tasks[id_], entries.get(id_), names),
            "steps": steps[id_][: limits.STEPS],
            "more_steps": len(steps[id_][limits.STEPS :]),
            "steps_done": tasks[id_]["steps"].count(State.DONE),
            "steps_in_all": sum(state not in (State.REJECTED, State.CANCELLED) for state in tasks[id_]["steps"]),
        }
        for id_ in sorted(steps, key=lambda id_: not tasks[id_]["steps"])
    ]


def _finished(period: Period, task: Json, signed: Entry | None, names: Names) -> Finished:
    workers = [] if task["steps"] else task["holders"]
    return {
        "task": task["id"],
        "circle": period.name_of(task["circle"]),
        "title": task["title"],
        "state": task["state"],
        "at": stamp(signed.at) if signed else None,
        "workers": [name for id_ in workers if (name := names.of(id_, task["circle"]))],
        "signed_by": names.of(signed.actor, task["circle"]) if signed else None,
        "landed": task["landed"] is not None,
    }


def _landed(period: Period, entries: list[Entry], tasks: dict[str, Json]) -> list[Landing]:
    """A plan's landing stands for those of its steps."""
    landings = {each.fact.task: (each, each.fact.commit) for each in entries if isinstance(each.fact, kinds.TaskLanded)}
    return [
        Landing(
            task=id_, circle=period.name_of(each.circle), title=tasks[id_]["title"], at=stamp(each.at), commit=commit
        )
        for id_, (each, commit) in landings.items()
        if tasks[id_]["plan"] not in landings
    ]


def _stuck(item: QueueItem, tasks: dict[str, Json]) -> Stuck:
    """It takes only the room's own words from the item: an agent's last words are for one human."""
    task = tasks.get(item["task"] or "", {})
    if item["what"] == STALLED:
        more = f" {counted(item['more_tasks'], 'more task')} can go no further." if "more_tasks" in item else ""
        why = f"{item['text']}{more}"
    elif "keeps" in item:
        why = "A task that it waits for was cancelled or rejected."
    elif task.get("drops", 0) >= limits.POOL_DROPS:
        why = f"It has come back to the pool {counted(task['drops'], 'time')}."
    else:
        why = WHY[item["what"]]
    return {
        "what": item["what"],
        "circle": item["circle"],
        "task": item["task"],
        "title": task.get("title"),
        "who": item["who"],
        "since": item["since"],
        "why": why,
    }


def _decisions(entries: list[Entry], humans: set[str], tasks: dict[str, Json]) -> list[Entry]:
    """Those of humans. What is decided for a plan is recorded for its steps too, but is one decision."""
    found = [
        entry
        for entry in entries
        if isinstance(entry.fact, DECISIONS) and (entry.actor in humans or isinstance(entry.fact, kinds.AgentsStopped))
    ]
    made = {(task_of(entry), entry.fact.kind, entry.at) for entry in found}
    plans = {id_: task["plan"] for id_, task in tasks.items()}
    return [each for each in found if (plans.get(task_of(each) or "") or "", each.fact.kind, each.at) not in made]


async def _decided(period: Period, decisions: list[Entry], answered: list[Json]) -> list[Decided]:
    seqs, lines = defaultdict(list), await _answered(period, _first(answered))
    for entry in _first(decisions):
        seqs[entry.circle].append(entry.seq)
    for circle, wanted in seqs.items():
        lines += [
            Decided(circle=period.name_of(circle), seq=line["seq"], at=line["at"], who=line["who"], says=line["says"])
            for line in await told(period.reader, circle, wanted)
        ]
    return _first(sorted(lines, key=lambda line: (line["at"], line["seq"]), reverse=True))


async def _answered(period: Period, answered: list[Json]) -> list[Decided]:
    words = await load_words(period.reader.db, [(row["circle"], row[at]) for row in answered for at in ("ask", "seq")])
    names = await period.reader.names(row[who] for row in answered for who in ("human", "agent"))
    lines = []
    for row in answered:
        human, agent = (names.of(row[who], row["circle"]) or "" for who in ("human", "agent"))
        ask, answer = (_quoted(words.get((row["circle"], row[at]))) for at in ("ask", "seq"))
        where = period.name_of(row["circle"])
        says = f"answered {agent}'s {ask} with {answer}"
        lines.append(Decided(circle=where, seq=row["seq"], at=stamp(row["at"]), who=human, says=says))
    return lines


def _quoted(words: Json | None) -> str:
    return quoted(words["body"]) if words else "(words that cannot be shown)"
