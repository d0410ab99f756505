"""The arguments and options that several commands share."""

import sys
from typing import Annotated

from typer import Argument, BadParameter, Option

from ops.cli import completion
from ops.cli.output import mode
from ops.common.problem import Problem


def _set_json(wanted: bool) -> None:
    mode.json = wanted


# Declare it as `_json: AsJson = False`. `show` and the reporting of errors then follow it.
AsJson = Annotated[bool, Option("--json", help="Print JSON.", callback=_set_json, is_eager=True)]
InCircle = Annotated[
    str | None,
    Option("--circle", "-c", metavar="CIRCLE", help="Needed if you have several.", autocompletion=completion.circles),
]
Circle = Annotated[
    str | None, Argument(metavar="CIRCLE", help="Needed if you have several.", autocompletion=completion.circles)
]
Identity = Annotated[str, Argument(metavar="IDENTITY", autocompletion=completion.identities)]
TaskId = Annotated[str, Argument(metavar="ID", help="Or its first 8 characters.", autocompletion=completion.tasks)]
Words = Annotated[str, Argument(metavar="TEXT", help="`-` reads it from stdin.")]
Sure = Annotated[bool, Option("--yes", "-y", help="Do not ask.")]
ShowToken = Annotated[bool, Option("--show-token", help="Print the token once instead of saving it.")]


def separated(values: list[str] | None) -> list[str] | None:
    """The words of an option that may be repeated, or hold several with commas between them."""
    return None if values is None else " ".join(values).replace(",", " ").split()


def text_or_stdin(text: str) -> str:
    if text != "-":
        return text
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise Problem("What came on stdin is not UTF-8 text. Convert it, for example with iconv.") from None


def setting(typed: str) -> tuple[str, str]:
    """The value stays text: the room reads it by the setting's type."""
    key, _, value = (part.strip() for part in typed.partition("="))
    key = key.lower().replace("-", "_")
    if not (key and value) or key == "circle":
        raise BadParameter("Write each setting as KEY=VALUE, such as terminal_ok=false.")
    return key, value
