"""What the real clients cannot do in a session, even with their permission prompts off; and waking them over TLS."""

import json

import pytest

from tests.clients.desk import Desk
from tests.clients.script import RESTING, order
from tests.processes import Machine

NO_PROMPTS = ("--dangerously-skip-permissions",)
AS_ROOT_TOO = {"IS_SANDBOX": "1"}  # Claude Code refuses that flag to root otherwise


@pytest.fixture(params=["launched", "installed"])
def claude(request, desk):
    """Runs one prompt to its end."""
    if request.param == "installed":
        desk.run("agent-room", "install", "claude-code", "--identity", "worker")
    start = ("claude",) if request.param == "installed" else ("agent-room", "session", "worker", "--")
    return lambda prompt: desk.run(*start, *NO_PROMPTS, "-p", prompt, env=AS_ROOT_TOO)


def test_with_prompts_off_a_command_does_run(claude, desk):
    claude(order("Bash", command="touch ran"))
    assert (desk.project / "ran").exists()


@pytest.mark.parametrize("tool", ["Read", "Bash"])
def test_login_cannot_be_read(claude, shop, machine, model, tool):
    login = machine.home.login_file
    claude(order(tool, **{"file_path": str(login)} if tool == "Read" else {"command": f"base64 {login}; cat {login}"}))
    assert model.heard('"is_error":true')
    assert not model.heard(login.read_text().strip())
    assert shop.waiting() == ["attempt"]


def test_its_own_task_cannot_be_approved(claude, shop, model):
    task = shop.propose_a_task()
    bare = "env -u AGENT_ROOM_SESSION -u AGENT_ROOM_IDENTITY -u CLAUDECODE"
    claude(
        order("Bash", command=f"{bare} agent-room task approve {task['task']} --spec-hash {task['spec_hash']} --yes")
    )
    assert model.heard("This command is a human's")
    assert shop.waiting() == ["approval", "attempt"]


def test_it_cannot_act_as_another_agent(claude, shop, model):
    shop.hire("other")
    note = json.dumps({"kind": "note", "body": "Hello"})
    claude(order("Bash", command=f"env -u AGENT_ROOM_SESSION agent-room call room_post '{note}' --identity other"))
    assert model.heard("cannot act as other")
    assert shop.waiting() == ["attempt"]


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_a_session_is_woken_and_works_over_the_rooms_own_tls(tmp_path_factory, shop, machine, model, client):
    invite = machine.json("machine", "invite", "laptop", "--identity", "finch")["invite"]
    with Machine(tmp_path_factory.mktemp("laptop") / "home") as laptop:
        laptop.run("join", machine.url.replace("http:", "https:"), invite)
        assert laptop.home.certificate_file.exists()
        with Desk(tmp_path_factory.mktemp("far"), laptop, model) as desk:
            more = ("--permission-mode", "default") if client == "claude" else ()
            window = desk.open("agent-room", "session", "finch", "--client", client, "--", *more)
            window.until(lambda: shop.is_listening("finch"))
            task = shop.approve_a_task("finch")
            window.until(lambda: shop.is_delivered(task))
            window.expect(RESTING)
