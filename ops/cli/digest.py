"""`digest`: what happened since the human last looked, short enough to read in half a minute."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Annotated, TypeVar

from rich.text import Text
from typer import Option

from bus import digest_words as words
from bus.contract.digest import (
    Decided,
    Digest,
    Finished,
    FinishedWork,
    GetDigest,
    Landing,
    MarkDigestRead,
    Stuck,
    Waits,
)
from bus.contract.usage import Cost, Costs, DayCost, TaskCost
from bus.text.policy_words import counted
from ops.cli import completion
from ops.cli.api import signed_in
from ops.cli.options import AsJson
from ops.cli.output import age, command, line, local_time, show

T = TypeVar("T")
SHOWN, SHOWN_COSTS, SHOWN_STEPS, BAR_CELLS = 8, 3, 5, 24


def digest(
    since: Annotated[
        str | None, Option(metavar="WHEN", help="Such as 12h, 3d or 2026-03-31. Your place then stays where it is.")
    ] = None,
    circle: Annotated[
        str | None, Option("--circle", "-c", metavar="CIRCLE", help="Only this one.", autocompletion=completion.circles)
    ] = None,
    _json: AsJson = False,
) -> None:
    """Show what happened since your last digest: finished, stuck, decided, waits, cost."""
    with signed_in() as api:
        found = api.call(GetDigest, circle=circle, since=since and _with_zone(since))
        show(found, *_lines(found))
        if not since:
            api.call(MarkDigestRead, circle=circle, until=found["until"], heads=found["heads"])


def _with_zone(since: str) -> str:
    """A date or a time without a zone is this machine's."""
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(since).astimezone().isoformat()
    return since


def _lines(found: Digest) -> Iterator[Text]:
    left, now = found["left"], found["until"]
    start = f"{local_time(found['since'])[:16]} ({age(found['since'], now)})"
    if words.is_quiet(found):
        yield line(f"Nothing to report since {start}.")
        yield command("digest --since 7d", "To look further back:")
        return
    yield line((f"Since {start}", "bold"))
    if left["unread"]:
        yield line(
            ("More happened than one digest reads, so its figures are too low. Try --circle or --since.", "yellow")
        )
    totals = found["totals"]
    yield from _section(f"Stuck: {totals['stuck']}", found["stuck"], left["stuck"], lambda each: _stuck(each, now))
    plans = f", {counted(totals['plans_done'], 'plan')}" if totals["plans_done"] else ""
    yield from _section(f"Finished: {counted(totals['done'], 'task')}{plans}", found["done"], left["done"], _done)
    yield from _section(f"Landed: {totals['landed']}", found["landed"], left["landed"], _landed)
    yield from _section(f"Decided: {totals['decided']}", found["decided"], left["decided"], _decided)
    yield from _waits(found["waiting"])
    yield from _costs(found)
    if found["stuck"] or found["waiting"]["open"]:
        yield from (line(), command("waiting", "Deal with what waits for you:"))


def _section(heading: str, items: Sequence[T], left: int, lines: Callable[[T], Iterator[Text]]) -> Iterator[Text]:
    if items:
        yield from (line(), line((heading, "bold")))
        yield from (each for item in items[:SHOWN] for each in lines(item))
        yield from _more(len(items[SHOWN:]) + left)


def _more(count: int, indent: str = "  ") -> Iterator[Text]:
    if count:
        yield line((f"{indent}and {count:,} more", "dim"))


def _titled(task: Finished | Landing | Stuck | TaskCost, indent: str = "  ") -> tuple[tuple[str, str], str]:
    return (f"{indent}{(task['task'] or '')[:8]} ", "cyan"), f"“{task['title']}”" if task["title"] else "(erased)"


def _stuck(item: Stuck, now: str) -> Iterator[Text]:
    where = ", ".join(filter(None, (item["who"], item["circle"], age(item["since"], now))))
    yield line(*_titled(item), (f"  {where}", "dim")) if item["task"] else line(f"  {where}")
    yield line((f"    {item['why']}", "yellow"))


def _done(work: FinishedWork) -> Iterator[Text]:
    progress = f"plan, {work['steps_done']} of {counted(work['steps_in_all'], 'step')}, " * bool(work["steps_in_all"])
    landed = ", landed" if work["landed"] else ""
    yield line(*_titled(work), (f"  {work['circle']}, {progress}{words.sign_off_in_words(work)}{landed}", "dim"))
    for step in work["steps"][:SHOWN_STEPS]:
        yield line(*_titled(step, "    "), (f"  {words.sign_off_in_words(step)}", "dim"))
    yield from _more(len(work["steps"][SHOWN_STEPS:]) + work["more_steps"], "    ")


def _landed(landing: Landing) -> Iterator[Text]:
    yield line(*_titled(landing), (f"  {landing['circle']}, as {landing['commit'][:8]}", "dim"))


def _decided(decision: Decided) -> Iterator[Text]:
    yield line(f"  {decision['who']} {decision['says']}", (f"  {decision['circle']}", "dim"))


def _waits(waits: Waits) -> Iterator[Text]:
    if waits["kinds"]:
        yield from (line(), line((f"Agents waited for a human: {words.roughly(waits['total_s'])}", "bold")))
        yield from (
            line(f"  {words.roughly(each['total_s']):>10}  {words.waits_in_words(each)}") for each in waits["kinds"]
        )


def _costs(found: Digest) -> Iterator[Text]:
    costs: Costs = found["tokens"]
    yield from (line(), line((f"Tokens: {words.cost_in_words(costs)}", "bold"), (_parts(costs), "dim")))
    groups: list[tuple[str, Sequence[tuple[Cost, str]], int]] = [
        ("By agent", [(each, each["agent"]) for each in costs["agents"]], found["left"]["agents"]),
        ("By plan, an estimate", [(each, _titled(each)[1]) for each in costs["plans"]], found["left"]["plans"]),
        ("By task, an estimate", [(each, _titled(each)[1]) for each in costs["tasks"]], found["left"]["tasks"]),
    ]
    for heading, rows, left in groups if costs["used"] else ():
        yield from [line(f"  {heading}")] if rows else []
        yield from (line(f"  {words.cost_in_words(cost):>14}  {name}") for cost, name in rows[:SHOWN_COSTS])
        yield from _more(len(rows[SHOWN_COSTS:]) + left, " " * 18)
    if not costs["used"]:
        yield line(("  No machine reported tokens of these agents for this time.", "dim"))
    yield from _chart(costs["days"])


def _parts(cost: Cost) -> str:
    return f"  {words.parts_in_words(cost['used'])}" if cost["used"] else ""


def _chart(days: list[DayCost]) -> Iterator[Text]:
    """From the first day that is known."""
    totals = {day["day"]: words.in_all(day["used"]) for day in days if day["used"]}
    yield from [line("  By day, in UTC")] if totals else []
    for day in [each["day"] for each in days if totals and each["day"] >= min(totals)]:
        bar = "█" * max(round(BAR_CELLS * totals[day] / max(totals.values())), 1) + " " if day in totals else ""
        yield line(f"      {day}  ", (bar, "cyan"), words.short(totals[day]) if day in totals else words.UNKNOWN)
