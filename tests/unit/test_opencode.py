"""What the room makes of OpenCode's events."""

from pathlib import Path

import pytest

from ops.client.clients.opencode.requests import permission_shown, question_reply, question_shown
from ops.client.clients.opencode.sensing import usage_record


@pytest.mark.parametrize(
    ("permission", "details", "call", "whole"),
    [
        ("bash", {"command": "ls"}, None, False),
        ("files_delete", {}, {"tool": "execute", "input": {"code": "run()"}}, False),
        ("files_delete", {}, {"tool": "files_delete", "input": {"path": "a"}}, True),
    ],
)
def test_a_request_can_be_allowed_only_if_its_own_input_is_known(permission, details, call, whole):
    asked = {"permission": permission, "patterns": ["*"], "metadata": details}
    assert permission_shown(asked, call, Path("/shop"))["whole"] is whole


def test_a_request_for_another_folder_shows_the_command_that_a_yes_lets_run():
    asked = {"permission": "external_directory", "patterns": ["/srv/*"], "metadata": {"directories": ["/srv"]}}
    assert "rm /srv/a" in permission_shown(asked, {"tool": "bash", "input": {"command": "rm /srv/a"}}, Path())["text"]


def test_the_question_whether_to_carry_out_a_plan_gets_no_words_since_any_would_count_as_a_yes():
    asked = {"id": "q", "questions": [{"question": "Build it?", "options": [{"label": "Yes"}], "custom": False}]}
    assert not question_shown(asked, Path())["whole"]
    assert question_reply(asked, {"verdict": "deny", "reason": "Not yet"}) == ("/question/q/reject", {})


def test_an_answer_whose_provider_told_no_tokens_is_not_counted_as_zero():
    tokens = {"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}}
    answer = {"time": {"created": 1000, "completed": 2000}, "tokens": tokens}
    assert usage_record(answer) is None
    told = usage_record(answer | {"tokens": tokens | {"output": 5, "reasoning": 2}})
    assert told["usage"] == {"input": 0, "cached": 0, "output": 7}
