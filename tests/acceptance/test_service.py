"""`service`. No test reaches a real service manager: they run the command in each file as that manager would."""

import os
import plistlib
import re
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import pytest

from ops.client import saved_start
from ops.client.control import process
from ops.client.service.launchd import Launchd
from ops.client.service.scheduler import TaskScheduler
from ops.client.service.services import UserService
from ops.client.service.systemd import Systemd
from tests.processes import Machine
from tests.waiting import until

pytestmark = pytest.mark.slow
NOTING = '#!/bin/sh\necho "$*" >> "$0.calls"\n[ ! -e "$0.fails" ]\n'


def in_unit(file):
    line = re.search(r"(?m)^ExecStart=:(.*)", file.read_text())[1].replace("%%", "%")
    return [os.fsdecode(word.encode().decode("unicode_escape").encode("latin-1")) for word in shlex.split(line)]


def in_plist(file):
    return plistlib.loads(file.read_bytes())["ProgramArguments"]


def in_task(file):
    program, arguments = ElementTree.fromstring(file.read_bytes()).find("{*}Actions/{*}Exec")
    return shlex.split(f"{program.text} {arguments.text}")


@pytest.fixture
def user(tmp_path):
    """Whose `systemctl` and `loginctl` only note what they were asked."""
    (folder := tmp_path / "Zoë & 100% $HOME").mkdir()
    for name in ("systemctl", "loginctl"):
        (folder / name).write_text(NOTING)
        (folder / name).chmod(0o700)
    with Machine(folder / "my room", PATH=f"{folder}:{os.environ['PATH']}", GH_TOKEN="not-to-be-stored") as machine:
        yield machine


@contextmanager
def started(command):
    with subprocess.Popen(command, env={}, cwd="/", stdin=subprocess.DEVNULL) as running:
        try:
            yield running
        finally:
            running.terminate()


def python_in(folder):
    """An environment of its own, which also sees the tests' packages. Returns it with its own `site-packages`."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "tests.pth").write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n")
    return str(folder / "bin/python"), packages


@pytest.mark.parametrize(("kind", "command_in"), [("systemd", in_unit), ("launchd", in_plist), ("task", in_task)])
def test_the_command_in_each_file_starts_the_room_with_an_empty_environment(user, monkeypatch, kind, command_in):
    python = python_in(user.folder.with_name("my python"))[0], "-P", "-m"
    monkeypatch.setattr(os, "environ", user.env)
    monkeypatch.setattr(saved_start, "PYTHON", python)
    monkeypatch.setattr("ops.client.service.services.PYTHON", python)
    manager = {"systemd": Systemd(), "launchd": Launchd(), "task": TaskScheduler(user.home.starts)}[kind]
    (service := UserService(user.home, manager, "room")).write(["--port=0"])
    monkeypatch.undo()
    [file] = user.folder.parent.rglob(f"{service.name}.*")
    if kind == "systemd":
        assert verified(file) == ""

    with started(command_in(file)) as room:
        until(lambda: user.home.login_file.exists() or room.poll() is not None, 60)
        assert user.json("circle", "create", "shop")["circle"] == "shop"
    assert room.returncode == 0
    assert [each["service"] for each in user.json("service", "install")["services"]] == ["room", "daemon"]
    assert kind == "systemd" or "The room is running" in Path(service.log).read_text()


def verified(unit):
    """What systemd has to say about a unit. It only reads, and asks no running systemd."""
    with tempfile.TemporaryDirectory(dir="/tmp") as short:  # other units make the paths of sockets from it
        env = {"PATH": os.environ["PATH"], "HOME": short, "XDG_RUNTIME_DIR": short}
        done = subprocess.run(["systemd-analyze", "--user", "verify", unit], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_the_room_and_the_daemon_are_installed_and_leaving_removes_both(user):
    (fails := user.folder.with_name("systemctl.fails")).touch()
    assert "needs your own systemd" in user.run("service", "install", code=1).stderr
    assert user.json("service", "status", code=1)["services"] == []
    fails.unlink()

    user.up()
    done = user.run("service", "install", "--json")
    assert "still runs elsewhere" in done.stderr
    room, daemon = user.json("service", "status", code=1)["services"]
    assert (room["running"], daemon["running"]) == (True, False)
    assert not [file for file in user.home.starts.iterdir() if "not-to-be-stored" in file.read_text()]
    assert verified(Path(daemon["file"])) == ""
    assert "\nOOMPolicy=continue\n" in Path(daemon["file"]).read_text()  # a check may run out of memory
    with started(in_unit(Path(daemon["file"]))) as running:
        until(lambda: process.running_pid(user.home) == running.pid)
        user.run("service", "status")
        assert "stop the room's service" in user.run("uninstall", "--all", "--yes").stdout
    assert user.json("service", "status", code=1)["services"] == []
    assert user.folder.with_name("systemctl.calls").read_text().splitlines()[-5:] == [
        f"--user enable --now {room['file']}",
        "--user daemon-reload",
        f"--user enable --now {daemon['file']}",
        f"--user disable --now {daemon['name']}.service",
        f"--user disable --now {room['name']}.service",
    ]


def test_a_machine_that_joined_another_room_gets_only_the_daemon(user):
    user.home.url_file.write_text("https://room.example\n")
    assert [each["service"] for each in user.json("service", "install")["services"]] == ["daemon"]
    assert "the room's own machine" in user.run("service", "install", "--port", 9000, code=2).stderr
    assert len(user.json("service", "uninstall")["services"]) == 1


def test_a_daemon_starts_again_when_its_program_is_upgraded(machine, tmp_path):
    python, packages = python_in(tmp_path / "python")
    (old := packages / "agent_room-1.dist-info").mkdir()
    (old / "RECORD").write_text("ops/main.py,sha256=old")
    machine.program = (python, "-m", "ops")
    daemon = machine.start("daemon")
    assert "The daemon runs" in daemon.stderr.readline()
    (old.rename(packages / "agent_room-2.dist-info") / "RECORD").write_text("ops/main.py,sha256=new")
    assert "was upgraded" in next(line for line in daemon.stderr if "sensor" not in line)
    assert f"The daemon runs, as process {daemon.pid}" in next(line for line in daemon.stderr if "sensor" not in line)


def test_a_daemon_of_an_earlier_install_gives_way_and_one_of_this_install_stays(machine):
    machine.start("daemon")
    old = until(lambda: process.running_pid(machine.home))
    process.start(machine.home)
    assert process.running_pid(machine.home) == old
    process.install_file(machine.home).write_text(f"{old} {process.INSTALLED_NS - 1}")
    process.start(machine.home)
    until(lambda: process.running_pid(machine.home) not in (None, old))
