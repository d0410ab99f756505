"""Prompts: what a session's client asks its human, and the human's decision."""

from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints
from typing_extensions import TypedDict

from bus import limits
from bus.contract.base import Command, Query, R, Request
from bus.contract.fields import LISTED, Hash, Id, Name, Note, Seq, TaskRef, about
from bus.contract.fleet import REPO
from bus.contract.results import Nothing, Quoting, Time
from bus.prompts import PromptKind, Ruling, Shown, Verdict, texts_of
from bus.signing.passkeys import Signature
from bus.text.cleaning import hides_nothing


def _fit_to_show(shown: Shown) -> Shown:
    questions = shown["questions"]
    asked = texts_of(questions)
    if max(len(shown["text"]), sum(map(len, asked))) > limits.PROMPT_CHARS or len(asked) > limits.PROMPT_PARTS:
        raise ValueError(f"A prompt has at most {limits.PROMPT_CHARS} characters")
    if max(map(len, (shown["tool"], shown["folder"], shown["nonce"]))) > limits.NOTE_CHARS:
        raise ValueError(f"A prompt's tool and folder have at most {limits.NOTE_CHARS} characters")
    if bool(questions) != (shown["kind"] is PromptKind.QUESTION):
        raise ValueError("A question needs `questions`, and no other kind of prompt has them")
    _visible("".join((shown["text"], shown["tool"], shown["folder"], shown["nonce"], *asked)))
    return shown


def _visible(text: str) -> str:
    if not hides_nothing(text):
        raise ValueError("Write each invisible character as an escape")
    return text


class MachineHuman(TypedDict):
    machine: str
    human: str
    human_id: str


class WhoseMachine(Request[MachineHuman]):
    """From a machine: which human the room has for it."""

    service = "prompts"


class FromSession(Request[R]):
    """`agent` is the fingerprint of the session's token. `human` is the id of the human whom the machine accepted."""

    service = "prompts"

    agent: Hash
    human: Id | None = None


class PromptStanding(TypedDict):
    ruling: Ruling | None


class OpenPrompt(FromSession[PromptStanding]):
    """From a machine: a session waits. Without `shown`, that is all that the room learns. A repeat is harmless."""

    prompt: Id
    client: Name
    repo: Annotated[str, StringConstraints(pattern=f"^{REPO}$")] | None = None
    shown: Annotated[Shown, AfterValidator(_fit_to_show)] | None = None
    delivery: Seq | None = None  # if a checker asks about one. `agent` is then the fingerprint of the checker's token
    connection: Id | None = None  # set by the edge


class ClosePrompt(Request[Nothing]):
    """From the edge: the machine no longer waits on this connection."""

    service = "prompts"

    prompt: Id
    connection: Id


class ReportLastWords(FromSession[Nothing]):
    """From a machine: the message with which an agent that holds a claim ended its turn."""

    text: Annotated[str, StringConstraints(min_length=1, max_length=limits.BODY_CHARS), AfterValidator(_visible)]


class PromptInFull(Quoting):
    """`shown` and `prompt_hash` are null if the machine reports only that the session waits."""

    prompt: str
    prompt_hash: str | None
    shown: Shown | None
    agent: str
    machine: str
    client: str
    repo: str | None
    circle: str | None
    task: str | None
    title: str | None
    since: Time


class GetPrompt(Query[PromptInFull]):
    """A prompt that waits on one of your machines."""

    api = True

    prompt: TaskRef = about("Id, or its first 8+ characters")


class Ruled(TypedDict):
    prompt: str
    agent: str
    verdict: Verdict


class DecidePrompt(Request[R]):
    service = "prompts"

    prompt: TaskRef = about("Id, or its first 8+ characters")


class AllowPrompt(DecidePrompt[Ruled]):
    """Allow exactly the prompt that has this hash, once. From a browser only with a passkey."""

    api = True

    prompt_hash: Hash


class DenyPrompt(DecidePrompt[Ruled]):
    """Deny a prompt."""

    api = True

    reason: Note | None = about("For the model", None)


class AnswerPrompt(DecidePrompt[Ruled]):
    """Answer a prompt that is a question."""

    api = True

    prompt_hash: Hash
    answers: Annotated[list[Note], Field(min_length=1, max_length=limits.PROMPT_PARTS), LISTED] = about(
        "One text for each question: a choice's label, or your own words"
    )


class RecordRuling(Command[Nothing]):
    """From the prompts service: note a decision in the chain of a task that the agent held."""

    task: Id
    agent: Id
    by: Id
    prompt_hash: Hash
    verdict: Verdict
    passkey: Signature | None = None
