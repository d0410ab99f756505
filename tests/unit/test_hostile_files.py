"""Files that once ended in a traceback or filled the memory. `make fuzz` looks for more."""

import json
import struct
import tracemalloc
from copy import deepcopy
from importlib import import_module
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZIP_LZMA

import pytest

from ops.common.problem import Problem
from ops.server.backup_file import MANIFEST, SMALL_MEMBER_BYTES, BackupReader, is_backup
from tests.fuzz import backup, export, proof
from tests.fuzz.forging import FORGER, parsed, verdict_on
from tests.fuzz.inputs import lines_of


def verifies_once_forged(lines):
    return verdict_on(lines_of(FORGER.signed(lines)))["ok"]


@pytest.mark.parametrize("name", ["export", "proof", "checkpoint", "backup", "globs", "lists"])
def test_each_fuzz_target_takes_its_first_seed(name):
    target = import_module(f"tests.fuzz.{name}")
    target.check(next(iter(target.seeds())))


@pytest.mark.parametrize(
    "change",
    [
        lambda first, last: last["entry"].update(at=None),
        lambda first, last: last["entry"].update(at="0001-01-01T00:00+23:59"),
        lambda first, last: last["entry"]["data"].update(issuer="someone", issued_s=1e17),
        lambda first, last: last["entry"]["data"].update(recovered_s=1e308),
        lambda first, last: first.update(content={"other": "shop"}),
    ],
)
def test_a_proof_with_an_odd_field_under_its_own_key_does_not_verify(change):
    lines = parsed(next(proof.seeds()))
    assert verifies_once_forged(lines)
    change(lines[1], lines[-1])
    assert not verifies_once_forged(lines)


@pytest.mark.parametrize("change", [lambda header: header.pop("tenant"), lambda header: header.update(made_at="noon")])
def test_nor_does_such_an_auditors_file(change):
    lines = deepcopy(export.DECISIONS)
    assert verifies_once_forged(lines)
    change(lines[0])
    assert not verifies_once_forged(lines)


def test_an_auditors_file_with_too_large_a_number_does_not_verify():
    assert not verdict_on(lines_of([export.DECISIONS[0] | {"tenant": 2**53}]))["ok"]


def test_an_empty_export_of_a_deeply_nested_circle_does_not_verify():
    header = json.dumps({"format": 1, "circle": "deep", "size": 0, "head": "0" * 64})
    assert not verdict_on(header.replace('"deep"', "[" * 1000 + "]" * 1000).encode())["ok"]


@pytest.mark.parametrize("method", [ZIP_BZIP2, ZIP_LZMA])
def test_a_backup_that_is_packed_in_a_way_with_no_bound_on_memory_is_refused(tmp_path, method):
    (file := tmp_path / "room.zip").write_bytes(backup.packed(backup.MEMBERS, method))
    assert not is_backup(file)
    with pytest.raises(Problem, match="damaged"), BackupReader.of(file):
        pass


def test_a_manifest_that_lies_about_its_size_is_not_unpacked_whole(tmp_path):
    size_bytes = 4 * SMALL_MEMBER_BYTES
    bomb = backup.packed({MANIFEST: bytes(size_bytes)}, ZIP_DEFLATED)
    (file := tmp_path / "room.zip").write_bytes(bomb.replace(struct.pack("<I", size_bytes), struct.pack("<I", 100)))
    tracemalloc.start()
    try:
        with pytest.raises(Problem, match="damaged"), BackupReader.of(file):
            pass
        assert tracemalloc.get_traced_memory()[1] < size_bytes
    finally:
        tracemalloc.stop()
