"""`export`: taking a circle's log away."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, BinaryIO

from typer import Exit, Option

from bus.contract.evidence import GetCheckpoint, SignedHead
from bus.contract.posts import ExportedLines, ExportPage
from bus.refusals import Code, Refusal
from bus.system import files
from bus.wire import Json
from ops.cli.api import Api, signed_in
from ops.cli.options import AsJson, Circle, InCircle
from ops.cli.output import line, show, warn
from ops.common.problem import Problem


class Export:
    """A circle's log up to a checkpoint of its head, however much is added while it is read."""

    def __init__(self, api: Api, circle: str | None) -> None:
        self._api = api
        self.fault: str | None = None  # why the log could not be signed
        found: SignedHead | ExportedLines
        try:
            found = signed = api.call(GetCheckpoint, circle=circle)
            self._signature = {"checkpoint": signed["checkpoint"], "key": signed["keys"][0]}
        except Refusal as refusal:
            if refusal.code is not Code.BLOCKED:  # a log that does not verify is evidence too
                raise
            self.fault = refusal.message
            found, self._signature = api.call(ExportPage, circle=circle, up_to=0), {}
        self.header: Json = {"circle": found["circle"], "size": found["size"], "head": found["head"]}

    def __iter__(self) -> Iterator[str]:
        from actors.chain.export import header_line

        after: int | None = 0
        circle, size = self.header["circle"], self.header["size"]
        yield header_line(circle, size, self.header["head"], **self._signature)
        while after is not None and after < size:
            page = self._api.call(ExportPage, circle=circle, after=after, up_to=size)
            yield from page["lines"]
            after = page["last"]

    def write_to(self, file: BinaryIO) -> None:
        entries = -1  # the header is not an entry
        for text in self:
            file.write(f"{text}\n".encode())
            entries += 1
        file.flush()
        if entries != self.header["size"]:
            raise Problem("The export is incomplete: the room lacks entries. `agent-room verify` names the first.")


def export(
    name: Circle = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="stdout by default.")] = None,
    circle: InCircle = None,
    _json: AsJson = False,
) -> None:
    """Write a circle's whole log as JSON lines."""
    with signed_in() as api:
        log = Export(api, name or circle)
        if output is None or str(output) in ("-", "/dev/stdout"):
            log.write_to(sys.stdout.buffer)
            output = None
        else:
            with writing(output) as file:
                log.write_to(file)
    if log.fault:
        warn(f"The export was written, but has no checkpoint, so it will not verify. {log.fault}")
        raise Exit(1)
    if output:
        show(log.header | {"file": str(output)}, line(f"Wrote {log.header['size']} entries to {output}"))


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A private file that takes the place of `path` only once it is complete."""
    if path.exists() and not path.is_file():  # a pipe or a device must stay what it is
        with path.open("wb") as stream:
            yield stream
        return
    path = path.resolve()
    if not os.access(path.parent, os.W_OK):
        raise Problem(f"Cannot write in {path.parent}. Make that folder, or choose another file.")
    with files.replacing(path) as file:
        yield file
