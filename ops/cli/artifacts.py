"""`artifact`: listing, reading and saving a circle's artifacts."""

import sys
from pathlib import Path
from typing import Annotated, cast

from typer import Argument, Option, Typer

from bus.contract.artifacts import ArtifactList, ArtifactPart, GetArtifact, PutArtifact, with_next_part
from ops.cli.api import Api, signed_in
from ops.cli.held import exit_if_held
from ops.cli.options import AsJson, InCircle
from ops.cli.output import age, line, mode, quoted, show, table
from ops.common.problem import Problem

app = Typer(help="List, read and save artifacts.")


@app.command("list")
def list_(circle: InCircle = None, _json: AsJson = False) -> None:
    """List the artifacts, each at its latest version."""
    with signed_in() as api:
        found = _listing(api, circle)
    rows = [
        {
            "version": each["version"],
            "type": each["type"],
            "by": each["author"],
            "saved": age(each["at"]),
            "name": each["name"],
        }
        for each in found["artifacts"]
    ]
    show(found, table(rows, "This circle has no artifacts."))


@app.command("show")
def show_(
    name: Annotated[str, Argument(metavar="NAME[@VERSION]")], circle: InCircle = None, _json: AsJson = False
) -> None:
    """Print an artifact. A pipe or a file gets its content alone."""
    with signed_in() as api:
        found = _whole(api, name, circle)
    if found["content"] is None:
        raise Problem(f"That version is {found['withheld']}. The latest that can be read is {found['latest']}.")
    if mode.json or sys.stdout.isatty():
        heading = line((f"{found['name']}@{found['version']}", "bold"), f" by {found['author']}, {age(found['at'])}")
        show(found, heading, quoted(found["content"]))
    else:
        sys.stdout.buffer.write(found["content"].encode())


@app.command()
def put(
    name: Annotated[str, Argument(metavar="NAME")],
    file: Annotated[Path, Argument(metavar="FILE", help="`-` reads stdin.")],
    type_: Annotated[str | None, Option("--type", metavar="TYPE", help="text, markdown, json or link.")] = None,
    replaces: Annotated[int | None, Option(metavar="VERSION", help="Refuse if there is a newer one.")] = None,
    circle: InCircle = None,
    _json: AsJson = False,
) -> None:
    """Save a new version of an artifact. Its type follows the name's ending unless you give one."""
    content = _decoded(sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes())
    with signed_in() as api:
        saved = api.call(PutArtifact, name=name, type=type_, content=content, replaces=replaces, circle=circle)
    exit_if_held(saved, f"Version {saved['version']}")
    show(saved, line(f"Saved version {saved['version']}."))


def _decoded(content: bytes) -> str:
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        number = content.count(b"\n", 0, error.start) + 1
        raise Problem(f"Line {number} is not UTF-8 text. Convert the file, for example with iconv.") from None


def _listing(api: Api, circle: str | None) -> ArtifactList:
    whole = cast(ArtifactList, api.call(GetArtifact, circle=circle))
    while whole["next"]:
        page = cast(ArtifactList, api.call(GetArtifact, circle=circle, offset=whole["next"]))
        whole = page | {"artifacts": whole["artifacts"] + page["artifacts"]}
    return whole


def _whole(api: Api, name: str, circle: str | None) -> ArtifactPart:
    whole = cast(ArtifactPart, api.call(GetArtifact, name=name, circle=circle))
    while whole["next"]:
        which = {"name": whole["name"], "version": whole["version"], "circle": circle}
        whole = with_next_part(whole, cast(ArtifactPart, api.call(GetArtifact, **which, offset=whole["next"])))
    return whole
