"""What the CLI guarantees by itself, whatever a server sends."""

import re

import pytest
from typer.main import get_command

from actors.chain.entry import hash_of
from actors.rules.model.allowances import Quotas
from bus.refusals import Code, Refusal
from ops.cli import consent
from ops.cli.api import send
from ops.cli.app import build
from ops.cli.output import line, print_json, quoted, table
from ops.common.problem import Problem
from ops.server.settings import Settings
from tests.reference import DOCS

MANUAL = (DOCS / "cli.md").read_text()
HOSTILE = "a\x1b[2J\x1b]0;title\x07\u202e\x9b1m\rb"


def commands(group, prefix=""):
    for name, command in group.commands.items():
        yield from commands(command, f"{name} ") if hasattr(command, "commands") else [prefix + name]


def test_the_manual_has_every_command_and_setting():
    names = commands(get_command(build()))
    assert [name for name in names if f"| `{name} " not in MANUAL and f"| `{name}`" not in MANUAL] == []
    quotas = set(Quotas.__slots__)
    assert [
        name for name in Settings.model_fields.keys() - quotas if f"`AGENT_ROOM_{name.upper()}`" not in MANUAL
    ] == []
    assert [name for name in quotas if f"`{name}`" not in (DOCS / "guardrails.md").read_text()] == []


def test_help_lists_the_waker_and_version_is_printed(machine):
    assert "waker" in machine.run("--help").stdout
    assert machine.run("--version").stdout.startswith("agent-room 0.")


def test_waiting_loads_nothing_heavy(machine):
    said = machine.run("waiting", env={"PYTHONPROFILEIMPORTTIME": "1"}, code=1).stderr
    loaded = set(re.findall(r"\| +(\w+)", said))
    assert "not signed in" in said
    assert "typer" in loaded
    assert not loaded & {"mcp", "pydantic", "httpx2", "asyncpg", "nats", "uvicorn", "cryptography", "websockets"}


def test_text_is_cleaned_again_before_it_is_printed(capsys):
    assert quoted(HOSTILE).plain == "    │ a\n    │ b"
    assert line(HOSTILE).plain == "a b"
    assert table([{"title": HOSTILE}]).plain == "TITLE\na b"
    print_json(HOSTILE)
    assert capsys.readouterr().out.strip().isprintable()


@pytest.mark.parametrize("hashed", [{"title": "Another"}, {"title": "Fix\u202e"}, {"unshown": "rm -rf"}])
def test_a_hash_that_covers_more_or_other_than_is_shown_is_never_approved(hashed):
    spec = {"id": "1", "type": "work", "title": "Fix", "requirement": "R", "criteria": [], "nonce": "0"}
    spec |= {"suggested": [], "depends_on": []}
    sent = spec if hashed == {"title": "Another"} else spec | hashed
    with pytest.raises(Problem, match="does not match its hash"):
        consent.present({"task": "1", "spec": sent, "spec_hash": hash_of(spec | hashed)})


def test_an_unconfirmed_write_is_repeated_once_with_its_key():
    sent = []

    def request(arguments):
        sent.append(arguments)
        raise Refusal(Code.UNAVAILABLE, "Nothing was done.") if sent[1:] else Refusal(Code.UNCONFIRMED, "", key="k")

    with pytest.raises(Refusal, match="may have done it"):
        send(request, {"body": "x"})
    assert sent == [{"body": "x"}, {"body": "x", "key": "k"}]


def test_the_help_explains_ten_commands_names_all_others_and_cuts_no_line_off(machine):
    listing = machine.run("--help").stdout
    every_day = re.findall(r"^  (\S+)", listing.partition("Every day:\n")[2].partition("\n\n")[0], re.MULTILINE)
    others = ", ".join(re.findall(r"^  [A-Z].*  (.*)", listing, re.MULTILINE)).split(", ")
    assert len(every_day) == 10
    assert sorted(every_day + others) == sorted(get_command(build()).commands)
    for text in (listing, machine.run("task", "--help").stdout):
        lines = re.findall(r"^  [a-z][a-z-]+  +[A-Z].*", text, re.MULTILINE)
        assert len(lines) >= 10
        assert [line for line in lines if line.endswith("...") or not line.endswith(".") or len(line) > 100] == []
