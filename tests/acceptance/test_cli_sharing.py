"""A guest's offer and export, and an erasure's copies, through the real program."""

import json
import subprocess
import sys
from pathlib import Path

from ops.common.credentials import sign_in
from tests.terminal import on_terminal

CHECK_EXPORT = Path(__file__).parents[2] / "docs/check_export.py"
MARKER = "zugzwang"


def test_a_guest_finds_the_offer_in_its_queue_and_its_export_verifies(running, machine, tmp_path):
    with running.api() as lead:
        sign_in(machine.home, running.url, lead.api("create_tenant", name="globex", admin="gail")["token"])
        for circle in ("joint", "unwanted"):
            lead.api("create_circle", name=circle)
            lead.api("post", circle=circle, kind="note", body=MARKER)
            lead.api("offer_share", circle=circle, partner="globex")
        queue = machine.run("waiting").stdout
        assert "agent-room share accept joint@default" in queue
        assert "agent-room share decline unwanted@default" in queue
        machine.run("share", "decline", "unwanted@default")
        machine.run("share", "accept", "joint@default")
        assert machine.json("waiting")["waiting"] == []
        lead.api("post", circle="joint", kind="note", body="Welcome")
    export, forged = tmp_path / "export", tmp_path / "forged"
    machine.run("export", "joint@default", "-o", export)
    assert MARKER not in export.read_text()
    for what in (["joint@default"], ["--file", export]):
        assert "guest's copy" in machine.run("verify", *what).stdout
    header, *lines = map(json.loads, export.read_text().splitlines())
    lines[-1] |= {"salt": None, "content": None, "withheld": "before_sharing"}
    forged.write_text("\n".join(map(json.dumps, [header, *lines])))
    machine.run("verify", "--file", forged, code=1)
    for file, says in ((export, "1 without their words"), (forged, "broken: content is missing")):
        script = [sys.executable, CHECK_EXPORT, file, header["key"]]
        done = subprocess.run(script, capture_output=True, text=True, check=False)
        assert says in done.stdout + done.stderr


def ask_that_became_a_task(running, circle):
    running.run("circle", "create", circle, "--agents", f"{circle}-agent")
    with running.api() as lead:
        seq = lead.api("post", circle=circle, kind="ask", body=MARKER)["seq"]
        lead.api("task_from_ask", circle=circle, from_ask=seq)
    return seq, ("moderate", "erase", str(seq), "-c", circle)


def test_a_script_fails_while_a_copy_of_what_it_erased_is_left(running):
    seq, erase = ask_that_became_a_task(running, "scripted")
    told = running.run(*erase, "--yes", code=1)
    assert f"seq {seq + 1}: task.proposed of task" in told.stdout
    assert "--copies" in told.stderr
    assert [copy["seq"] for copy in running.json(*erase, "--yes", code=1)["copies"]] == [seq + 1]
    assert running.json(*erase, "--yes", "--copies") == {"erased": [seq + 1], "copies": []}


def test_a_person_is_offered_to_erase_the_copies(running):
    _, erase = ask_that_became_a_task(running, "asked")
    with on_terminal(running, *erase) as terminal:
        for question in ("Erase this for good?", "Erase the copies too?"):
            terminal.expect(question)
            terminal.type("y")
        terminal.finish()
    assert running.json("chat", "search", MARKER, "-c", "asked")["entries"] == []
