"""A prompt's text as it may leave this machine: secrets masked, invisible characters as escapes, and bounded."""

import json
import re
import secrets
from collections.abc import Sequence
from pathlib import Path

from bus import limits
from bus.prompts import Choice, PromptKind, Question, Shown, texts_of
from bus.text.cleaning import HIDDEN, clean, escaped
from bus.text.secret_scan import mask
from bus.wire import Json

CUT = " [cut]"
SPELT_SPACE = re.compile(r"\\[nrt]")


def shown(
    kind: PromptKind,
    tool: str,
    folder: Path | str | None,
    text: str,
    questions: Sequence[Question] = (),
    *,
    complete: bool = True,
) -> Shown:
    """`complete` says that the text holds all that a yes would permit. If not, the room can only deny."""
    fitter = _Fitter()
    return Shown(
        kind=kind,
        tool=fitter.line(tool),
        folder=fitter.line(str(folder or "")),
        text=fitter.text(text, limits.PROMPT_CHARS),
        questions=fitter.questions(questions),
        whole=complete and fitter.whole,
        nonce=secrets.token_hex(16),
    )


def question_of(asked: Json, *, several: bool) -> Question:
    """Every client's questions have these fields. They differ in how they say that several choices are possible."""
    options = [
        Choice(label=str(one["label"]), description=str(one.get("description", "")))
        for one in asked.get("options") or []
    ]
    return Question(question=asked["question"], options=options, several=several)


def comments(settings: Json) -> list[str]:
    """One line for each. The values are JSON, so that none can pose as another setting or as a part of a command."""
    return [
        f"# {one_line(name)}: {json.dumps(value, ensure_ascii=False)}"
        for name, value in settings.items()
        if value is not None
    ]


def one_line(text: str) -> str:
    return json.dumps(text, ensure_ascii=False) if "\n" in text else text


def ending_of(message: str) -> str:
    """The end of an agent's last message, since that is where it asks."""
    return escaped(_masked(message))[-limits.BODY_CHARS :]


class _Fitter:
    """Makes texts fit to show, and remembers whether any of them lost something."""

    def __init__(self) -> None:
        self.whole = True

    def text(self, text: str, most_chars: int) -> str:
        masked = _masked(text)
        self.whole &= masked == text
        return self._cut(escaped(masked), most_chars)

    def line(self, text: str) -> str:
        return self._cut(self.text(text, limits.NOTE_CHARS).replace("\n", "\\u000a"), limits.NOTE_CHARS)

    def questions(self, questions: Sequence[Question]) -> list[Question]:
        fitted = [self._question(each) for each in questions]
        parts = texts_of(fitted)
        if len(parts) <= limits.PROMPT_PARTS and sum(map(len, parts)) <= limits.PROMPT_CHARS:
            return fitted
        self.whole = False
        return [Question(question=fitted[0]["question"], options=[], several=False)]

    def _question(self, asked: Question) -> Question:
        def fit(text: str) -> str:
            return self.text(text, limits.PROMPT_CHARS)

        options = [Choice(label=fit(one["label"]), description=fit(one["description"])) for one in asked["options"]]
        return Question(question=fit(asked["question"]), options=options, several=asked["several"])

    def _cut(self, text: str, most_chars: int) -> str:
        if len(text) <= most_chars:
            return text
        self.whole = False
        return text[: most_chars - len(CUT)] + CUT


def _masked(text: str) -> str:
    """Invisible characters can split a secret, and JSON's escapes can hide its start, so each reading is scanned."""
    for read in (clean, _without_hidden, _unescaped, _encodable):
        reading = read(text)
        if (masked := mask(reading)) != reading:
            text = masked
    return text


def _without_hidden(text: str) -> str:
    return HIDDEN.sub("", text)


def _unescaped(text: str) -> str:
    return _without_hidden(SPELT_SPACE.sub("\n", text)).replace('\\"', '"')


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
