"""The brakes from the command line, and the hook that makes a stopped session stop."""

import json

import pytest

from ops.common.credentials import save_agent_token
from tests.processes import unused_port

SECRET = "sk" + "_live_" + "q7Rk2ZpV9wLx4TbN8cYh3MfD"


@pytest.fixture(scope="module")
def shop(running):
    running.run("circle", "create", "shop", "--agents", "wren,kolibri")
    return running


def test_a_stopped_agents_tools_are_denied_until_it_is_resumed(shop):
    assert "stop identity NAME" in shop.run("stop", "wren", "--reason", "Too eager", code=2).stderr
    assert "resume identity wren" in shop.run("stop", "identity", "Wren", "--reason", "Too eager").stdout
    assert "Too eager" in shop.run("switches").stdout
    said = json.loads(shop.run("hook", "tool", "--identity", "wren").stdout)
    assert (said["continue"], said["hookSpecificOutput"]["permissionDecision"]) == (False, "deny")
    shop.run("resume", "identity", "wren")
    assert shop.run("hook", "tool", "--identity", "wren").stdout == ""
    done = shop.json("audit", "--identity", "lead", "-n", 2)["audit"]
    assert [row["action"] for row in done] == ["resume_identity", "stop_identity"]


def test_the_hook_fails_open_with_a_warning_when_the_room_is_away(shop, machine):
    save_agent_token(machine.home, "wren", shop.token("wren"))
    with unused_port() as url:
        said = machine.run("hook", "tool", "--identity", "wren", env={"AGENT_ROOM_URL": url}).stdout
    assert list(json.loads(said)) == ["systemMessage"]


def test_a_secret_is_shown_masked_and_erased_only_when_meant(shop):
    post = json.dumps({"kind": "note", "body": f"Use {SECRET}"})
    seq = json.loads(shop.run("call", "room_post", post, "--identity", "wren", code=1).stdout)["seq"]
    for command in (["moderate"], ["waiting"]):
        shown = shop.run(*command).stdout
        assert "Use [masked: stripe]" in shown
        assert f"moderate erase {seq} -c shop" in shown
    assert "--yes" in shop.run("moderate", "erase", seq, code=1).stderr
    assert "(quarantined)" in shop.run("chat", "tail").stdout
    assert shop.json("moderate", "erase", seq, "--yes")["erased"] == [seq]
    shop.run("verify")


def test_rotation_replaces_the_saved_token_and_prints_none(shop):
    old = shop.token("kolibri")
    for name in ("kolibri", "lead"):
        assert "nyx_" not in shop.run("identity", "rotate", name, "--grace", 0).stdout
    assert shop.token("kolibri") != old
    assert shop.json("identity", "revoke", "kolibri")["revoked"] == 1
    shop.run("call", "room_status", "--identity", "kolibri", code=1)


def test_the_drill_lets_nothing_through_and_leaves_no_switch_on(shop):
    levels = shop.json("drill", "--server")["levels"]
    assert [(each["level"], each["got_through"]) for each in levels] == [
        (level, 0) for level in ("token", "identity", "circle", "tenant", "server")
    ]
    assert all(each["refused"] for each in levels)
    assert shop.json("switches")["switches"] == []
