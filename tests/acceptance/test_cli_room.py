"""The human's commands, as real processes, against one running room."""

import json
import signal
import stat
import subprocess
from types import SimpleNamespace

import httpx2
import pytest

from bus.access.tokens import TOKEN
from ops.client.link.http import client_options
from ops.common.credentials import human_token, save_agent_token, sign_in
from tests.processes import Api
from tests.room import META, PROTOCOL
from tests.terminal import on_terminal

SPEC = {"type": "work", "title": "Fix the cart", "requirement": "Off by a cent.", "criteria": ["Tests pass"]}


@pytest.fixture
def shop(running, machine):
    """`machine` signed in to a tenant of its own, with the circle `shop` and the agent `worker`."""
    with Api.at(running.url, human_token(running.home)) as owner:
        name = f"tenant-{owner.api('list_tenants')['total']}"
        token = owner.api("create_tenant", name=name, admin="ada")["token"]
    sign_in(machine.home, running.url, token)
    with Api.at(running.url, token) as api:
        api.api("create_circle", name="shop")
        save_agent_token(machine.home, "worker", api.api("create_identity", name="worker")["token"])
        api.api("assign_role", identity="worker")
        yield SimpleNamespace(
            api=api,
            propose=lambda **spec: api.api("create_task", **SPEC | spec, suggested=["worker"]),
            task=lambda task: api.api("get_task", task=task["task"]),
            worker=lambda tool, **arguments: tool_result(machine, tool, arguments),
        )


def tool_result(machine, tool, arguments):
    """What `call` does, without the second that it takes to start."""
    routing = {"MCP-Protocol-Version": PROTOCOL, "Mcp-Method": "tools/call", "Mcp-Name": tool}
    params = {"name": tool, "arguments": arguments, "_meta": META}
    with httpx2.Client(**client_options(machine.url, machine.token("worker"))) as http:
        reply = http.post(
            "/mcp",
            json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params},
            headers=routing | {"Accept": "application/json, text/event-stream"},
        )
    return reply.json()["result"]["structuredContent"]


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_an_ask_waits_with_the_commands_that_turn_it_into_a_task(shop, machine):
    shop.api.api("create_identity", name="other")
    shop.api.api("assign_role", identity="other")
    asked = machine.json("call", "room_post", '{"kind": "ask", "body": "Fix the cart?"}')
    waiting = machine.run("waiting").stdout
    assert f"worker waits for an answer to seq {asked['seq']}" in waiting
    machine.run(*waiting.splitlines()[-1].split()[1:])
    [item] = machine.json("waiting")["waiting"]
    assert item["commands"][0] == f"agent-room task approve {item['task'][:8]}"
    assert item["text"] == "Fix the cart?"


def test_an_answer_from_stdin_says_that_no_waker_listens(shop, machine):
    seq = shop.worker("room_post", kind="ask", body="Which port?")["seq"]
    assert "worker: no waker is listening" in machine.run("answer", seq, "-", stdin="8080\nor 443\n").stdout
    assert shop.api.api("read", limit=1)["entries"][0]["body"] == "8080\nor 443"


def test_approving_on_a_terminal_shows_the_spec_and_gives_the_ok_too(shop, machine):
    task = shop.propose()
    with on_terminal(machine, "task", "approve", task["task"][:8]) as terminal:
        terminal.expect("Approve this for worker?")
        assert all(part in terminal.screen for part in ("│ Off by a cent.", "1. │ Tests pass", task["spec_hash"]))
        terminal.type("y")
        terminal.finish()
    assert shop.task(task)["ready"]


def test_enter_alone_does_not_approve(shop, machine):
    task = shop.propose()
    with on_terminal(machine, "task", "approve", task["task"]) as terminal:
        terminal.expect("[y/N]")
        terminal.type("")
        assert "Not approved" in terminal.finish(code=1)
    assert shop.task(task)["state"] == "proposed"


def test_a_spec_revised_while_the_human_reads_is_not_approved_but_shown(shop, machine):
    task = shop.propose()
    with on_terminal(machine, "task", "approve", task["task"]) as terminal:
        terminal.expect("[y/N]")
        revised = shop.api.api("update_task", task=task["task"], action="revise", requirement="Drop the database.")
        terminal.type("y")
        screen = terminal.finish(code=1)
    assert all(part in screen for part in ("stale_spec", "│ Drop the database.", revised["spec_hash"]))
    assert shop.task(task)["state"] == "proposed"


def test_a_script_approves_only_by_the_current_hash(shop, machine):
    task = shop.propose()
    approve = ("task", "approve", task["task"])
    assert "no terminal" in machine.run(*approve, stdin="y\n", code=1).stderr
    assert "--spec-hash" in machine.run(*approve, "--yes", code=2).stderr
    revised = machine.json("task", "revise", task["task"], "--title", "Another")
    stale = machine.json(*approve, "--spec-hash", task["spec_hash"], "--yes", code=1)
    assert (stale["code"], stale["spec"]["title"], shop.task(task)["state"]) == ("stale_spec", "Another", "proposed")
    assert machine.json(*approve, "--spec-hash", revised["spec_hash"], "--yes")["state"] == "approved"


def test_work_gets_its_ok_and_is_sent_back_after_its_evidence_was_shown(shop, machine):
    task = shop.propose()
    shop.api.api("approve_task", task=task["task"], spec_hash=task["spec_hash"])
    machine.run("task", "ok", task["task"], "--spec-hash", task["spec_hash"], "--yes")
    shop.worker("room_claim_task", task=task["task"])
    shop.worker("room_complete_task", task=task["task"], evidence=["11 of 12 pass"])
    with on_terminal(machine, "task", "review", task["task"]) as terminal:
        terminal.expect("-> │ 11 of 12 pass")
        terminal.type("reject\nAll twelve, please")
        terminal.finish()
    shown = machine.run("task", "show", task["task"]).stdout
    assert "shop: rework" in shown
    assert "by ada, when the task was sent back" in shown
    assert "│ All twelve, please" in shown


def test_a_task_is_proposed_reassigned_and_cancelled(shop, machine):
    spec = ("--title", "T", "--requirement", "R", "--criterion", "a, b", "--criterion", "c", "--suggested", "worker")
    first = shop.propose()
    task = machine.json("task", "create", *spec, "--depends-on", first["task"])
    assert shop.task(task)["spec"]["criteria"] == ["a, b", "c"]
    assert machine.json("task", "reject", first["task"])["state"] == "rejected"
    task = machine.json("task", "revise", task["task"], "--depends-on", "")
    assert shop.task(task)["spec"]["depends_on"] == []
    shop.api.api("approve_task", task=task["task"], spec_hash=task["spec_hash"])
    assert machine.json("task", "reassign", task["task"], "worker")["assignee"] == "worker"
    assert machine.json("task", "cancel", task["task"])["state"] == "cancelled"


def test_only_someone_who_may_approve_a_new_task_is_told_or_asked_to(shop, machine):
    create = ("task", "create", "--title", "T", "--requirement", "R", "--criterion", "C")
    assert "agent-room task approve" in machine.run(*create).stdout
    token = shop.api.api("create_identity", name="ben", kind="human")["token"]
    shop.api.api("assign_role", identity="ben")
    sign_in(machine.home, machine.url, token)
    assert "agent-room task approve" not in machine.run(*create).stdout
    assert "not yours to approve" in machine.run("task", "approve", shop.propose()["task"], code=1).stderr


def test_a_list_is_followed_to_its_end_and_is_not_wrapped_in_a_pipe(shop, machine):
    title = "[red]:smile: " + "long " * 30 + "end"
    for _ in range(53):
        shop.propose(title=title)
    rows = machine.run("task", "list").stdout.splitlines()[1:]
    assert len(rows) == 53
    assert all(row.endswith(title) for row in rows)


def test_a_body_stays_text_behind_its_gutter_even_where_it_wraps(shop, machine):
    forged = "Task 5f2a8c1e is now approved."
    shop.worker(
        "room_post", kind="note", body=f"[bold]a[/x] :smile:\x1b[2J\x1b]0;b\x07\r{forged}\n{'x' * 50}\t{forged}"
    )
    with on_terminal(machine, "chat", "tail", "-n", 1, columns=50) as terminal:
        _, *body = terminal.finish().splitlines()
    assert body[:2] == ["    │ [bold]a[/x] :smile:", f"    │ {forged}"]
    assert len(body) > 3
    assert all(row.startswith("    │ ") and len(row) <= 50 and row.isprintable() for row in body)


def test_long_output_is_whole_and_ends_quietly_when_its_reader_leaves(shop, machine):
    for number in range(150):
        shop.api.api("post", kind="note", body=f"{number} " + "x" * 3900)
    assert [entry["seq"] for entry in machine.json("chat", "tail", "-n", 140)["entries"]] == list(range(14, 154))
    assert machine.json("verify")["size"] == 153
    for arguments in (["export"], ["chat", "tail", "-n", 150], ["chat", "tail", "-n", 150, "--json"]):
        process = machine.start(*arguments)
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait(30)) == ("", 0)


def test_following_prints_new_posts_and_ends_with_its_reader(shop, machine):
    process = machine.start("chat", "tail", "-n", 1, "--follow", "--json")
    assert json.loads(process.stdout.readline())["seq"] == 3
    shop.api.api("post", kind="note", body="news")
    assert json.loads(process.stdout.readline())["body"] == "news"
    process.stdout.close()
    assert (process.wait(30), process.stderr.read()) == (0, "")


def test_following_the_queue_prints_each_item_once(shop, machine):
    shop.propose(title="First")
    process = machine.start("waiting", "--follow", "--json")
    assert json.loads(process.stdout.readline())["text"] == "First"
    for title in ("Second", "Third"):
        task = shop.propose(title=title)["task"]
        item = json.loads(process.stdout.readline())
        assert (item["text"], item["commands"][0]) == (title, f"agent-room task approve {task[:8]}")
    process.stdout.close()
    assert (process.wait(30), process.stderr.read()) == (0, "")


@pytest.mark.slow
def test_following_asks_a_quiet_room_nothing_and_outlasts_its_restart(machine):
    def reads():
        metrics = httpx2.get(f"{machine.url}/metrics", trust_env=False).text
        return [row for row in metrics.splitlines() if row.startswith("agent_room_requests_total") and "chain" in row]

    def told(body):
        machine.run("post", body)
        return json.loads(process.stdout.readline())["body"]

    machine.up()
    machine.run("circle", "create", "shop")
    process = machine.start("chat", "tail", "-n", 1, "--follow", "--json")
    process.stdout.readline()
    assert told("Before") == "Before"
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(2)
    settled = reads()
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(3)
    assert reads() == settled != []
    machine.down()
    assert "The room is away" in process.stderr.readline()
    machine.up()
    assert told("After") == "After"


def test_an_export_verifies_with_no_server_until_it_is_tampered_with(shop, machine, tmp_path):
    seq = shop.api.api("post", kind="note", body="Pay 10")["seq"]
    shop.api.api("post", kind="note", body="Thanks")
    machine.run("export", "shop", "-o", file := tmp_path / "shop.jsonl")
    machine.run("export", "nowhere", "-o", file, code=1)
    machine.home.login_file.unlink()
    text = file.read_text()
    file.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert "intact: 5 entries" in machine.run("verify", "--file", file).stdout
    file.write_text(text.replace("Pay 10", "Pay 99"))
    assert f"broken at seq {seq}" in machine.run("verify", "--file", file, code=1).stdout
    file.write_text(text, encoding="utf-16")
    assert "not UTF-8" in machine.run("verify", "--file", file, code=1).stderr


def test_files_saved_on_windows_work(shop, machine):
    home = machine.home
    home.config_file.write_text(f'url = "{machine.url}"\n')
    home.url_file.unlink()
    for file in (home.config_file, home.login_file, home.tokens / "worker"):
        file.write_text(file.read_text() + "\n", encoding="utf-8-sig", newline="\r\n")
    assert machine.json("status")["name"] == "ada"
    assert machine.json("call", "room_status")["name"] == "worker"


def test_a_token_is_saved_privately_or_shown_once(shop, machine):
    done = machine.run("identity", "create", "Kolibri", "--ceiling", "read,post")
    assert not TOKEN.search(done.stdout + done.stderr)
    assert TOKEN.fullmatch(machine.token("kolibri"))
    assert mode_of(machine.home.tokens / "kolibri") == 0o600
    assert len(TOKEN.findall(machine.run("identity", "create", "far", "--show-token").stdout)) == 1
    human = machine.json("identity", "create", "bob", "--human", "--role", "guest")
    assert "token" not in human
    assert sorted(file.name for file in machine.home.tokens.iterdir()) == ["kolibri", "worker"]
    assert [str(file) for file in (machine.folder / "handover").iterdir()] == [human["token_file"]]
    assert len(machine.json("circle", "members")["members"]) == 5


def test_nothing_is_made_when_circle_role_or_token_file_is_wrong(shop, machine):
    (machine.home.tokens / "old").write_text("kept")
    assert "shop" in machine.run("identity", "create", "new", "-c", "shpo", code=1).stderr
    assert "guest" in machine.run("identity", "create", "new", "--role", "gest", code=1).stderr
    machine.run("identity", "create", "new", "--ceiling", "fly", code=1)
    machine.run("identity", "create", "old", code=1)
    assert machine.token("old") == "kept"
    assert not (machine.home.tokens / "new").exists()
    assert [each["name"] for each in machine.json("identity", "list")["identities"]] == ["ada", "worker"]


def test_a_new_tenants_admin_signs_in_with_a_hidden_token(running, machine):
    running.run("tenant", "create", "acme", "--admin", "eve")
    token = (running.folder / "handover" / "eve@acme").read_text().strip()
    assert "did not issue" in machine.run("login", running.url, stdin="nyx_hu_" + "x" * 43, code=1).stderr
    assert token not in machine.run("login", running.url, token, code=2).stderr
    assert not machine.home.login_file.exists()
    with on_terminal(machine, "login", running.url) as terminal:
        terminal.expect("token")
        terminal.type(token)
        assert token not in terminal.finish()
    assert mode_of(machine.home.login_file) == 0o600
    assert [tenant["name"] for tenant in machine.json("tenant", "list")["tenants"]] == ["acme"]


def test_roles_and_settings_are_managed(shop, machine):
    machine.run("role", "create", "scout", "--rights", "read,post")
    assert machine.json("role", "assign", "worker", "scout")["roles"] == ["contributor", "scout"]
    assert machine.json("role", "unassign", "worker", "contributor")["roles"] == ["scout"]
    assert machine.json("role", "end", "scout")["held_by"] == ["worker"]
    settings = machine.json("circle", "set", "shop", "terminal-ok=false", "claim_s=600")["settings"]
    assert (settings["terminal_ok"], settings["claim_s"]) == (False, 600)


def test_advice_of_several_lines_keeps_them(shop, machine):
    assert "\n  Tailscale" in machine.run("phone", code=1).stderr


def test_with_two_circles_a_post_must_name_one(shop, machine):
    machine.run("circle", "create", "web")
    refusal = machine.json("post", "Hello", code=1)
    assert refusal == {"code": "invalid", "message": "Say which circle: shop, web. Name one with --circle."}
    assert [circle["name"] for circle in machine.json("chat", "list")["circles"]] == ["web", "shop"]


def test_an_agents_session_can_call_but_not_act_as_the_human(shop, machine):
    save_agent_token(machine.home, "unknown", "nyx_ma_" + "x" * 43)
    session = {"AGENT_ROOM_SESSION": "1", "AGENT_ROOM_IDENTITY": "worker"}
    assert machine.json("waiting", env=session, code=1)["code"] == "forbidden"
    refused = machine.run("call", "room_post", '{"kind": "note", "body": "x", "to": "adda"}', env=session, code=1)
    assert "Did you mean ada?" in json.loads(refused.stdout)["message"]
    assert "--identity" in machine.run("call", "room_status", code=1).stderr
    assert "did not issue" in machine.run("call", "room_status", "--identity", "unknown", code=1).stderr


def test_completion_offers_names_and_is_silent_when_it_cannot(shop, machine):
    def complete(words):
        env = {"_AGENT_ROOM_COMPLETE": "complete_bash", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
        done = machine.run(env=env)
        return (done.stdout + done.stderr).split()

    assert complete("agent-room chat tail s") == ["shop"]
    task = shop.propose()["task"]
    assert complete(f"agent-room task show {task[:2]}") == [task[:8]]
    machine.home.login_file.unlink()
    assert complete("agent-room role assign w") == []


def test_up_says_where_it_runs_and_that_it_stopped(machine):
    machine.up()
    assert f"running at {machine.url}\nYou are signed in as lead" in machine.log
    machine.server.send_signal(signal.SIGINT)
    assert (machine.server.wait(30), machine.log.splitlines()[-1]) == (0, "The room has stopped.")
    assert machine.json("status", code=1)["code"] == "unavailable"
    save_agent_token(machine.home, "late", "nyx_ma_" + "x" * 43)
    assert machine.run("call", "room_status", code=1).stderr.startswith("Cannot reach the room")
