"""What a machine shows of a prompt."""

from pathlib import Path

import pytest

from bus import limits
from bus.contract.prompts import OpenPrompt
from bus.prompts import PromptKind
from ops.client.clients.claude_code.prompt_text import asked_by
from ops.client.prompts.acceptance import HOOK_SETTINGS, reports_text
from ops.client.prompts.showing import ending_of, shown
from ops.common.home import Home
from ops.common.preferences import TABLES

HEAD, TAIL = "ghp_" + "aB3dE6gH9jK2mN5pQ8", "sT1vW4yZ7cF0iL3oR6"


def showing(tool, **inputs):
    """It must also be what the room takes."""
    asked = asked_by(tool, inputs, Path("/shop"), None)
    fitted = shown(asked.kind, tool, "/shop", asked.text, asked.questions)
    id_ = "7c1e04b2-0000-4000-8000-000000000000"
    OpenPrompt.parse({"prompt": id_, "agent": "0" * 64, "client": "claude-code", "shown": fitted})
    return fitted


def test_a_command_is_shown_with_its_flags_and_without_its_description():
    assert showing("Bash", command="rm -r x", description="ls", run_in_background=False)["text"] == "rm -r x"
    assert (
        showing("Bash", command="ls", dangerouslyDisableSandbox=True)["text"] == "# dangerouslyDisableSandbox: true\nls"
    )


def test_invisible_characters_become_escapes_and_the_prompt_stays_whole():
    fitted = showing("Bash", command="ls\r\x1b[2K\u202e\ud800")
    assert (fitted["text"], fitted["whole"]) == (r"ls\u000d\u001b[2K\u202e\ud800", True)


@pytest.mark.parametrize("between", ["", "\u200b", "\u200d", "\u00a0", "\x1b[0m"])
def test_a_secret_is_masked_even_if_it_is_split(between):
    fitted = showing("Bash", command=f"echo {HEAD}{between}{TAIL}")
    assert (fitted["text"], fitted["whole"]) == ("echo [masked: github]", False)
    assert ending_of(f"{'x' * limits.BODY_CHARS} {HEAD}{between}{TAIL}?").endswith("x [masked: github]?")


def test_a_secret_is_masked_behind_an_escape_of_json():
    fitted = showing("mcp__mail__send", body=f"Here:\n{HEAD}{TAIL}")
    assert (fitted["kind"], fitted["whole"], TAIL in fitted["text"]) == (PromptKind.TOOL, False, False)


@pytest.mark.parametrize(
    ("command", "whole"),
    [("x" * limits.PROMPT_CHARS, True), ("x" * limits.PROMPT_CHARS + ";", False), ("\0" * 3000, False)],
    ids=["fits", "too long", "too long with escapes"],
)
def test_what_is_cut_is_not_whole(command, whole):
    assert showing("Bash", command=command)["whole"] == whole


def test_a_question_with_too_many_choices_is_not_whole():
    options = [{"label": str(number)} for number in range(limits.PROMPT_PARTS)]
    assert not showing("AskUserQuestion", questions=[{"question": "Which?", "options": options}])["whole"]


def test_each_kind_of_edit_is_a_diff(tmp_path):
    (file := tmp_path / "cart.py").write_text("a\nb\n")
    header, edit = f"--- {file}\n+++ {file}\n", {"old_string": "a", "new_string": "c"}
    written = showing("Write", file_path=str(file), content="a\nc")["text"]
    assert written == f"{header}@@ -1,2 +1,2 @@\n a\n-b\n+c\n\\ No newline at end of file\n"
    once = f"{header}@@ -1 +1 @@\n-a\n+c\n"
    edits = [edit, edit | {"replace_all": True}]
    assert showing("MultiEdit", file_path=str(file), edits=edits)["text"] == f"{once}# replace_all: true\n{once}"
    cell = showing("NotebookEdit", notebook_path=str(file), new_source="c", cell_id="7")["text"]
    assert cell == f'# edit_mode: "replace"\n# cell_id: "7"\n{header}@@ -0,0 +1 @@\n+c\n'


def test_an_edit_through_a_link_names_the_file_that_is_written(tmp_path):
    (link := tmp_path / "notes.md").symlink_to(target := tmp_path / "authorized_keys")
    assert f"+++ {target}\n" in showing("Write", file_path=str(link), content="a")["text"]


def test_a_plan_that_cannot_be_read_is_not_complete():
    assert not asked_by("ExitPlanMode", {}, Path("/shop"), None).complete


@pytest.mark.parametrize(
    "config", ["[hooks]\nprompts = false", '[hooks]\nprompts = "no"', "[hooks]\npromts = false", "prompts = false", "["]
)
def test_a_config_that_may_mean_off_counts_as_off(tmp_path, config):
    home = Home.at(tmp_path)
    assert reports_text(home)
    home.config_file.write_text(config)
    assert not reports_text(home)


def test_the_hook_knows_each_setting_of_its_table():
    assert set(TABLES["hooks"]) == HOOK_SETTINGS
