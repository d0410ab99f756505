"""A prompt as its human sees it, and its hash. The machine, the room and the terminal each compute that themselves."""

import hashlib
from enum import StrEnum

import rfc8785
from typing_extensions import TypedDict


class PromptKind(StrEnum):
    COMMAND = "command"
    EDIT = "edit"
    TOOL = "tool"  # any other call that needs a permission
    QUESTION = "question"
    PLAN = "plan"


WANTS = {
    PromptKind.COMMAND: "wants to run a command",
    PromptKind.EDIT: "wants to edit a file",
    PromptKind.TOOL: "wants to use a tool",
    PromptKind.QUESTION: "asks you",
    PromptKind.PLAN: "wants its plan approved",
}
NOT_WHOLE = "This prompt was masked or cut, or a yes would permit more than it shows."


class Verdict(StrEnum):
    ALLOW = "allow"
    DENY = "deny"
    ANSWER = "answer"


class Choice(TypedDict):
    label: str
    description: str


class Question(TypedDict):
    """With `several`, more than one of its `options` can be chosen."""

    question: str
    options: list[Choice]
    several: bool


class Shown(TypedDict):
    """With `whole`, `text` holds all that a yes would permit. Without it, the room can only deny the prompt."""

    kind: PromptKind
    tool: str
    folder: str
    text: str
    questions: list[Question]
    whole: bool
    nonce: str  # keeps the hash from confirming a guess at a text that was erased


class Ruling(TypedDict):
    """What a waiting machine is sent. `by` is the human's id, and `answers` has one text for each question."""

    prompt: str
    prompt_hash: str
    by: str
    verdict: Verdict
    reason: str | None
    answers: list[str]


def texts_of(questions: list[Question]) -> list[str]:
    choices = (text for each in questions for one in each["options"] for text in (one["label"], one["description"]))
    return [*(each["question"] for each in questions), *choices]


def prompt_hash(id_: str, shown: Shown) -> str:
    return hashlib.sha256(rfc8785.dumps({"id": id_, **shown})).hexdigest()  # type: ignore[dict-item]
