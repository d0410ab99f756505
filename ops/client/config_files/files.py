"""Another program's config file: reading it, and replacing it so that nothing of the user's is lost."""

import json
import shutil
import tempfile
import tomllib
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from bus.system.files import replacing
from bus.wire import Json
from ops.client.config_files import jsonc
from ops.common.problem import Problem


@dataclass(frozen=True)
class ConfigFile:
    path: Path
    text: str  # without CRLF line ends, which `replace` puts back
    newline: str = "\n"

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            text = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
        except UnicodeDecodeError:
            raise Problem(f"{path} is not UTF-8 text, so it was left alone. Save it again as UTF-8.") from None
        newline = "\r\n" if "\r\n" in text else "\n"
        return cls(path, text.replace("\r\n", "\n"), newline)

    @property
    def is_toml(self) -> bool:
        return self.path.suffix == ".toml"

    def settings(self) -> Json:
        try:
            found = tomllib.loads(self.text) if self.is_toml else jsonc.loads(self.text.rstrip() or "{}")
        except (tomllib.TOMLDecodeError, json.JSONDecodeError) as error:
            raise Problem(f"{self.path} does not parse, so it was left alone: {error}. Correct it first.") from None
        if not isinstance(found, dict):
            raise Problem(f"{self.path} holds no JSON object, so it was left alone. Correct it first.")
        return found

    def table(self, name: str) -> Json:
        if not isinstance(found := self.settings().get(name, {}), dict):
            raise Problem(f"`{name}` in {self.path} should map names to entries. It was left alone; correct it first.")
        return found

    def back_up(self) -> Path | None:
        """A new copy beside the file, which only its owner reads, since others' entries often hold keys."""
        if not self.path.exists():
            return None
        prefix = f"{self.path.name}.agent-room-{datetime.now(UTC):%Y%m%dT%H%M%SZ}-"
        with tempfile.NamedTemporaryFile(dir=self.path.parent, prefix=prefix, suffix=".bak", delete=False) as copy:
            copy.write(self.path.read_bytes())
        return Path(copy.name)

    def replace(self, text: str) -> None:
        replace_file(self.path, text.replace("\n", self.newline).encode())


def replace_file(path: Path, content: bytes) -> None:
    """In one step, with the same permissions, and through a link, as dotfile managers make them."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with replacing(target) as draft:
        draft.write(content)
        if target.exists():
            shutil.copymode(target, draft.name)
