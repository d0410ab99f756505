"""`allow` and `deny`: deciding on a session's prompt. A yes is bound to the hash of what was on the screen."""

from typing import Annotated

from rich.text import Text
from typer import Argument, BadParameter, Option

from bus.contract.prompts import AllowPrompt, AnswerPrompt, DenyPrompt, GetPrompt, PromptInFull
from bus.prompts import NOT_WHOLE, WANTS, Question, Shown, prompt_hash
from bus.refusals import Code, Refusal
from bus.text.cleaning import hides_nothing
from ops.cli.api import signed_in
from ops.cli.options import AsJson
from ops.cli.output import ask, can_ask, confirm, line, quoted, say, show
from ops.common.problem import Problem

PromptId = Annotated[str, Argument(metavar="ID", help="Or its first 8 characters, as `waiting` shows them.")]
SCREEN_LINES = 20


def allow(
    prompt: PromptId,
    answer: Annotated[
        list[str] | None, Option(metavar="TEXT", help="If it is a question: your answer. Repeat it for each.")
    ] = None,
    expected: Annotated[
        str | None, Option("--prompt-hash", metavar="HASH", help="Refuse unless the prompt is this one.")
    ] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask. Needs --prompt-hash.")] = False,
    _json: AsJson = False,
) -> None:
    """Show a session's prompt and ask; then allow it once, or answer its question."""
    if yes and not expected:
        raise BadParameter("--yes needs --prompt-hash, the hash of the prompt that you read. `waiting --json` has it.")
    with signed_in() as api:
        found = api.call(GetPrompt, prompt=prompt)
        shown, digest = _present(found, expected)
        which = {"prompt": found["prompt"], "prompt_hash": digest}
        if answer or shown["questions"]:
            result = api.call(AnswerPrompt, **which, answers=answer or [*map(_answer_to, shown["questions"])])
        elif yes or _agrees(shown):
            result = api.call(AllowPrompt, **which)
        else:
            raise Problem(f"Not allowed, so it still waits. To say no: agent-room deny {found['prompt'][:8]}")
    show(result, line(f"{result['agent']} has your answer." if shown["questions"] else f"{result['agent']} may go on."))


def deny(
    prompt: PromptId,
    reason: Annotated[str | None, Option(metavar="TEXT", help="For the model: what to do instead.")] = None,
    _json: AsJson = False,
) -> None:
    """Deny a session's prompt."""
    with signed_in() as api:
        result = api.call(DenyPrompt, prompt=prompt, reason=reason)
    show(result, line(f"Denied. {result['agent']} is told", " why." if reason else " so."))


def _present(prompt: PromptInFull, expected: str | None) -> tuple[Shown, str]:
    """Show it, and return it with the hash of what was shown."""
    if (shown := prompt["shown"]) is None:
        raise Problem(
            f"You are told only that this session waits. Answer it in its own dialog, on {prompt['machine']}."
        )
    digest = prompt_hash(prompt["prompt"], shown)
    if digest != prompt["prompt_hash"] or not hides_nothing(shown["text"] + shown["folder"] + shown["tool"]):
        raise Problem("The prompt that the room sent does not match its hash. Answer it in the session's own dialog.")
    say(*_lines(prompt, shown), line(("Hash    ", "bold"), digest), line())
    if expected and expected.strip().lower() != digest:
        raise Refusal(Code.STALE_SPEC, "Nothing was done: this is not the prompt that has that hash. Read it again.")
    if not shown["whole"]:
        way = f"Answer it in its own dialog, on {prompt['machine']}, or run: agent-room deny {prompt['prompt'][:8]}"
        raise Refusal(Code.FORBIDDEN, f"{NOT_WHOLE} {way}")
    return shown, digest


def _lines(prompt: PromptInFull, shown: Shown) -> list[Text]:
    task = prompt["task"] and f"{prompt['task'][:8]} in {prompt['circle']}: {prompt['title'] or '(erased)'}"
    facts = {
        "Repo": prompt["repo"],
        "Task": task,
        "Folder": shown["folder"].replace("\n", "\\n"),
        "Tool": shown["tool"],
    }
    return [
        line((prompt["agent"], "bold"), f" on {prompt['machine']} {WANTS[shown['kind']]}"),
        *(line((name.ljust(8), "bold"), value) for name, value in facts.items() if value),
        quoted(shown["text"]),
    ]


def _agrees(shown: Shown) -> bool:
    if not can_ask():
        raise Problem("Nothing was done: there is no terminal to ask on. A script passes --prompt-hash HASH --yes.")
    length = shown["text"].count("\n") + 1
    return confirm(f"Allow all {length} lines of this, once?" if length > SCREEN_LINES else "Allow this once?")


def _answer_to(question: Question) -> str:
    if not can_ask():
        raise Problem("Nothing was done: there is no terminal to ask on. A script passes --answer TEXT.")
    labels = {str(number): each["label"] for number, each in enumerate(question["options"], 1)}
    say(quoted(question["question"]), *(quoted(label, f"{number}.") for number, label in labels.items()))
    if not (typed := ask("Numbers, or your own words:" if question["several"] else "A number, or your own words:")):
        raise Problem("Not answered, so it still waits.")
    picked = typed.replace(",", " ").split() if question["several"] else [typed]
    return ", ".join(labels[number] for number in picked) if set(picked) <= labels.keys() else typed
