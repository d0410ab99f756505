"""`waiting`: the human's queue, with the command that deals with each item.

It is run many times a day, so showing the queue imports neither pydantic nor httpx. They would double its time.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, cast

from rich.text import Text
from typer import Option

from bus import limits
from bus.contract.states import Stall, State
from bus.pointers import ADOPTION, BROKEN, LEADERLESS, OFFER, PROMPT, STALLED, Reason
from bus.text.policy_words import counted, go_on
from bus.wire import Json
from ops.cli.options import AsJson, InCircle
from ops.cli.output import age, command, line, mode, print_json, quoted, say, show
from ops.cli.paging import all_pages
from ops.cli.witness import warn_of_alarms
from ops.client.link import trust
from ops.common.config import server_url
from ops.common.credentials import human_token
from ops.common.home import Home
from ops.common.patience import saying_if_slow
from ops.common.problem import Problem

if TYPE_CHECKING:
    from bus.contract.inbox import HumanQueue, QueueItem

# What someone waits for, and the ways to deal with it
WAYS: dict[str, tuple[str, list[str]]] = {
    Reason.ASK: (
        "an answer to seq {seq}",
        ["answer {seq} TEXT -c {circle}", "task create --from-ask {seq} -c {circle}"],
    ),
    PROMPT: ("you at a prompt", []),
    STALLED: ("task {id}", []),
    Reason.APPROVAL: ("approval of task {id}", ["task approve {id}", "task reject {id}"]),
    Reason.TERMINAL_OK: ("the terminal ok for task {id}", ["task ok {id}"]),
    Reason.REVIEW: ("the review of task {id}", ["task review {id}"]),
    Reason.STRANDED: (
        "a way on for task {id}, which lost a predecessor or its agent",
        ["task revise {id} --depends-on '{keeps}'", "task reassign {id} NAME", "task cancel {id}"],
    ),
    Reason.QUARANTINE: (
        "a look at seq {seq}, which seems to hold a secret",
        ["moderate erase {seq} -c {circle}", "moderate release {seq} -c {circle}"],
    ),
    Reason.DELEGATION: (
        "your yes to handing task {id} to another agent",
        ["task show {id}", "task reassign {id}", "task decline {id}"],
    ),
    ADOPTION: (
        "adoption of the proposal for tension {seq}",
        ["govern adopt {seq} -c {circle}", "govern drop {seq} -c {circle}"],
    ),
    Reason.ATTEMPT: (
        "you to look at what it tried",
        ["stop identity {name} --reason TEXT", "waiting --dismiss {seq} -c {circle}"],
    ),
    **{
        kind: (f"you to read its {kind}", ["waiting --dismiss {seq} -c {circle}", "answer {seq} TEXT -c {circle}"])
        for kind in (Reason.NOTE, Reason.HANDOFF, Reason.ANSWER)
    },
    Reason.LEFT: ("you to read this", ["waiting --dismiss {seq} -c {circle}"]),
    LEADERLESS: (
        "an admin to take the circle over: it has no Lead Link left",
        ["role assign {me} lead-link -c {circle}"],
    ),
    OFFER: ("your answer to an offer to share a circle", ["share accept {circle}", "share decline {circle}"]),
    BROKEN: ("a repair or a restore: its log does not verify at seq {seq}", ["verify {circle}"]),
    Reason.LOOP: (
        "a way out of a loop; any post of yours lifts the cap",
        ["chat tail {circle}", "post TEXT -c {circle}"],
    ),
}
OTHER = ("you ({what})", ["chat tail {circle}"])  # from a newer server
PROMPT_LINES, PROMPT_CHARS = 8, 600  # `allow` shows all of it
NOTHING = "Nothing waits for you."
PATIENCE_S = limits.REQUEST_TIMEOUT_S + 5  # long enough for the room to give its own reason


def waiting(
    circle: InCircle = None,
    dismiss: Annotated[int | None, Option(metavar="SEQ", help="Clear an item that only tells you something.")] = None,
    mine: Annotated[bool, Option("--mine", help="Only what concerns your own agents.")] = False,
    follow: Annotated[bool, Option("--follow", "-f", help="Keep printing new items, until Ctrl-C.")] = False,
    _json: AsJson = False,
) -> None:
    """Show what waits for you, oldest first."""
    if follow and dismiss is not None:
        raise Problem("--dismiss clears one item and ends. Leave --follow out.")
    queue = _queue(circle, mine)
    if dismiss is not None:
        _dismiss(_dismissible(queue["waiting"], dismiss))
        return
    warn_of_alarms()
    if follow:
        _follow(queue, circle, mine)
        return
    me = _me(queue["waiting"])
    lines = [each for item in queue["waiting"] for each in (*_item(item, me, queue["now"]), line())]
    show({**queue, "waiting": [_with_commands(item, me) for item in queue["waiting"]]}, *lines[:-1] or [line(NOTHING)])


def _read(operation: str, **arguments: object) -> Json:
    home = Home.find()
    with saying_if_slow(url := server_url(home)):
        return trust.request(url, f"/api/{operation}", human_token(home), arguments, PATIENCE_S)


def _queue(circle: str | None, mine: bool) -> "HumanQueue":
    pages = all_pages(lambda **at: _read("waiting", circle=circle, mine=mine, **at), "waiting")
    return cast("HumanQueue", pages)


def _me(items: list["QueueItem"]) -> str:
    """The human's name, if a command for one of these items needs it."""
    return _read("status")["name"] if any(item["what"] == LEADERLESS for item in items) else ""


def _with_commands(item: "QueueItem", me: str) -> Json:
    return {**item, "commands": [f"agent-room {each}" for each in _way(item, me)[1]]}


def _follow(first: "HumanQueue", circle: str | None, mine: bool) -> None:
    """Each item is printed once, and again if what its decision rests on has changed."""
    from bus.waiting import card_id
    from ops.cli.following import follow

    shown: set[tuple[str, str]] = set()

    def print_news(queue: "HumanQueue") -> None:
        nonlocal shown
        items = {(card_id(item), item["version"]): item for item in queue["waiting"]}
        me = _me(news := [item for key, item in items.items() if key not in shown])
        for item in news:
            if mode.json:
                print_json(_with_commands(item, me), indent=None)
            else:
                say(*_item(item, me, queue["now"]), line())
        shown = set(items)

    if not first["waiting"]:
        say(line(NOTHING))
    print_news(first)
    follow(lambda: print_news(_queue(circle, mine)), watch="queue")


def _dismiss(pointers: list[str]) -> None:
    from bus.contract.inbox import Dismiss
    from ops.cli.api import signed_in

    with signed_in() as api:
        show(api.call(Dismiss, ids=pointers), line("Dismissed."))


def _dismissible(items: list["QueueItem"], seq: int) -> list[str]:
    match [item["pointers"] for item in items if item["seq"] == seq and "pointers" in item]:
        case [pointers]:
            return list(pointers)
        case []:
            raise Problem(
                f"Nothing at seq {seq} can be dismissed. `agent-room waiting` shows how to deal with each item."
            )
    raise Problem(f"Several circles have an item at seq {seq}. Name one with --circle.")


def _way(item: "QueueItem", me: str) -> tuple[str, list[str]]:
    what, commands = WAYS.get(item["what"], OTHER)
    if item["what"] in (PROMPT, STALLED):
        commands = [*(_ways_to_rule(item) if item["what"] == PROMPT else _ways_to_go_on(item))]
    elif "options" in item:
        commands = ["answer {seq} --option N -c {circle}", *commands]
    fields = {**item, "me": me, "id": (item["task"] or "")[:8], "name": item["who"].partition("@")[0]}
    fields["keeps"] = ",".join(task[:8] for task in item.get("keeps", ()))
    fitting = [arguments for arguments in commands if "keeps" in item or "{keeps}" not in arguments]
    return what.format_map(fields), [arguments.format_map(fields) for arguments in fitting]


def _ways_to_rule(item: "QueueItem") -> Iterator[str]:
    if item.get("whole"):
        yield "allow {prompt:.8}"
    if item["prompt_hash"]:
        yield "deny {prompt:.8} --reason TEXT"


def _ways_to_go_on(item: "QueueItem") -> Iterator[str]:
    if item["why"] in (Stall.IDLE, Stall.FAILING, Stall.EXPIRED):
        yield f"post '{go_on(item['task'] or '')}' --to {{who}} -c {{circle}}"
    if item["why"] == Stall.UNCHECKED:
        yield "repo list"
    if item["why"] in (Stall.ENDED, Stall.UNHEARD):
        yield "team up"
        yield "session {name}" if item["who"] else "session NAME"
    if item["state"] == State.CLAIMED:
        yield "task release {id}"
    yield (
        "task review {id}"
        if item["state"] == State.SUBMITTED
        else "task reassign {id} NAME" + " --all-of {who}" * bool(item["who"])
    )


def _item(item: "QueueItem", me: str, now: str) -> list[Text]:
    what, commands = _way(item, me)
    where = ", ".join(filter(None, (item["circle"], item.get("machine"), item.get("repo"), age(item["since"], now))))
    stopped = f" waits for the check of {what}" if item.get("why") == Stall.UNCHECKED else f" has stopped on {what}"
    stopped = stopped if item["who"] else f" has nobody for {what}"
    headline = {Reason.LEFT: " is gone", STALLED: stopped}.get(item["what"], f" waits for {what}")
    blocks = ", ".join(task[:8] for task in item["blocks"])
    return [
        line((item["who"] or "The room", "bold"), headline, (f"  {where}", "dim")),
        *_words(item),
        *([line((f"  It blocks: {blocks}", "yellow"))] if blocks else []),
        *map(command, commands),
    ]


def _words(item: "QueueItem") -> Iterator[Text]:
    if item["what"] == STALLED:
        yield quoted(item.get("title"))
        more = f" {counted(item['more_tasks'], 'more task')} can go no further." if "more_tasks" in item else ""
        yield line(f"  {item['text']}{more}")
        yield from [line("  It ended its turn with:"), quoted(item["said"])] if "said" in item else []
    elif item["what"] == PROMPT:
        yield from [quoted(_start_of(item["text"]))] if item["text"] else []
        yield from [] if item.get("whole") else [line(f"  Only its own dialog, on {item['machine']}, can allow this.")]
    elif item["what"] not in (Reason.LOOP, OFFER, LEADERLESS):
        yield quoted(item["text"])
        yield from (quoted(option, f"{number}.") for number, option in enumerate(item.get("options", ()), 1))


def _start_of(text: str) -> str:
    start = "\n".join(text[:PROMPT_CHARS].split("\n")[:PROMPT_LINES])
    return start if start == text else f"{start}\n… and {len(text) - len(start)} more characters"
