"""What Codex asks its user: how each request reads in the room, and the result that a ruling gives it."""

from dataclasses import dataclass, field

from bus.prompts import PromptKind, Ruling, Shown, Verdict
from bus.wire import Json
from ops.client.prompts.showing import comments, question_of, shown

# These say nothing about what one yes permits. Every other field is shown, so one that Codex adds later is too.
UNSHOWN = frozenset(
    {"threadId", "turnId", "itemId", "approvalId", "startedAtMs", "cwd", "commandActions", "availableDecisions"}
    | {"proposedExecpolicyAmendment", "proposedNetworkPolicyAmendments"}
)
USUAL = (("environmentId", "local"), ("kind", "command"))


@dataclass(frozen=True, slots=True)
class Prompt:
    shown: Shown
    no: Json
    yes: Json = field(default_factory=dict)
    question_ids: list[str] = field(default_factory=list)

    def result(self, ruling: Ruling) -> Json:
        if ruling["verdict"] == Verdict.ANSWER:
            answers = zip(self.question_ids, ruling["answers"], strict=True)
            return {"answers": {id_: {"answers": [answer]} for id_, answer in answers}}
        return self.yes if ruling["verdict"] == Verdict.ALLOW else self.no


def command(asked: Json, folder: str | None, _: list[Json]) -> Prompt:
    text = _lines(asked.get("command"), "# Codex may run this outside its sandbox.", *_details(asked, "command"))
    is_plain = bool(asked.get("command")) and asked.get("kind", "command") == "command"
    seen = shown(PromptKind.COMMAND, "shell", asked.get("cwd") or folder, text, complete=is_plain)
    return Prompt(seen, {"decision": "decline"}, {"decision": "accept"})


def file_change(asked: Json, folder: str | None, changes: list[Json]) -> Prompt:
    text = _lines(*map(_diff, changes), *_details(asked))
    is_once = not asked.get("grantRoot")  # that would last for the session
    seen = shown(PromptKind.EDIT, "apply_patch", folder, text, complete=is_once and bool(changes))
    return Prompt(seen, {"decision": "decline"}, {"decision": "accept"})


def permissions(asked: Json, folder: str | None, _: list[Json]) -> Prompt:
    text = _lines("Widen the sandbox for every command until this turn ends.", *_details(asked))
    seen = shown(PromptKind.TOOL, "request_permissions", asked.get("cwd") or folder, text)
    return Prompt(seen, {"permissions": {}, "scope": "turn"}, {"permissions": asked["permissions"], "scope": "turn"})


def elicitation(asked: Json, folder: str | None, _: list[Json]) -> Prompt:
    """Codex asks this way before it calls an MCP tool. A form with fields, or a link, needs the terminal."""
    text = _lines(asked.get("message"), *_details(asked, "message", "serverName", "mode", "requestedSchema"))
    is_yes_or_no = asked["mode"] == "form" and not asked["requestedSchema"].get("properties")
    seen = shown(PromptKind.TOOL, asked["serverName"], folder, text, complete=is_yes_or_no)
    return Prompt(seen, {"action": "decline"}, {"action": "accept", "content": {}})


def user_input(asked: Json, folder: str | None, _: list[Json]) -> Prompt:
    """The room answers only the model's questions, which always take free text. A secret must not pass through it.

    Codex's own questions take only their choices, and those grant things, such as installing an MCP server. An answer
    needs neither a terminal nor a passkey, so it must not be a way to say yes to those.
    """
    given = asked["questions"]
    questions = [question_of(each, several=False) for each in given]
    text = _lines(*(each["question"] for each in given))
    only_informs = all(each.get("isOther") and not each.get("isSecret") for each in given)
    seen = shown(PromptKind.QUESTION, "request_user_input", folder, text, questions, complete=only_informs)
    return Prompt(seen, {"answers": {}}, question_ids=[each["id"] for each in given])


PROMPTS = {
    "item/commandExecution/requestApproval": command,
    "item/fileChange/requestApproval": file_change,
    "item/permissions/requestApproval": permissions,
    "item/tool/requestUserInput": user_input,
    "mcpServer/elicitation/request": elicitation,
}


def _diff(change: Json) -> str:
    """For a file that is added or deleted, Codex gives the content in place of a diff."""
    path, text = change["path"], str(change["diff"]).removesuffix("\n")
    match change["kind"]["type"]:
        case "add":
            return f"--- /dev/null\n+++ {path}\n+" + text.replace("\n", "\n+")
        case "delete":
            return f"--- {path}\n+++ /dev/null\n-" + text.replace("\n", "\n-")
    return f"--- {path}\n+++ {change['kind'].get('move_path') or path}\n{text}"


def _details(asked: Json, *shown_elsewhere: str) -> list[str]:
    left_out = {*UNSHOWN, *shown_elsewhere}
    return comments(
        {name: value for name, value in asked.items() if name not in left_out and (name, value) not in USUAL}
    )


def _lines(*lines: str | None) -> str:
    return "\n".join(filter(None, lines))
