"""`moderate`: what is in quarantine, and erasing what must not stay."""

from typing import Annotated

from rich.text import Text
from typer import Argument, BadParameter, Context, Exit, Option, Typer

from bus.contract.guardrails import EraseContent, Erasure, HeldContent, KnownCopy, ListQuarantine, ReleaseContent
from bus.contract.posts import GetMessage
from bus.contract.sharing import BEFORE_SHARING
from bus.contract.task_reads import GetTask
from ops.cli.api import Api, signed_in
from ops.cli.options import AsJson, InCircle
from ops.cli.output import age, can_ask, command, confirm, line, local_time, quoted, say, show, warn
from ops.common.problem import Problem

app = Typer(help="See what is in quarantine, masked; release it; erase any content.")


@app.callback(invoke_without_command=True)
def _by_default(context: Context, circle: InCircle = None, _json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        show_(circle)


@app.command("show")
def show_(circle: InCircle = None, _json: AsJson = False) -> None:
    """List what is in quarantine, with each secret masked."""
    with signed_in() as api:
        found = api.every(ListQuarantine, "quarantine", circle=circle)
    lines = [each for item in found["quarantine"] for each in (*_item(item), line())]
    show(found, *lines[:-1] or [line("Nothing is in quarantine.")])


@app.command()
def release(seq: Annotated[int, Argument(metavar="SEQ")], circle: InCircle = None, _json: AsJson = False) -> None:
    """Let quarantined content through as it is, secret and all."""
    with signed_in() as api:
        done = api.call(ReleaseContent, seq=seq, circle=circle)
    show(done, line(f"Released seq {seq}. Every member can read it now."))


@app.command()
def erase(
    seq: Annotated[int | None, Argument(metavar="[SEQ]")] = None,
    task: Annotated[str | None, Option(metavar="ID", help="All the words of this task instead.")] = None,
    copies: Annotated[bool, Option("--copies", help="Also erase the copies that the room knows.")] = False,
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
    circle: InCircle = None,
    _json: AsJson = False,
) -> None:
    """Erase an entry's words for good. The entry stays. Exits 1 if a known copy is left."""
    if (seq is None) == (task is None):
        raise BadParameter("Give either a SEQ or --task ID.")
    with signed_in() as api:
        if not yes:
            if not can_ask():
                raise Problem("Nothing was erased: there is no terminal to ask on. A script passes --yes.")
            say(_about(api, seq, task, circle))
            if not confirm("Erase this and its copies for good?" if copies else "Erase this for good?"):
                raise Problem("Nothing was erased.")
        done = api.call(EraseContent, seq=seq, task=task, copies=copies, circle=circle)
        said = _outcome(done)
        if not yes and any(copy["yours"] for copy in done["copies"]):
            say(*said)
            said = []
            if confirm("Erase the copies too? A task that loses its spec must be revised in full, or cancelled."):
                rest = api.call(EraseContent, seq=seq, task=task, copies=True, circle=circle)
                done, said = rest | {"erased": sorted(done["erased"] + rest["erased"])}, _outcome(rest)
    show(done, *said)
    if done["copies"]:
        ours = any(copy["yours"] for copy in done["copies"])
        warn(f"Copies are left. {'Add --copies to erase them.' if ours else 'Ask the other tenant to erase them.'}")
        raise Exit(1)


def _outcome(done: Erasure) -> list[Text]:
    seqs = ", ".join(map(str, done["erased"]))
    said = [line(f"Erased the words of seq {seqs}." if seqs else "There were no words left to erase.")]
    if done["copies"]:
        said += [line(("These entries may hold the same words:", "yellow")), *map(_copy, done["copies"])]
    return said + ([line(f"  and {done['more_copies']} more")] if "more_copies" in done else [])


def _copy(copy: KnownCopy) -> Text:
    task = f" of task {copy['task'][:8]}" if "task" in copy else ""
    return line(f"  seq {copy['seq']}: {copy['kind']}{task}", "" if copy["yours"] else ", by the other tenant")


def _about(api: Api, seq: int | None, task: str | None, circle: str | None) -> Text:
    """What is about to be erased."""
    if task:
        found = api.call(GetTask, task=task, circle=circle)
        withheld, words = found.get("withheld"), found["spec"]["title"] if found["spec"] else None
    else:
        entry = api.call(GetMessage, seq=seq, circle=circle)
        if (withheld := entry.get("withheld")) == "quarantined":
            return line(f"Seq {seq}, by {entry['author']}, is in quarantine.")
        words = entry["body"]
    if withheld == BEFORE_SHARING:
        raise Problem("Nothing was erased. This is from before the sharing, so it belongs to the host tenant.")
    return quoted(words)


def _item(item: HeldContent) -> list[Text]:
    where = f"{item['seq']} -c {item['circle']}"
    when = f"  {item['circle']}, {age(item['since'])}; erased by itself on {local_time(item['erased_at'])}"
    return [
        line(
            (item["author"] or "", "bold"),
            f" {item['kind']}, seq {item['seq']}: {', '.join(item['patterns'])}",
            (when, "dim"),
        ),
        quoted(item["body"]),
        command(f"moderate erase {where}", why="and revoke the secret where it came from"),
        command(f"moderate release {where}", why="if it is no secret"),
    ]
