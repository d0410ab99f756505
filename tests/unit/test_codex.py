"""Which arguments an app server can take for Codex, and which of its requests the room may allow."""

from pathlib import Path

import pytest

from ops.client.clients.codex import requests
from ops.client.clients.codex.arguments import Arguments

EDIT = [{"path": "/shop/a", "kind": {"type": "add"}, "diff": "one\n"}]
FORM = {"serverName": "shop", "mode": "form", "message": "Who?"}


@pytest.mark.parametrize(
    ("arguments", "local_only"),
    [
        ("-sread-only --model=exec -C exec Hello", []),
        ("-- exec", []),
        ("-m other exec Hello", ["exec"]),
        ("-p tight --add-dir=more --new-in-a-later-release", ["-p", "--add-dir", "--new-in-a-later-release"]),
        ("resume --last", []),
        ("-s read-only resume --last", ["-s"]),
    ],
)
def test_an_app_server_gets_only_arguments_that_keep_their_effect(arguments, local_only):
    assert Arguments.read(arguments.split()).local_only == local_only


def test_the_server_gets_each_setting_however_it_is_spelt():
    given = Arguments.read(["-ca=1", "-m", "other", "--config=b=2", "-c", "c=3", "--disable", "d"])
    assert given.settings == ["-c", "a=1", "--config", "b=2", "-c", "c=3", "--disable", "d"]


@pytest.mark.parametrize(("arguments", "here"), [("resume", True), ("resume --all", False), ("resume 01a2", False)])
def test_resuming_picks_from_this_folder_unless_told_otherwise(arguments, here):
    assert (f"--cd={Path.cwd()}" in Arguments.read(arguments.split()).remote(Path("/socket"))) == here


def test_a_field_that_codex_adds_later_is_shown():
    prompt = requests.command({"command": "ls", "alsoPermits": ["/etc"]}, "/shop", [])
    assert prompt.shown["text"].endswith('\n# alsoPermits: ["/etc"]')
    assert prompt.shown["whole"]


@pytest.mark.parametrize(
    ("read", "asked", "changes"),
    [
        (requests.command, {"command": "python", "kind": "writeStdin"}, []),
        (requests.file_change, {}, []),
        (requests.file_change, {"grantRoot": "/shop"}, EDIT),
        (requests.elicitation, FORM | {"requestedSchema": {"properties": {"name": {}}}}, []),
        (
            requests.user_input,
            {"questions": [{"id": "key", "question": "Key?", "isOther": True, "isSecret": True}]},
            [],
        ),
        (requests.user_input, {"questions": [{"id": "skill", "question": "Install them?", "isOther": False}]}, []),
    ],
)
def test_the_room_cannot_allow_what_is_unseen_or_lasts_for_the_session(read, asked, changes):
    assert not read(asked, "/shop", changes).shown["whole"]
