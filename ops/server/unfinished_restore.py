"""The note that a restore has begun. The key and the database cannot be written in one step, so until the note is
gone, no host starts on what is there."""

import shlex
from pathlib import Path

from pydantic import AwareDatetime, BaseModel

from bus.system import files
from ops.common.problem import Problem


class Begun(BaseModel):
    file: Path
    made_at: AwareDatetime


def begun(signing: Path) -> Begun | None:
    return Begun.model_validate_json(note.read_bytes()) if (note := _note(signing)).exists() else None


def begin(signing: Path, what: Begun) -> None:
    files.save(_note(signing), what.model_dump_json().encode())


def end(signing: Path) -> None:
    _note(signing).unlink(missing_ok=True)


def require_none(signing: Path) -> None:
    if unfinished := begun(signing):
        way = f"agent-room restore {shlex.quote(str(unfinished.file))}"
        raise Problem(f"A restore was begun here, and has not finished. To finish it, run: {way}")


def _note(signing: Path) -> Path:
    return signing / "unfinished-restore.json"
