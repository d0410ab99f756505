"""`repo add`, and the daemon as a checker of a running room."""

import json
import os
import subprocess
import sys
from pathlib import Path
from uuid import uuid4

import anyio
import psutil
import pytest

from ops.bench.caller import LoadClient
from ops.client.control import process
from ops.client.guards.private_files import reaches_for_one
from tests import waiting
from tests.projects import Project
from tests.waiting import until

# Each way out is tried on what this test has set up. The same script shows that it is open without a sandbox.
PROBE = """
import os, socket, sys
login, daemon, port, outside = {arguments!r}
def own_loopback():
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname())
tries = dict(
    login=lambda: open(login).read(),
    token=lambda: os.listdir(os.path.join(os.path.dirname(login), "checkers")),
    daemon=lambda: socket.socket(socket.AF_UNIX).connect(daemon),
    room=lambda: socket.create_connection(("127.0.0.1", port)),
    outside=lambda: open(outside, "w"),
    variables=lambda: os.environ["AGENT_ROOM_HOME"],
    tree=lambda: open("written", "w"),
    own_loopback=own_loopback,
)
for name, attempt in tries.items():
    try:
        attempt()
        print(name)
    except (OSError, KeyError):
        pass
if os.access("/proc/sys/kernel/core_pattern", os.W_OK):
    print("kernel")
"""


class Shop:
    patience_s = waiting.PATIENCE_S

    def __init__(self, machine, project, circle="shop"):
        self.machine, self.project, self.circle, self.agent = machine, project, circle, f"{circle}-wren"
        machine.run("circle", "create", circle, "--agents", self.agent)

    def run(self, *arguments, **options):
        return self.machine.run(*arguments, cwd=self.project.folder, **options)

    def add(self, *options, **more):
        return json.loads(self.run("repo", "add", "-c", self.circle, "--json", *options, **more).stdout)

    def api(self, op, **arguments):
        with self.machine.api() as lead:
            return lead.api(op, **arguments)

    def deliver(self, commit):
        spec = {"type": "work", "title": "Fix it", "requirement": "Now.", "criteria": ["Fixed"]}
        task = self.api("create_task", circle=self.circle, suggested=[self.agent], **spec)
        self.api("approve_task", circle=self.circle, task=task["task"], spec_hash=task["spec_hash"], ok=True)
        anyio.run(self._complete, task["task"], commit)
        return task["task"]

    async def _complete(self, task, commit):
        async with LoadClient.connect(self.machine.url, self.machine.token(self.agent)) as agent:
            await agent.call("room_claim_task", task=task)
            await agent.call("room_complete_task", task=task, evidence=["Tests pass"], commit=commit)

    def verdict(self, task):
        """The task is then cancelled, since an agent may hold only two."""

        def delivery():
            found = self.api("get_delivery", circle=self.circle, task=task)
            return found["status"] != "pending" and found

        found = until(delivery, self.patience_s)
        self.cancel(task)
        return found

    def cancel(self, task):
        self.api("update_task", circle=self.circle, task=task, action="cancel", reason="Enough")

    def prompt(self):
        return until(lambda: [item for item in self.api("waiting")["waiting"] if item.get("prompt")])[0]


@pytest.fixture(scope="module")
def shop(running):
    recipe = 'setup = "cat requirements.txt > installed"\n[checks]\ntest = "sh test.sh"\n'
    project = Project(running.folder.parent / "shop", {".agent-room.toml": recipe, "requirements.txt": "six\n"})
    (shop := Shop(running, project)).add()
    return shop


def hanging(shop):
    """A delivery whose check has left a process in a session of its own, and a way to look for that."""
    seconds = str(10**6 + uuid4().int % 10**6)
    script = f"test -f installed; setsid sleep {seconds} > /dev/null 2>&1 & sleep {seconds}\n"
    task = shop.deliver(shop.project.commit({"test.sh": script}))

    def sleepers():
        return [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", seconds]]

    until(lambda: len(sleepers()) == 2)
    return task, sleepers


def test_a_delivered_test_gets_nowhere_outside_its_tree(shop, tmp_path):
    machine, outside = shop.machine, shop.project.folder / ".git/outside"
    until(lambda: process.running_pid(machine.home))
    port = int(machine.url.rpartition(":")[2])
    probe = PROBE.format(
        arguments=(str(machine.home.login_file), process.socket_path(machine.home), port, str(outside))
    )
    found = shop.verdict(shop.deliver(shop.project.commit({"probe.py": probe, "test.sh": "python3 probe.py"})))
    assert (found["status"], found["checks"][0]["output"].split()) == ("passed", ["tree", "own_loopback"])
    assert not outside.exists()
    unconfined = subprocess.check_output([sys.executable, "-c", probe], cwd=tmp_path, env=machine.env, text=True)
    assert unconfined.split()[:6] == ["login", "token", "daemon", "room", "outside", "variables"]


def test_new_dependencies_wait_for_the_human_while_others_are_checked(shop):
    allowed = shop.deliver(shop.project.commit({"requirements.txt": "attrs\n", "test.sh": "cat installed"}))
    item = shop.prompt()
    assert "+attrs" in shop.api("get_prompt", prompt=item["prompt"])["shown"]["text"]
    assert shop.verdict(shop.deliver("abcdef0123"))["status"] == "failed"
    shop.api("allow_prompt", prompt=item["prompt"], prompt_hash=item["prompt_hash"])
    assert shop.verdict(allowed)["checks"][0]["output"] == "attrs"

    denied = shop.deliver(shop.project.commit({"requirements.txt": "left-pad\n"}))
    shop.api("deny_prompt", prompt=shop.prompt()["prompt"], reason="Not that one")
    found = shop.verdict(denied)
    assert (found["status"], found["checks"], "Not that one" in found["remark"]) == ("unchecked", [], True)


def test_a_killed_daemon_leaves_no_process_and_the_delivery_is_taken_again(shop):
    task, sleepers = hanging(shop)
    os.kill(process.running_pid(shop.machine.home), 9)
    until(lambda: not sleepers())
    assert "no daemon runs" in shop.run("doctor", code=1).stdout
    before = shop.api("list_checkers")["checkers"]
    assert [shop.add()["checker"]] == [each["checker"] for each in before]
    until(sleepers)
    shop.cancel(task)
    until(lambda: not sleepers())


def test_a_second_repo_is_picked_up_kept_private_and_removed(shop):
    home = shop.machine.home
    daemon = until(lambda: process.running_pid(home))
    blog = Shop(shop.machine, Project(shop.project.folder.with_name("blog"), {".agent-room.toml": None}), "blog")
    assert "git checkout" in shop.machine.run("repo", "add", cwd="/", code=1).stderr
    assert "private" in blog.run("repo", "add", "--setup-file", home.login_file, code=2).stderr
    assert "a human's" in blog.run("repo", "add", env={"AGENT_ROOM_SESSION": "1"}, code=1).stderr
    added = blog.add()
    assert "has no .agent-room.toml" in added["warnings"][0]
    assert blog.verdict(blog.deliver(blog.project.commit({"a": ""})))["status"] == "unchecked"
    assert process.running_pid(home) == daemon

    file, clone = home.checkers / f"{added['checker']}.json", home.clones / added["checker"]
    assert (file.stat().st_mode & 0o77, clone.stat().st_mode & 0o77) == (0, 0)
    assert all(reaches_for_one(home, {"command": f"cat {path}"}) for path in (file, clone))
    assert str(blog.project.folder) in blog.run("repo", "list").stdout
    assert "no longer checked" in blog.run("repo", "remove").stdout
    assert (file.exists(), clone.exists()) == (False, False)

    (home.checkers / f"{(gone := blog.add()['checker'])}.json").unlink()  # as if its machine were gone
    shop.run("repo", "remove", gone[:8])
    assert [each["circle"] for each in shop.api("list_checkers")["checkers"]] == ["shop"]


PYTHON = {
    ".agent-room.toml": 'setup = "python3 -m venv .venv && .venv/bin/pip install -q -e ."\n'
    '[checks]\ntest = ".venv/bin/python tests/test_cart.py"\n',
    "pyproject.toml": '[project]\nname = "cart"\nversion = "1"\ndependencies = ["six"]\n',
    "src/cart/__init__.py": "TOTAL = 1\n",
    "tests/test_cart.py": "import cart, six\nassert cart.TOTAL == 2\n",
}
NODE = {
    ".agent-room.toml": 'setup = "npm install"\n[checks]\ntest = "npm test"\n',
    "package.json": json.dumps({"workspaces": ["cart"], "scripts": {"test": "node test.js"}}),
    "cart/package.json": json.dumps({"name": "cart", "version": "1.0.0", "dependencies": {"is-number": "7"}}),
    "cart/index.js": "exports.total = 1\n",
    "test.js": "require('assert')(require('is-number')(2) && require('cart').total === 2)\n",
}


def registry_options():
    """Whatever this machine needs to reach its registries."""
    variables = [name for name in os.environ if name.upper().startswith(("PIP_", "NPM_CONFIG_", "NODE_EXTRA_CA"))]
    variables += [name for name in os.environ if name.upper().endswith("_PROXY")]
    usual = [Path("/etc/pip.conf"), *(Path.home() / name for name in (".config/pip/pip.conf", ".npmrc"))]
    named = [Path(os.environ[name]) for name in variables if os.environ[name].startswith("/")]
    files = [file for file in (*usual, *named) if file.exists() and not file.is_relative_to("/etc/ssl/certs")]
    return [*(f"--setup-env={name}" for name in variables), *(f"--setup-file={file}" for file in files)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "files", "code"), [("python", PYTHON, "src/cart/__init__.py"), ("node", NODE, "cart/index.js")]
)
def test_a_project_with_a_real_dependency_passes_and_the_delivered_code_is_tested(running, name, files, code):
    shop = Shop(running, project := Project(running.folder.parent / name, files), name)
    shop.patience_s = 300  # for the registry
    shop.add(*registry_options())
    mended = shop.verdict(shop.deliver(project.commit({code: files[code].replace("1", "2")})))
    assert mended["status"] == "passed", mended
    project.commit({code: files[code].replace("1", "2")}, on="main")
    assert shop.verdict(shop.deliver(project.commit({code: files[code].replace("1", "3")})))["status"] == "failed"
    if name == "python":
        project.commit({".agent-room.toml": files[".agent-room.toml"].replace("-e ", "")}, on="main")
        copied = shop.verdict(shop.deliver(project.commit({code: "TOTAL = 3\n"})))
        assert (copied["status"], "pip install -e" in copied["remark"]) == ("unchecked", True)


def test_leaving_the_room_ends_the_checker(shop):
    shop.run("uninstall", "--all", "--yes")
    assert shop.api("list_checkers")["checkers"] == []
    assert not [*shop.machine.home.checkers.iterdir()]
