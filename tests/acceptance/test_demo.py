"""`agent-room demo`, on a room that its user already works in."""

import re

import psutil

from tests.terminal import on_terminal


def test_the_demo_plays_to_the_end_and_leaves_the_users_room_as_it_was(running):
    running.run("circle", "create", "shop")
    running.run("identity", "create", "worker")
    token = running.token("worker")
    played = running.run("demo", "--yes").stdout
    moments = ["Spec hash", "identity worker: 1 assigned task", "Scripted for the demo", "is now done", "is intact"]
    assert re.search(".*".join(moments), played, re.DOTALL), played
    assert "nyx_" not in played
    assert [each["name"] for each in running.json("tenant", "list")["tenants"]] == ["default"]
    assert [(file.name, file.read_text().strip()) for file in running.home.tokens.iterdir()] == [("worker", token)]
    assert running.json("post", "Still one circle, and nothing new in it")["seq"] == 4


def test_the_user_can_decline_and_then_nobody_wakes(running):
    with on_terminal(running, "demo") as terminal:
        terminal.expect("[y/N]")
        terminal.type("n")
        screen = terminal.finish()
    assert "is now rejected" in screen
    assert "room_claim_task" not in screen
    assert not psutil.pid_exists(int(re.search(r"process (\d+)", screen)[1]))


def test_the_demo_does_not_approve_for_a_user_who_is_not_there(running):
    assert "--yes" in running.run("demo", stdin="y\n", code=1).stderr
