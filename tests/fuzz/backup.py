"""A backup's file: damage is a `Problem`, and a table that is read to its end is the one that was saved.

An input that starts with a brace is a manifest, and is packed first. Otherwise its checksum would reject every change.
"""

import io
import json
from contextlib import suppress
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZIP_LZMA, ZIP_STORED, ZipFile

from ops.common.problem import Problem
from ops.server.backup_file import KEYS, MANIFEST, BackupReader, is_backup
from tests.fuzz.inputs import FIXTURES, lines_of, mutate, with_file  # noqa: F401 - the runner looks for `mutate` here

SAVED = (FIXTURES / "backup-format-1.zip").read_bytes()
with ZipFile(io.BytesIO(SAVED)) as _archive:
    MEMBERS = {name: _archive.read(name) for name in _archive.namelist()}


def packed(members, method=ZIP_STORED):
    with ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def seeds():
    """Small ones too, in which most bytes are headers."""
    manifest = json.loads(MEMBERS[MANIFEST])
    short = lines_of([manifest | {"tables": {"tenants": manifest["tables"]["tenants"]}}])
    small = {name: MEMBERS[name] for name in (KEYS, "tables/tenants.copy")} | {MANIFEST: short}
    methods = ZIP_STORED, ZIP_DEFLATED, ZIP_BZIP2, ZIP_LZMA
    return [SAVED, lines_of([manifest]), short, *(packed(small, method) for method in methods)]


def check(data):
    with_file(packed(MEMBERS | {MANIFEST: data}) if data.startswith(b"{") else data, _read)


def _read(path):
    looks_like_one = is_backup(path)
    with suppress(Problem), BackupReader.of(path) as reader:
        assert looks_like_one
        for table in reader.manifest.tables:
            assert b"".join(reader.chunks(table)) == MEMBERS[f"tables/{table}.copy"]
