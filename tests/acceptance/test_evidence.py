"""What an outsider does with the files that the command line writes."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from actors.chain.verify import Trust, verify_export
from bus.signing.checkpoints import VerifierKey
from ops.cli.agents import call_tool
from ops.client import witness
from tests.processes import PROGRAM, Machine
from tests.waiting import until

ROOT = Path(__file__).parents[2]
SPEC = {
    "type": "question",
    "title": "Which port?",
    "requirement": "Find it.",
    "criteria": ["Named"],
    "suggested": ["wren"],
}


@pytest.fixture(scope="module")
def files(running, tmp_path_factory):
    folder = tmp_path_factory.mktemp("evidence")
    running.run("circle", "create", "shop", "--agents", "wren")
    running.run("export", "-o", folder / "early")
    with running.api() as lead:
        task = lead.api("create_task", **SPEC)
        lead.api("approve_task", task=task["task"], spec_hash=task["spec_hash"])
        for tool, more in (("claim", {}), ("complete", {"evidence": ["Port 8741"]})):
            call_tool(running.url, running.token("wren"), f"room_{tool}_task", {"task": task["task"]} | more)
        lead.api("review_task", task=task["task"], verdict="accept")
        lead.api("erase_content", seq=lead.api("post", kind="note", body="Oops")["seq"])
    for name, command in (("key", ("key", "show")), ("kept", ("checkpoint",))):
        (folder / name).write_text(running.run(*command).stdout, encoding="utf-8-sig", newline="\r\n")
    running.run("export", "-o", folder / "log")
    running.run("task", "proof", task["task"][:8], "-o", folder / "proof")
    return folder


def test_an_export_and_a_proof_are_checked_with_no_server(files, machine):
    trusting = ("--key", files / "key")
    said = machine.run("verify", "--file", files / "log", *trusting, "--checkpoint", files / "kept").stdout
    assert "extends your checkpoint" in said
    verdict = machine.json("verify", "--file", files / "early", "--checkpoint", files / "kept", code=1)
    assert (verdict["seq"], "ends before" in verdict["message"]) == (4, True)
    story = machine.run("verify", "--file", files / "proof", *trusting).stdout
    assert all(step in story for step in ("approved by lead", "delivered by wren", "Port 8741", "signed off by lead"))
    assert (files / "proof").stat().st_size < 10_000
    stranger = str(VerifierKey("agent-room/other", bytes(32)))
    assert "not signed by this key" in machine.run("verify", "--file", files / "log", "--key", stranger, code=1).stdout


def test_the_script_in_the_docs_verifies_an_export_with_nothing_of_ours(files):
    script, key = ROOT / "docs/check_export.py", (files / "key").read_text("utf-8-sig").strip()
    assert not any(f"from {ours}" in script.read_text() for ours in ("actors", "bus", "ops"))
    header, *lines = (files / "log").read_text().splitlines()
    shorter = json.loads(header) | {"size": len(lines) - 2, "head": json.loads(lines[-3])["hash"]}
    (files / "cut").write_text("\n".join([json.dumps(shorter), *lines[:-2]]))
    (files / "edited").write_text((files / "log").read_text().replace("Port 8741", "Port 1"))
    for name, says in (("log", "intact"), ("cut", "broken: the checkpoint"), ("edited", "broken: the content")):
        done = subprocess.run([sys.executable, script, files / name, key], capture_output=True, text=True, check=False)
        assert says in done.stdout + done.stderr


def test_the_daemon_is_a_witness_by_itself(running, files, tmp_path):
    with Machine(tmp_path / "home", AGENT_ROOM_URL=running.url) as other:
        other.home.tokens.mkdir()
        (other.home.tokens / "wren").write_text(running.token("wren"))
        other.start("daemon")
        [kept] = until(lambda: witness.kept(other.home))
        assert witness.note_file(other.home, kept.circle).read_text() == (files / "kept").read_text("utf-8-sig")


def test_the_signed_export_of_format_1_still_verifies():
    lines = (ROOT / "tests/fixtures/export-format-1-signed.jsonl").read_text("utf-8").splitlines()
    verify_export(lines, trust := Trust())
    assert trust.signer


@pytest.mark.parametrize("kept", [["format", "circle"], ["format", "circle", "key"]])
def test_a_file_with_no_signature_does_not_pass(files, machine, kept):
    header, *lines = (files / "log").read_text().splitlines()
    fitted = {name: json.loads(header)[name] for name in kept} | {"size": 4, "head": json.loads(lines[3])["hash"]}
    (cut := machine.folder / "cut").write_text("\n".join([json.dumps(fitted), *lines[:4]]))
    assert "The log is not signed" in machine.run("verify", "--file", cut, code=1).stdout
    assert machine.json("verify", "--file", cut, code=1)["code"] == "unsigned"


def test_exports_and_proofs_are_private(files):
    assert [(files / name).stat().st_mode & 0o777 for name in ("log", "proof")] == [0o600, 0o600]


@pytest.mark.parametrize("name", ["my $(echo A) proof.txt", "it's; ls", "-x"])
def test_a_printed_command_can_be_pasted_whatever_the_files_name(running, files, tmp_path, name):
    task = json.loads((files / "proof").read_text().splitlines()[0])["task"]
    printed = running.run("task", "proof", task, f"--output={name}", cwd=tmp_path).stdout
    command = printed.partition("Anyone can check it: agent-room")[2].replace("KEY", str(files / "key"), 1)
    done = subprocess.run(PROGRAM + command, shell=True, cwd=tmp_path, env=running.env, capture_output=True, text=True)
    assert "The proof holds" in done.stdout, done.stderr
