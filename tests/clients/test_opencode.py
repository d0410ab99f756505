"""The real OpenCode, launched or with the plugin installed."""

import json

import psutil
import pytest

from tests.clients.desk import KEY, files_that_hold
from tests.clients.script import LOOK, RESTING, order
from tests.processes import PROGRAM
from tests.waiting import until

START_S = 120  # with a fresh HOME, on a busy machine
ANSWER = {"input": 100 + 20, "cached": 3000, "output": 7}  # what the scripted model says of each, as the room counts it


@pytest.fixture(autouse=True)
def settings(desk, model):
    provider = {
        "npm": "@ai-sdk/anthropic",
        "options": {"baseURL": f"{model.url}/v1", "apiKey": KEY},
        "models": {"usual": {}, "other": {}},
    }
    own = {
        "provider": {"scripted": provider},
        "model": "scripted/usual",
        "permission": {"bash": "ask", "edit": "ask", "room_room_inbox": "ask"},
        "autoupdate": False,
    }
    (desk.folder / ".config" / "opencode").mkdir(parents=True)
    desk.env |= {"OPENCODE_CONFIG_CONTENT": json.dumps(own), "OPENCODE_DISABLE_MODELS_FETCH": "1"}
    desk.env |= {"npm_config_offline": "true"}  # it fetches a package for plugins' authors before it loads any plugin


def session(desk, *arguments):
    return started(desk.open("agent-room", "session", "worker", "--client", "opencode", "--", *arguments))


def started(window):
    until(lambda: "ctrl+p" in window.screen, patience_s=START_S)
    return window


def sensed(desk):
    report = json.loads(desk.run("agent-room", "fleet-report", "--print"))
    return [(each["client"], each["identity"], each["state"]) for each in report["sessions"]]


def tokens_used(desk):
    desk.run("agent-room", "fleet-report")
    return json.loads(desk.run("agent-room", "digest", "--since", "1h", "--json"))["tokens"]["used"]


def turns(model):
    """The requests of the conversation, without those on the side."""
    return [body for each in model.requests if "tools" in (body := json.loads(each.partition("\n\n")[2]))]


def companions(desk):
    return [each for each in desk.processes() if "ops.client.clients.opencode.companion" in each.info["cmdline"]]


def next_prompt(window, shop, text):
    [item] = window.until(lambda: [each for each in shop.items("prompt") if text in shown(shop, each)["text"]])
    return item


def shown(shop, item):
    with shop.machine.api() as server:
        return server.api("get_prompt", prompt=item["prompt"])["shown"]


def test_it_is_woken_and_sensed_opens_no_port_and_never_sees_the_token(desk, shop, machine, model):
    first = shop.approve_a_task()
    window = session(desk, "--model", "scripted/other", "--agent", "plan")
    window.until(lambda: shop.is_delivered(first))
    window.expect(first[:8])
    second = shop.approve_a_task()
    window.until(lambda: shop.is_delivered(second))
    window.until(lambda: sensed(desk) == [("opencode", "worker", "idle")])
    assert [turn["model"] for turn in turns(model)] == ["other"] * 6
    assert all("plan mode" in json.dumps(turn["messages"]).lower() for turn in turns(model))
    assert model.heard("You are the agent worker")
    window.until(lambda: tokens_used(desk) == {name: 6 * count for name, count in ANSWER.items()})

    [opencode] = [companion.parent() for companion in companions(desk)]
    assert [each for each in opencode.net_connections() if each.status == psutil.CONN_LISTEN] == []
    token = machine.token("worker")
    assert desk.places_that_hold(token) + files_that_hold(token, machine.home.state) == []
    assert not model.heard(token)
    opencode.kill()
    window.until(lambda: not companions(desk) and not shop.is_listening())


def test_its_prompts_are_answered_in_the_room_or_in_the_terminal(desk, shop, model):
    (desk.project / "sub").mkdir()
    options = [{"label": "Up", "description": "To the next cent"}, {"label": "Even", "description": "As banks do"}]
    orders = (
        order("bash", command="echo once >> ran", workdir="sub"),
        order("bash", command="echo once >> ran"),
        order("write", filePath=str(desk.project / "new"), content="one\n"),
        order("question", questions=[{"header": "H", "question": "How?", "options": options}]),
        order("room_inbox", wait_s=0),
        order("bash", command="touch typed"),
        order("bash", command="touch never"),
    )
    window = session(desk, "--prompt", " ".join(orders))
    first = next_prompt(window, shop, "echo once")
    assert shown(shop, first)["text"] == '# workdir: "sub"\necho once >> ran'
    assert sensed(desk) == [("opencode", "worker", "waiting")]
    assert not (desk.project / "sub" / "ran").exists()
    shop.decide("allow", first)
    window.until((desk.project / "sub" / "ran").exists)
    shop.decide("deny", next_prompt(window, shop, "echo once"), reason="Use the staging copy")
    shop.decide("allow", next_prompt(window, shop, "\n+one"))
    shop.decide("answer", next_prompt(window, shop, "How?"), answers=["Half to even"])
    shop.decide("allow", next_prompt(window, shop, '"wait_s": 0'))

    for command, key in (("touch typed", "Enter"), ("touch never", "Escape")):
        next_prompt(window, shop, command)
        window.expect(command)
        window.expect("Allow once")
        window.press(key)
    window.until(lambda: not shop.items("prompt") and sensed(desk) == [("opencode", "worker", "idle")])
    assert sorted(file.name for file in desk.project.iterdir()) == ["new", "sub", "typed"]
    assert all(map(model.heard, ("Reason: Use the staging copy", "Half to even", r"\"pointers\"")))


def test_a_plan_that_is_denied_with_a_reason_is_not_carried_out(desk, shop, model):
    desk.env |= {"OPENCODE_EXPERIMENTAL_PLAN_MODE": "1"}
    window = session(desk, "--agent", "plan", "--prompt", order("plan_exit"))
    shop.decide("deny", next_prompt(window, shop, "switch to the build agent"), reason="Not yet")
    window.until(lambda: not shop.items("prompt") and sensed(desk) == [("opencode", "worker", "idle")])
    assert not model.heard("has been approved")


def test_installed_it_is_an_agent_that_resumes_its_claim_and_a_launch_overrides_which(desk, shop, model):
    shop.hire("other")
    desk.run("agent-room", "install", "opencode", "--identity", "other")
    assert RESTING in desk.run("agent-room", "session", "worker", "--client", "opencode", "--", "run", LOOK)
    assert model.heard(r"\"shop\"")
    assert json.dumps(turns(model)[0]).count("You are the agent ") == 1
    assert model.heard("You are the agent worker")

    task = shop.approve_a_task("other")
    shop.machine.run("call", "room_claim_task", json.dumps({"task": task}), "--identity", "other")
    window = started(desk.open("opencode", "--continue"))
    window.expect(task[:8])
    until(lambda: RESTING in json.dumps(shop.items("stalled")), patience_s=90)
    assert LOOK in json.dumps(turns(model)[-1])
    window.press("!")
    window.type(f"{PROGRAM} call room_status --identity worker")  # its login shell has another PATH
    window.expect("This is the session of other")
