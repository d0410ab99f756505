"""`fleet-report`, and the sensor in the daemon that the launcher starts, against a running room."""

import json
import subprocess

import pytest
from filelock import FileLock

from actors.directory.issuing import mint
from bus.access import tokens
from ops.client.doctor import examine
from ops.client.sensor.ledger import sensor_folder
from ops.server.settings import load_settings
from tests import claude_stand_in
from tests.sensed import Sensed
from tests.waiting import PATIENCE_S, until


@pytest.fixture
def sensed(tmp_path):
    with Sensed(tmp_path) as fresh:
        yield fresh


@pytest.fixture(scope="module")
def shop(running):
    running.run("circle", "create", "shop", "--agents", "kolibri")
    return running


def mapped(machine):
    with machine.api() as server:
        return [session for each in server.api("get_map", circle="shop")["machines"] for session in each["sessions"]]


def test_print_needs_no_token_and_the_config_can_leave_load_out(machine, sensed):
    machine.home.config_file.write_text("[fleet]\nload = false\n")
    load_settings(machine.home)
    printed = machine.run("fleet-report", "--print", env=sensed.env).stdout
    assert "marker" not in printed.lower()
    assert {name: len(value) for name, value in json.loads(printed).items()} == {"sessions": 3}
    assert "machine add LABEL" in machine.run("fleet-report", env=sensed.env, code=1).stderr


def test_a_report_reaches_the_map(shop, sensed):
    sent = shop.json("fleet-report", "--no-load", env=sensed.env)
    assert sent.keys() == {"sessions"}
    assert {(each["id"], each["state"]) for each in mapped(shop)} == {
        (each["id"], each["state"]) for each in sent["sessions"]
    }


def test_the_launcher_starts_a_sensor_that_is_not_the_clients_child(shop, tmp_path):
    def reported():
        with shop.api() as server:
            return [each["reported_at"] for each in server.api("get_map", circle="shop")["machines"]]

    before = reported()
    client = shop.start("session", "kolibri", env={"PATH": claude_stand_in.install(tmp_path)}, stdin=subprocess.PIPE)
    until(lambda: reported() != before)
    assert client.pid not in [daemon.ppid() for daemon in until(shop.daemons)]
    shop.home.sensor_file.rename(kept := tmp_path / "token")
    with FileLock(sensor_folder(shop.home) / "watch.lock", timeout=PATIENCE_S):
        assert shop.json("daemon", "--stop")["stopped"]
    kept.rename(shop.home.sensor_file)


def test_doctor_checks_the_sensor_token_and_names_the_fix(shop, machine):
    assert examine._sensor(shop.home).ok
    machine.home.url_file.write_text(shop.url)
    missing = examine._sensor(machine.home)
    machine.home.sensor_file.write_text(mint(tokens.Prefix.SENSOR))
    refused = examine._sensor(machine.home)
    assert (missing.ok, refused.ok) == (None, False)
    assert all("machine add LABEL" in check.fix for check in (missing, refused))
