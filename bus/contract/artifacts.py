"""Artifacts: named, versioned texts that are too long or too lasting for a post."""

import re
import unicodedata
from collections.abc import Iterable
from enum import StrEnum
from typing import Annotated, NotRequired, Self

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator
from typing_extensions import TypedDict

from bus import limits
from bus.contract.base import CircleQuery, Command
from bus.contract.fields import NOT_BLANK, ONE_LINE, Seq, about, web_address, word
from bus.contract.references import References
from bus.contract.results import Quoting, Scanned, Telling, Time
from bus.text.cleaning import BYTE_ORDER_MARK, first_hidden
from bus.wire import dumps, loads

ARTIFACT_NAME = re.compile(r"\w[\w./-]{0,99}")
CITATION = re.compile(rf"(?<!\w)({ARTIFACT_NAME.pattern})@(\d{{1,9}})(?!\w|\.\d)")
HIDDEN = {"\r": "a carriage return without a line feed", "\x1b": "an escape character"}


class ArtifactType(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    JSON = "json"
    LINK = "link"


ENDINGS = {".md": ArtifactType.MARKDOWN, ".markdown": ArtifactType.MARKDOWN, ".json": ArtifactType.JSON}


def fold_artifact_name(typed: str) -> str:
    return unicodedata.normalize("NFC", typed.lower())


def citations(texts: Iterable[str]) -> list[tuple[str, int]]:
    found = ((fold_artifact_name(name), int(version)) for text in texts for name, version in CITATION.findall(text))
    return list(dict.fromkeys(found))[: limits.CITATIONS]


def _name(typed: str) -> str:
    if not ARTIFACT_NAME.fullmatch(name := fold_artifact_name(typed)):
        raise ValueError("An artifact's name has up to 100 letters, digits and . _ - /, as in plan.md")
    return name


def _as_text(value: object) -> object:
    """Some clients parse a string that holds JSON before they send it."""
    try:
        return dumps(value).decode() if isinstance(value, dict | list) else value
    except TypeError:
        raise ValueError("A number, a character or the depth would not survive as JSON. Send it as a string") from None


def _unchanged(value: object) -> object:
    """An artifact may be a patch or a source file, which cleaning would break. So it is kept as it is, or refused."""
    if isinstance(value, str) and (hidden := first_hidden(value)):
        line, char = hidden
        what = HIDDEN.get(char, "a control or invisible character")
        raise ValueError(
            f"line {line} has {what} (U+{ord(char):04X}), which could hide text from a reader. "
            "Remove it, or write it as an escape"
        )
    return value


ArtifactName = Annotated[str, StringConstraints(max_length=100), ONE_LINE, AfterValidator(_name)]
Version = Annotated[Seq, Field(ge=1)]


class SavedArtifact(Scanned, Telling):
    seq: int
    version: int


class PutArtifact(Command[SavedArtifact]):
    """Save a new version of a named text, up to 64 KB. Cite it in posts and evidence as name@version."""

    tool = "room_put_artifact"
    api = True

    name: ArtifactName
    type: Annotated[ArtifactType, word(md="markdown", url="link")] = about(
        "Left out, it follows a name that ends in .md or .json", ArtifactType.TEXT
    )
    content: Annotated[str, BeforeValidator(_unchanged), BeforeValidator(_as_text), NOT_BLANK]
    replaces: Seq | None = about("The version you read; refused if there is a newer one", None)

    @model_validator(mode="before")
    @classmethod
    def _has_the_type_of_its_name(cls, given: dict[str, object]) -> dict[str, object]:
        ending = "".join(str(given.get("name")).strip().lower().rpartition(".")[1:])
        return {"type": ENDINGS.get(ending, ArtifactType.TEXT)} | given

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if len(self.content.encode()) > limits.ARTIFACT_BYTES:
            raise ValueError(f"`content` may have {limits.ARTIFACT_BYTES // 1024} KB. Split it, or save a link")
        try:
            if self.type is ArtifactType.JSON:
                loads(self.content.removeprefix(BYTE_ORDER_MARK).strip())
            elif self.type is ArtifactType.LINK:
                web_address(self.content.strip())
        except ValueError:
            wanted = "valid JSON" if self.type is ArtifactType.JSON else "one http or https address"
            raise ValueError(f"`content` is not {wanted}. Correct it, or use the type text") from None
        return self

    def refers_to(self) -> References:
        return References(artifacts=[(self.name, 1)])


class ArtifactLine(TypedDict):
    name: str
    version: int
    type: ArtifactType
    author: str | None
    at: Time


class ArtifactList(Quoting):
    artifacts: list[ArtifactLine]
    total: int
    next: int | None


class ArtifactPart(ArtifactLine):
    """A version, from `offset` on. `content` is null if it is `withheld`."""

    seq: int
    latest: int
    content: str | None
    chars: NotRequired[int]
    withheld: NotRequired[str]
    next: int | None
    trust: NotRequired[str]


def with_next_part(start: ArtifactPart, part: ArtifactPart) -> ArtifactPart:
    """If the version was erased between the two reads, none of it is left."""
    return part if part["content"] is None else part | {"content": (start["content"] or "") + part["content"]}


class GetArtifact(CircleQuery[ArtifactPart | ArtifactList]):
    """Read an artifact, or list them if no `name` is given. While there is a `next`, pass it as `offset`."""

    tool = "room_get_artifact"
    api = True

    name: ArtifactName | None = None
    version: Version | None = about("The latest by default", None)
    offset: Seq = 0

    @model_validator(mode="before")
    @classmethod
    def _reads_a_citation(cls, given: dict[str, object]) -> dict[str, object]:
        name, cited, version = str(given.get("name")).rpartition("@")
        return {"version": version} | given | {"name": name} if cited else given

    @model_validator(mode="after")
    def _has_a_name_for_its_version(self) -> Self:
        if self.version and not self.name:
            raise ValueError("`version` needs the artifact's `name`")
        return self
