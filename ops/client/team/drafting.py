"""What `init` adds to `.agent-room.toml`. It only adds: every byte that the user wrote stays."""

import re
from codecs import BOM_UTF8
from pathlib import Path

import tomlkit

from ops.client.checker.recipe import FILE_BYTES, Recipe, table_of
from ops.client.team.roster import Teammate

UV = "UV_PYTHON_INSTALL_DIR=$PWD/.uv-python uv sync --all-extras"  # only the tree is kept, so its Python goes there
VENV = "python3 -m venv .venv && .venv/bin/pip install"

NPM_TEST = r'"test"\s*:\s*"(?!echo \\"Error: no test)'
# A file, a pattern in it, a file beside it; then `setup` and the test command. The first row that fits counts.
SIGNS = (
    ("package.json", NPM_TEST, "pnpm-lock.yaml", "pnpm install --frozen-lockfile", "pnpm test"),
    ("package.json", NPM_TEST, "yarn.lock", "yarn install --frozen-lockfile", "yarn test"),
    ("package.json", NPM_TEST, "package-lock.json", "npm ci", "npm test"),
    ("package.json", NPM_TEST, "", "npm install", "npm test"),
    ("pyproject.toml", "pytest", "uv.lock", UV, ".venv/bin/pytest"),
    ("pyproject.toml", "pytest", "", f"{VENV} -e . pytest", ".venv/bin/pytest"),
    ("requirements.txt", "pytest", "", f"{VENV} -r requirements.txt", ".venv/bin/python -m pytest"),
    ("Cargo.toml", "", "", "CARGO_HOME=.cargo-home cargo fetch", "CARGO_HOME=.cargo-home cargo test --offline"),
    ("go.mod", "", "", 'GOPATH="$PWD/.gopath" go mod download -modcacherw', 'GOPATH="$PWD/.gopath" go test ./...'),
    ("Makefile", r"(?m)^test\s*:(?!=)", "", None, "make test"),
)


def seen_recipe(checkout: Path) -> Recipe | None:
    """How the project is tested, as far as its files tell."""
    for name, pattern, beside, setup, test in SIGNS:
        if (file := checkout / name).is_file() and (checkout / beside).exists():
            with file.open(encoding="utf-8", errors="replace") as opened:
                if re.search(pattern, opened.read(FILE_BYTES)):
                    return Recipe({"test": test}, setup)
    return None


def additions(content: bytes, recipe: Recipe | None, teammates: list[Teammate]) -> tuple[str, str]:
    """The text to put above the user's, since a setting must come before any table, and the text to put below it."""
    tables = [tomlkit.dumps({"checks": recipe.checks})] if recipe else []
    tables += [tomlkit.dumps({"agents": {each.name: {"client": each.client}}}) for each in teammates]
    setup = recipe.setup if recipe and "setup" not in table_of(content) else None
    return tomlkit.dumps({"setup": setup}) if setup else "", "\n".join(tables)


def extended(content: bytes, above: str, below: str) -> bytes:
    """With the file's own line ends, and its byte-order mark still first."""
    body, newline = content.removeprefix(BOM_UTF8), "\r\n" if b"\r\n" in content else "\n"
    if below and (above or body):
        below = ("\n" if not body or body.endswith(b"\n") else "\n\n") + below
    top, bottom = (text.replace("\n", newline).encode() for text in (above, below))
    return content[: len(content) - len(body)] + top + body + bottom
