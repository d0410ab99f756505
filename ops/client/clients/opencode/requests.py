"""What the queue shows of OpenCode's requests, and the calls that carry out a ruling."""

import json
from pathlib import Path
from typing import cast

from bus.prompts import PromptKind, Ruling, Shown, Verdict
from bus.wire import Json
from ops.client.prompts.asking import denial
from ops.client.prompts.showing import comments, question_of, shown


def permission_shown(asked: Json, call: Json | None, folder: Path) -> Shown:
    """`call` is the tool call that asks. A yes lets all of it go on, so all of its input is shown."""
    permission, details = asked["permission"], asked["metadata"]
    match permission, call:
        case "bash", {"tool": "bash", "input": {"command": str(command), **settings}}:
            settings.pop("description", None)  # the model's own words for the command, which need not be true
            return shown(PromptKind.COMMAND, "bash", folder, "\n".join([*comments(cast(Json, settings)), command]))
        case "edit", {"tool": "apply_patch", "input": {"patchText": str(patch)}}:  # the diff leaves out a file's move
            return shown(PromptKind.EDIT, "apply_patch", folder, patch)
        case "edit", {"tool": "edit" | "write" as tool} if details.get("diff"):
            return shown(PromptKind.EDIT, tool, folder, details["diff"])
    facts = {"permission": permission, "patterns": asked["patterns"], "details": details, **(call or {})}
    is_known = call is not None and (call["tool"] == permission or bool(details))
    return shown(
        PromptKind.TOOL, permission, folder, json.dumps(facts, indent=2, ensure_ascii=False), complete=is_known
    )


def question_shown(asked: Json, folder: Path) -> Shown:
    questions = [question_of(each, several=bool(each.get("multiple"))) for each in asked["questions"]]
    text = "\n".join(each["question"] for each in questions)
    return shown(PromptKind.QUESTION, "question", folder, text, questions, complete=_takes_free_text(asked))


def permission_reply(asked: Json, ruling: Ruling) -> tuple[str, Json]:
    """A denial always has a message, since OpenCode ends the turn at one without."""
    url = f"/permission/{asked['id']}/reply"
    if ruling["verdict"] == Verdict.ALLOW:
        return url, {"reply": "once"}
    return url, {"reply": "reject", "message": denial(ruling)}


def question_reply(asked: Json, ruling: Ruling) -> tuple[str, Json]:
    if ruling["verdict"] == Verdict.ANSWER:
        return f"/question/{asked['id']}/reply", {"answers": [[answer] for answer in ruling["answers"]]}
    if ruling["reason"] and _takes_free_text(asked):  # a rejection has no place for a reason
        return f"/question/{asked['id']}/reply", {"answers": [[denial(ruling)] for _ in asked["questions"]]}
    return f"/question/{asked['id']}/reject", {}


def _takes_free_text(asked: Json) -> bool:
    """The model's questions do. OpenCode's own, whether to carry out a plan, counts any answer but "No" as a yes."""
    return all(each.get("custom", True) for each in asked["questions"])
