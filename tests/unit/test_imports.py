"""The architecture's boundaries hold in the source."""

import ast
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGES = ("actors", "bus", "dashboard", "mcp_edge", "ops")
STORE = ROOT / "actors" / "store"
SQL = re.compile(
    r"""
      \b SELECT \s+ \S | \b INSERT \s+ INTO \b | \b UPDATE \s+ \S+ \s+ SET \b | \b DELETE \s+ FROM \b | \b TRUNCATE \s
    | \b (CREATE|ALTER|DROP) \s+ (TABLE|INDEX|DATABASE|ROLE|USER|SCHEMA|FUNCTION) \b
    | ^ \s* (select \s .* \b from | insert \s+ into | update \s+ \S+ \s+ set | delete \s+ from) \s
    """,
    re.VERBOSE,
)


def python(code):
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def holds_sql(path):
    if path.suffix != ".py":
        return path.suffix == ".sql"
    constants = (node.value for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Constant))
    return any(SQL.search(value) for value in constants if isinstance(value, str))


def test_the_import_contracts_are_kept():
    report = python("from importlinter.cli import lint_imports; raise SystemExit(lint_imports(no_cache=True))")
    assert re.search(r"[1-9]\d* kept, 0 broken", report)


def test_only_the_store_holds_sql():
    found = [path for package in PACKAGES for path in (ROOT / package).rglob("*") if holds_sql(path)]
    assert found
    assert [path for path in found if not path.is_relative_to(STORE)] == []


def test_the_waker_starts_without_the_heavy_libraries():
    loaded = set(python("import sys, ops.client.wake.waker; print(*sys.modules)").split())
    assert "ops.client.wake.waker" in loaded
    assert not loaded & {"mcp", "pydantic", "typer"}


def test_a_misspelt_statement_fails_at_import():
    with pytest.raises(ImportError, match="SEETS"):
        from actors.store.statements import SEETS  # noqa: F401


def test_no_two_classes_share_a_name():
    modules = (ast.parse(path.read_bytes()) for package in PACKAGES for path in (ROOT / package).rglob("*.py"))
    names = Counter(node.name for module in modules for node in module.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
