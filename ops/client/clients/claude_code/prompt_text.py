"""What a Claude Code dialog asks, as a text that holds all that a yes would permit."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import unified_diff
from pathlib import Path

from bus.prompts import PromptKind, Question
from bus.wire import Json
from ops.client.clients.transcripts import parsed
from ops.client.prompts.showing import comments, one_line, question_of

FILE_BYTES = 1024 * 1024  # of a plan, or of a file that is compared with its new content
CONTEXT_LINES = 3
NO_PLAN = "The plan could not be read. It is in the session's own dialog."


@dataclass(frozen=True, slots=True)
class DialogText:
    kind: PromptKind
    text: str
    questions: list[Question] = field(default_factory=list)
    complete: bool = True
    plan: str | None = None


def asked_by(tool: str, inputs: Json, folder: Path, transcript: Path | None) -> DialogText:
    """Every input is shown, even an unknown one. Only a command's description is left out, since it can mislead."""
    match tool, inputs:
        case (("Bash" | "PowerShell"), {"command": str(command), **rest}):
            rest.pop("description", None)
            return DialogText(PromptKind.COMMAND, _settings(rest) + command)
        case "Edit", {"file_path": str(path), "old_string": str(old), "new_string": str(new), **rest}:
            return DialogText(PromptKind.EDIT, _replacement(folder / path, old, new, rest))
        case "MultiEdit", {"file_path": str(path), "edits": list(edits), **rest} if all(map(_is_replacement, edits)):
            diffs = (asked_by("Edit", edit | {"file_path": path}, folder, None).text for edit in edits)
            return DialogText(PromptKind.EDIT, _settings(rest) + "".join(diffs))
        case "Write", {"file_path": str(path), "content": str(content), **rest}:
            return DialogText(PromptKind.EDIT, _settings(rest) + _rewrite(folder / path, content))
        case "NotebookEdit", {"notebook_path": str(path), "new_source": str(source), **rest}:
            cell = _settings({"edit_mode": "replace"} | rest)
            return DialogText(PromptKind.EDIT, cell + _diff(folder / path, "", source + "\n"))
        case "AskUserQuestion", {"questions": list(given)} if given and all(map(_is_question, given)):
            questions = [question_of(each, several=bool(each.get("multiSelect"))) for each in given]
            return DialogText(PromptKind.QUESTION, "\n\n".join(map(_spelt_out, questions)), questions)
        case "ExitPlanMode", _:
            return _plan(inputs, transcript)
    return DialogText(PromptKind.TOOL, json.dumps(inputs, indent=2, ensure_ascii=False))


def _settings(inputs: Json) -> str:
    """As comments that come first, so that nothing in a command or a file can hide them."""
    chosen = {name: value for name, value in inputs.items() if value is not False}
    return "".join(f"{line}\n" for line in comments(chosen))


def _is_replacement(edit: object) -> bool:
    return isinstance(edit, dict) and all(isinstance(edit.get(name), str) for name in ("old_string", "new_string"))


def _replacement(file: Path, old: str, new: str, settings: Json) -> str:
    """The diff is of the replaced text alone, since that is all that the call says."""
    return _settings(settings) + _diff(file, old + "\n", new + "\n", context_lines=old.count("\n") + 1)


def _rewrite(file: Path, content: str) -> str:
    if (before := _content(file)) is not None:
        return _diff(file, before, content)
    return "# This is the file's whole content. It replaces whatever is there.\n" + _diff(file, "", content)


def _diff(file: Path, old: str, new: str, context_lines: int = CONTEXT_LINES) -> str:
    """It names the file that is really written, since a harmless name can be a link to any other."""
    name = one_line(str(file.resolve()))
    hunks = list(unified_diff(_lines(old), _lines(new), n=context_lines))[2:]
    ended = (line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in hunks)
    return f"--- {name}\n+++ {name}\n{''.join(ended)}"


def _lines(text: str) -> list[str]:
    """`splitlines` would also split at characters that end no line in a file."""
    *ended, last = text.split("\n")
    return [f"{line}\n" for line in ended] + [last] * bool(last)


def _content(file: Path) -> str | None:
    with suppress(OSError, ValueError):
        if file.is_file() and file.stat().st_size <= FILE_BYTES:
            return file.read_bytes().decode()
    return None


def _is_question(given: object) -> bool:
    match given:
        case {"question": str(), "options": list(options)}:
            return all(isinstance(option, dict) and "label" in option for option in options)
    return False


def _spelt_out(question: Question) -> str:
    choices = (": ".join(filter(None, (one["label"], one["description"]))) for one in question["options"])
    numbered = (f"{number}. {choice}" for number, choice in enumerate(choices, 1))
    return "\n".join([question["question"] + " (Choose any number.)" * question["several"], *numbered])


def _plan(inputs: Json, transcript: Path | None) -> DialogText:
    file = next(reversed(list(_plan_files(transcript))), None)
    plan = _content(file) if file else inputs.get("plan")
    if not isinstance(plan, str):
        return DialogText(PromptKind.PLAN, NO_PLAN, complete=False)
    rest = {name: value for name, value in inputs.items() if name not in ("plan", "planFilePath")}
    return DialogText(PromptKind.PLAN, _settings(rest) + plan, plan=plan)


def _plan_files(transcript: Path | None) -> Iterator[Path]:
    """All sessions keep their plans in one folder. Only its transcript says which file is a session's own."""
    if transcript:
        with suppress(OSError), transcript.open("rb") as lines:
            for line in lines:
                match parsed(line) if b'"planFilePath"' in line else None:
                    case {"type": "attachment", "attachment": {"planFilePath": str(path)}}:
                        yield Path(path)
