"""A backup's file, as docs/backup.md describes it: a zip of a manifest, the signing key and one stream per table."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Self
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from pydantic import AwareDatetime, BaseModel, NonNegativeInt, PositiveInt

from actors.store.migrate import SCHEMA
from ops.common.problem import Problem

FORMAT = 1
MANIFEST = "manifest.json"
KEYS = "keys.json"
CHUNK_BYTES = 256 * 1024
SMALL_MEMBER_BYTES = 16 * 1024 * 1024
# What zipfile raises depends on which byte is wrong.
DAMAGE = (BadZipFile, zlib.error, EOFError, KeyError, OSError, OverflowError, RuntimeError, ValueError)


class Versions(BaseModel):
    """What the manifest of every format has."""

    format: PositiveInt
    schema_version: PositiveInt


class Copied(BaseModel):
    columns: list[str]
    rows: NonNegativeInt


class Manifest(Versions):
    made_at: AwareDatetime
    has_key: bool
    tables: dict[str, Copied]
    sequences: dict[str, int]


class BackupWriter:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive

    @classmethod
    @contextmanager
    def to(cls, file: BinaryIO) -> Iterator[Self]:
        # The quickest level, since the snapshot is held while this runs.
        with _writing(), ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            yield cls(archive)

    @contextmanager
    def table(self, name: str) -> Iterator[Callable[[bytes], None]]:
        with self._archive.open(_member(name), "w", force_zip64=True) as member:

            def write(chunk: bytes) -> None:
                with _writing():  # here too, or the store would take a full disk for a lost connection
                    member.write(chunk)

            yield write

    def finish(self, manifest: Manifest, keys: bytes | None) -> None:
        if keys:
            self._archive.writestr(KEYS, keys)
        self._archive.writestr(MANIFEST, manifest.model_dump_json(indent=2))


class BackupReader:
    def __init__(self, path: Path, archive: ZipFile) -> None:
        self.path = path
        self._archive = archive
        with _reading(path):
            text = self._small(MANIFEST)
            _require_known(path, Versions.model_validate_json(text))
            self.manifest = Manifest.model_validate_json(text)
            self.keys = self._small(KEYS).decode() if self.manifest.has_key else None
            self.size_bytes = sum(archive.getinfo(_member(name)).file_size for name in self.manifest.tables)

    @classmethod
    @contextmanager
    def of(cls, path: Path) -> Iterator[Self]:
        with path.open("rb") as file:
            if not file.seekable():
                raise Problem("A backup cannot be read from a pipe. Save it as a file first.")
            with _reading(path):
                archive = _opened(file)
            with archive:
                yield cls(path, archive)

    def chunks(self, table: str) -> Iterator[bytes]:
        """Damage shows at the latest when the last one has been read."""
        rows = 0
        with _reading(self.path), self._archive.open(_member(table)) as member:
            while chunk := member.read(CHUNK_BYTES):
                rows += chunk.count(b"\n")
                yield chunk
        if rows != self.manifest.tables[table].rows:
            raise _damaged(self.path)

    def _small(self, name: str) -> bytes:
        if self._archive.getinfo(name).file_size > SMALL_MEMBER_BYTES:
            raise _damaged(self.path)
        with self._archive.open(name) as member:
            return member.read(SMALL_MEMBER_BYTES)  # with no bound, zipfile unpacks first and looks at the size second


def is_backup(path: Path) -> bool:
    try:
        with path.open("rb") as file, _opened(file) as archive, archive.open(MANIFEST) as manifest:
            Versions.model_validate_json(manifest.read(SMALL_MEMBER_BYTES))
    except DAMAGE:
        return False
    return True


def _opened(file: BinaryIO) -> ZipFile:
    """zipfile unpacks the other methods with no bound, so a few hundred bytes could fill the memory."""
    archive = ZipFile(file)
    if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in archive.infolist()):
        raise BadZipFile
    return archive


def _member(table: str) -> str:
    return f"tables/{table}.copy"


def _require_known(path: Path, found: Versions) -> None:
    if found.format > FORMAT or found.schema_version > SCHEMA:
        raise Problem(
            f"{path} was made by a later version: it has format {found.format} and schema {found.schema_version}, "
            f"and this version knows {FORMAT} and {SCHEMA}. Upgrade agent-room."
        )


def _damaged(path: Path) -> Problem:
    return Problem(f"{path} is damaged, cut short, or no backup. Nothing was restored. Copy it again, or use another.")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except DAMAGE:
        raise _damaged(path) from None


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Problem(f"Cannot write the backup: {error.strerror}. Make room, or choose another file.") from None
