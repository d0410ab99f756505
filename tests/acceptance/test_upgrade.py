"""What the first release stored opens in this one. That release's own code, from git, fills the home."""

import json
import shlex
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from ops.common.problem import Denied
from tests.processes import Api, Machine

pytestmark = pytest.mark.slow

RELEASE = "1df8d16"
SPEC = {"type": "work", "title": "Fix rounding", "requirement": "Round once.", "criteria": ["Tests pass"]}
SECRET = "ghp_" + "k3Jd8sQpv9Lm2xZt" * 3
READS = ("export shop", "artifact show plan.md -c shop", "task list --state all -c shop --json", "key show")


def as_agent(machine, name, tool, **arguments):
    return machine.json("call", tool, json.dumps(arguments), "--identity", name)


def fill(old, folder):
    old.run("circle", "create", "shop", "--agents", "kolibri,wren,gone")
    old.run("identity", "revoke", "gone")
    nina = Path(old.json("identity", "create", "nina", "--human", "--role", "lead-link")["token_file"]).read_text()
    done, waiting = (as_agent(old, "kolibri", "room_create_task", **SPEC, suggested=["wren"]) for _ in "12")
    old.run("task", "approve", done["task"], "--spec-hash", done["spec_hash"], "--yes")
    as_agent(old, "wren", "room_claim_task", task=done["task"])
    as_agent(old, "wren", "room_complete_task", task=done["task"], evidence=["12 passed at 5f2a8c1e9b7d4a6c"])
    old.run("task", "review", done["task"], "accept")
    as_agent(old, "wren", "room_reserve", paths=["src/**"])
    as_agent(old, "wren", "room_post", kind="ask", body="Which port?", to="human")
    as_agent(old, "wren", "room_post", kind="note", body=f"Use {SECRET}")
    old.run("artifact", "put", "plan.md", "-", stdin="# The plan")
    gail = Path(old.json("tenant", "create", "globex", "--admin", "gail")["token_file"]).read_text()
    omar = Path(old.json("identity", "create", "omar", "--human", "--admin")["token_file"]).read_text()
    with Machine(folder / "omar", old.program, PYTHONPATH=old.env["PYTHONPATH"]) as second_admin:
        second_admin.run("login", old.url, stdin=omar)
        old.run("role", "assign", "omar", "lead-link")
        second_admin.run("identity", "create", "tern")
        second_admin.run("machine", "add", "desk")
    old.run("share", "offer", "shop", "globex")
    with Machine(folder / "guest", old.program, PYTHONPATH=old.env["PYTHONPATH"]) as guest:
        guest.run("login", old.url, stdin=gail)
        guest.run("share", "accept", "shop@default")
    old.run("export", "-o", folder / "export")
    old.run("task", "proof", done["task"], "-o", folder / "proof")
    old.run("backup", folder / "backup.zip")
    (folder / "key").write_text(old.run("key", "show").stdout)
    return {"nina": nina.strip(), "gail": gail.strip(), "waiting": waiting}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "archive", RELEASE], cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip(f"This copy of the project has no commit {RELEASE}")
    (code := folder / "code").mkdir()
    subprocess.run(["tar", "-x"], cwd=code, input=archive.stdout, check=True)
    released = {"program": (sys.executable, "-P", "-m", "ops"), "PYTHONPATH": str(code)}
    with Machine(folder / "home", **released) as old, Machine(folder / "laptop", **released) as laptop:
        old.up()
        assert old.json("backup", folder / "empty.zip")["schema_version"] == 8
        invite = old.json("machine", "invite", "laptop", "--identity", "finch")["command"]
        laptop.run(*shlex.split(invite)[1:])
        kept = fill(old, folder)
        reads = [old.run(*command.split()).stdout for command in READS]
        queue = [item["what"] for item in old.json("waiting")["waiting"]]
        old.down()
    return SimpleNamespace(folder=folder, reads=reads, queue=queue, **kept)


def test_its_home_opens_whole_and_work_goes_on(stored):
    with Machine(stored.folder / "home") as new, Machine(stored.folder / "laptop") as laptop:
        new.up()
        assert [new.run(*command.split()).stdout for command in READS] == stored.reads
        assert [item["what"] for item in new.json("waiting")["waiting"]] == stored.queue
        assert set(stored.queue) == {"approval", "ask", "quarantine"}
        new.run("verify", "shop")
        new.run("doctor", "kolibri", "wren")
        new.run("ping", "gone", code=1)
        assert as_agent(new, "wren", "room_status")["reservations"][0]["paths"] == ["src/**"]
        assert "Which port?" in new.run("chat", "search", "port").stdout

        assert "delivered" in new.run("chat", "search", "5f2a8c1").stdout
        listed = [*new.json("identity", "list")["identities"], *new.json("machine", "list")["machines"]]
        humans = {each["name"]: each["human"] for each in listed}
        assert [humans[name] for name in ("wren", "laptop", "server", "tern", "desk")] == ["lead"] * 3 + ["omar"] * 2

        laptop.run("join", new.url)
        assert as_agent(laptop, "finch", "room_status")["name"] == "finch"
        with Api.at(new.url, stored.gail) as guest:
            assert "Which port?" not in json.dumps(guest.api("read"))
        with Api.at(new.url, stored.nina) as nina:
            nina.api("approve_task", task=stored.waiting["task"], spec_hash=stored.waiting["spec_hash"], ok=True)
        new.run("task", "proof", stored.waiting["task"], "-o", proof := stored.folder / "later.proof")
        assert "a token that lead" in new.run("verify", "--file", proof).stdout


@pytest.mark.parametrize(("name", "says"), [("export", "The chain is intact"), ("proof", "signed off by lead")])
def test_its_export_and_proof_verify(stored, machine, name, says):
    assert says in machine.run("verify", "--file", stored.folder / name, "--key", stored.folder / "key").stdout


def test_its_backup_is_restored_whole(stored, machine):
    machine.run("restore", stored.folder / "backup.zip")
    machine.up()
    machine.run("verify", "shop", "--key", stored.folder / "key")
    before, (_, *after, fork) = stored.reads[0].splitlines()[1:], machine.run("export", "shop").stdout.splitlines()
    assert (after, json.loads(fork)["entry"]["kind"]) == (before, "circle.restored")
    assert [item["what"] for item in machine.json("waiting")["waiting"]] == stored.queue
    with pytest.raises(Denied), Api.at(machine.url, stored.nina) as nina:
        nina.api("status")
