"""Receiving a new token. The room shows it only once, so it is on disk before anything else can fail."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from rich.text import Text

from bus.contract.base import Request
from bus.contract.directory import WithToken
from bus.contract.results import AnyResult
from ops.cli.api import Api
from ops.cli.output import line, shell_word, show
from ops.common.credentials import save_token, token_file
from ops.common.home import Home
from ops.common.problem import Problem
from ops.common.unfinished import attempt

Issued = TypeVar("Issued", bound=WithToken)
SIGN_IN = "They sign in, on their own machine, with:"


def handover_file(home: Home, name: str, tenant: str) -> Path:
    """For a token that is not an agent's on this machine, and so must stay out of `tokens/`."""
    return home.handover / "@".join(token_file(home, each).name for each in (name, tenant))


def is_half_made(home: Home, file: Path) -> bool:
    return (home.unfinished / _job(file)).exists()


@contextmanager
def receiving(api: Api, file: Path, op: type[Request[Issued]], /, **arguments: object) -> Iterator[Issued]:
    """Have the room make someone new, and save their token. Until the block ends, a second run does it all again."""
    home = Home.find()
    if file.exists() and not is_half_made(home, file):
        raise Problem(f"{file} already holds a token. Choose another name, or move that file away.")
    with attempt(home, _job(file)) as this:
        made = api.call(op, **arguments, key=this.key)
        save_token(home, file, made["token"])
        yield made


def hand_over(made: AnyResult, file: Path, headline: Text, next_step: Text, *, show_token: bool) -> None:
    """Say where the token is. Or show it, and only then remove its file."""
    if show_token:
        show(made, headline, line("Its token, shown only this once:"), line(str(made["token"])))
        file.unlink()
    else:
        public = {name: value for name, value in made.items() if name != "token"}
        show(public | {"token_file": str(file)}, headline, line(f"Its token is in {file}"), next_step)


def login_arguments(url: str, file: Path) -> str:
    return f"login {shell_word(url)} < {shell_word(file)}"


def _job(file: Path) -> str:
    return f"token-{file.name}"
