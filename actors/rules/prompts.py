"""Which ruling a human may give on a prompt, and its entry in the chain of a task."""

from actors.chain import kinds
from actors.rules.model.registry import rule
from actors.rules.model.turn import Turn
from bus.access.identity import Principal, Right
from bus.contract.prompts import AllowPrompt, AnswerPrompt, DecidePrompt, DenyPrompt, RecordRuling, Ruled
from bus.contract.results import Nothing
from bus.prompts import NOT_WHOLE, PromptKind, Ruling, Shown, Verdict
from bus.refusals import Code, Refusal
from bus.wire import Json

IN_ITS_DIALOG = "Answer it in the session's own dialog."


def ruling_on(prompt: Json, request: DecidePrompt[Ruled], me: Principal) -> Ruling:
    if (right := Right.APPROVE if isinstance(request, AllowPrompt) else Right.POST) not in me.ceiling:
        raise Refusal(Code.FORBIDDEN, f"Your token's ceiling lacks the right `{right}`. Sign in with another.")
    if not prompt["hash"]:
        raise Refusal(Code.FORBIDDEN, f"This machine reports only that a session waits. {IN_ITS_DIALOG}")
    if not prompt["readable"]:
        why = "The machine has not accepted you, or someone else issued your token after the machine joined."
        raise Refusal(Code.FORBIDDEN, f"{why} {IN_ITS_DIALOG} To decide from here, join that machine again.")
    ruling = Ruling(
        prompt=prompt["id"], prompt_hash=prompt["hash"], by=me.id, verdict=Verdict.DENY, reason=None, answers=[]
    )
    if isinstance(request, DenyPrompt):
        return ruling | {"reason": request.reason}
    assert isinstance(request, AllowPrompt | AnswerPrompt)
    shown = _seen_whole(prompt, request.prompt_hash)
    if isinstance(request, AnswerPrompt):
        _require_an_answer_each(shown, request.answers)
        return ruling | {"verdict": Verdict.ANSWER, "answers": request.answers}
    if shown["kind"] == PromptKind.QUESTION:
        raise Refusal(Code.INVALID, "This prompt is a question. Answer it, or deny it.")
    return ruling | {"verdict": Verdict.ALLOW}


def _seen_whole(prompt: Json, seen_hash: str) -> Shown:
    shown: Shown = prompt["shown"]
    if seen_hash != prompt["hash"]:
        raise Refusal(Code.STALE_SPEC, "This is not the prompt that you saw. Look at it again, then decide.")
    if not shown["whole"]:
        raise Refusal(Code.FORBIDDEN, f"{NOT_WHOLE} {IN_ITS_DIALOG} From here you can only deny it.")
    return shown


def _require_an_answer_each(shown: Shown, answers: list[str]) -> None:
    if shown["kind"] != PromptKind.QUESTION:
        raise Refusal(Code.INVALID, "This prompt is not a question. Allow it, or deny it.")
    if len(answers) != len(shown["questions"]):
        raise Refusal(Code.INVALID, f"Give one answer per question: {len(shown['questions'])}, not {len(answers)}.")


@rule(RecordRuling)
def record(turn: Turn, cmd: RecordRuling) -> Nothing:
    turn.record(kinds.PromptRuled(**cmd.model_dump(exclude={"circle", "key"})))
    return {}
