"""`verify`: checking a circle on the server, or an export or a proof without one."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.text import Text
from typer import BadParameter, Exit, Option

from bus.access.identity import SYSTEM
from bus.contract.evidence import GetVerification, Verification, VerifyCircle
from bus.text.policy_words import counted
from bus.wire import Json
from ops.cli.api import Api, signed_in
from ops.cli.evidence import Export
from ops.cli.options import AsJson, Circle, InCircle
from ops.cli.output import line, local_time, quoted, show
from ops.common.home import read_text
from ops.common.problem import Problem

if TYPE_CHECKING:
    from actors.chain.verify import Trust

POLL_S = 1.0
ONLY_PROOFS = "--passkey goes with a task's proof. Make one with `agent-room task proof ID`, and pass it as --file."
PATIENCE_S = 3600
BY_THE_ROOM = {"task.checked": "a checker", "task.landed": "a checker", "task.done": "its checks alone"}
STEPS = {
    "task.ok": "terminal ok",
    "task.submitted": "delivered",
    "task.done": "signed off",
    "task.landed": "seen landed",
}


def verify(
    name: Circle = None,
    file: Annotated[
        Path | None, Option("--file", metavar="FILE", help="An export, a proof or an auditor's file. Needs no server.")
    ] = None,
    keys: Annotated[
        list[str] | None, Option("--key", metavar="KEY", help="One that you trust, or a file of them.")
    ] = None,
    kept: Annotated[Path | None, Option("--checkpoint", metavar="FILE", help="One that you kept earlier.")] = None,
    passkeys: Annotated[
        list[str] | None, Option("--passkey", metavar="FINGERPRINT", help="Demand that it approved the proof's task.")
    ] = None,
    circle: InCircle = None,
    _json: AsJson = False,
) -> None:
    """Check a circle's log and state, an export, or a task's proof. Exits 1 and names the first bad seq."""
    from actors.chain.decisions import NotIntact
    from actors.chain.verify import Broken

    if file and (name or circle):
        raise BadParameter("Give a circle or --file, not both.")
    trust = _trust(keys or [], kept)
    trust.passkeys = [each.strip().lower() for each in passkeys or ()]
    if not all(re.fullmatch("[0-9a-f]{32}", each) for each in trust.passkeys):
        raise BadParameter("--passkey takes all 32 hex digits. Its owner reads them with `agent-room passkey list`.")
    if passkeys and not file:
        raise BadParameter(ONLY_PROOFS)
    try:
        found = _verify_file(file, trust) if file else _verify_circle(name or circle, trust)
        said = _in_words(found)
    except Broken as broken:
        verdict = {"ok": False, "seq": broken.seq, "code": "broken", "message": str(broken)}
        if isinstance(broken, NotIntact):
            show(verdict, line(("The file does not verify", "bold red"), f": {broken}."))
        else:
            show(verdict, line(("The chain is broken", "bold red"), f" at {'' if broken.seq else 'its '}{broken}."))
        raise Exit(1) from None
    signer = trust.signer and str(trust.signer)
    if not (signer or (trust.kept and trust.kept.size == found["size"])):
        message = (
            "Its entries follow each other, but it has no signed checkpoint, so it may have been cut or rewritten as a "
            "whole. Export it again, or pass a checkpoint of its last entry with --checkpoint."
        )
        verdict = {"ok": False, "code": "unsigned", "message": message}
        show(found | verdict, line(("The log is not signed", "bold red"), f". {message}"))
        raise Exit(1)
    if signer and file and not keys:
        said.append(line(("It names its own key. To rule out a forgery, pass the server's with --key:", "yellow")))
    said += [line((f"Signed by {signer}", "dim"))] if signer else []
    said += [line(f"It extends your checkpoint of {trust.kept.size} entries.")] if trust.kept else []
    show({"ok": True} | found | {"key": signer, "key_given": bool(keys)}, *said)


def _trust(keys: list[str], kept: Path | None) -> "Trust":
    from actors.chain.verify import Trust
    from bus.signing.checkpoints import KEY, Checkpoint, VerifierKey

    trusted = []
    for given in keys:
        text = given
        with suppress(OSError):
            text = read_text(Path(given))
        try:
            trusted += [VerifierKey.parse(each) for each in [found[0] for found in KEY.finditer(text)] or [text]]
        except ValueError as why:
            raise Problem(f"Cannot use --key: {why}.") from None
    try:
        return Trust(trusted, Checkpoint.parse(read_text(kept)) if kept else None)
    except ValueError as why:
        raise Problem(f"Cannot use {kept}: {why}.") from None


def _verify_file(path: Path, trust: "Trust") -> Json:
    from actors.chain.decisions import verify_decisions
    from actors.chain.proof import verify_proof
    from actors.chain.verify import read_header, verify_entries

    header, lines = read_header(_lines_of(path))
    if trust.passkeys and "task" not in header:
        raise BadParameter(ONLY_PROOFS)
    if "size" in header and not header.keys() & {"task", "decisions_of"}:
        return asdict(verify_entries(header, lines, trust))
    if trust.kept:
        raise BadParameter("--checkpoint goes with an export. This file is checked against --key alone.")
    return (verify_decisions if "decisions_of" in header else verify_proof)(header, lines, trust)


def _verify_circle(circle: str | None, trust: "Trust") -> Json:
    """The server checks its tables; the log is then checked here as well, so that nothing rests on its word."""
    from actors.chain.verify import Broken, verify_export

    with signed_in() as api:
        if fault := _checked_in_full(api, circle)["fault"]:
            raise Broken(fault["seq"], fault["why"])
        return asdict(verify_export(Export(api, circle), trust))


def _checked_in_full(api: Api, circle: str | None) -> Verification:
    asked, deadline = api.call(GetVerification, circle=circle)["now"], time.monotonic() + PATIENCE_S
    status = api.call(VerifyCircle, circle=circle)
    while (status["full_at"] or "") < asked:
        if time.monotonic() > deadline:
            raise Problem("The server has not finished its check in an hour. Look at its log, and try again.")
        time.sleep(POLL_S)
        status = api.call(GetVerification, circle=circle)
    return status


def _lines_of(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield from file
    except UnicodeDecodeError:
        raise Problem(f"{path} is not UTF-8 text, as every export is. Convert it back, or export again.") from None


def _in_words(found: Json) -> list[Text]:
    """Anyone can sign a file with a key of their own, so a signature does not make its fields well-formed."""
    from actors.chain.decisions import NotIntact
    from actors.chain.verify import MALFORMED

    try:
        if "task" in found:
            return [each for story in (found, *found.get("related", ())) for each in _story(story)]
        return _range(found) if "decisions" in found else _extent(found)
    except MALFORMED:
        raise NotIntact("it has a field that no room writes") from None


def _extent(chain: Json) -> list[Text]:
    intact = line(("The chain is intact", "bold green"), f": {chain['size']} entries of circle {chain['circle']}")
    withheld = line(f"It is a guest's copy: {chain['withheld']} entries from before the sharing lack their words.")
    return [intact, *([withheld] if chain["withheld"] else []), line((f"Head {chain['head']}", "dim"))]


def _range(file: Json) -> list[Text]:
    what = f"{counted(file['decisions'], 'decision')} and {counted(file['audit_rows'], 'audit row')}"
    between = f"From {local_time(file['since'])} up to {local_time(file['until'])}"
    return [
        line(("The file is intact", "bold green"), f": {what} of the tenant {file['tenant']}"),
        line(f"{between}. {file['made_by']} made it on {local_time(file['made_at'])}."),
    ]


def _since(step: Json) -> str:
    changes = [f"renamed to {step.get('renamed_to')}"] * ("renamed_to" in step) + ["removed"] * ("removed" in step)
    return f" (later {' and '.join(changes)})" if changes else ""


def _issued(step: Json) -> str:
    if "token_issued_by" not in step:
        return ""
    unsigned = "" if step["issuer_named_in_log"] else f" (the log has only the id {step['token_issuer']})"
    return f", with a token that {step['token_issued_by']}{unsigned} issued on {local_time(step['token_issued_at'])}"


def _git(step: Json) -> str:
    facts = [step.get("status"), "commit" in step and f"commit {step['commit']}", *step.get("concerns", ())]
    return f": {', '.join(said)}" if (said := [fact for fact in facts if fact]) else ""


def _passkey_lines(step: Json) -> Iterator[Text]:
    if "passkey" in step:
        yield line(f"       signed with the passkey {step['passkey']}, at {step['passkey_origin']}")
    if "passkeys_recovered_at" in step:
        when = local_time(step["passkeys_recovered_at"])
        yield line((f"       The server's owner had removed this human's passkeys on {when}, as a recovery", "yellow"))


def _story(proof: Json) -> list[Text]:
    said = [line(("The proof holds", "bold green"), f": task {proof['task']} in {proof['name'] or proof['circle']}")]
    for step in proof["steps"]:
        what, words = STEPS.get(step["kind"], step["kind"].removeprefix("task.")), step["content"] or {}
        when = f"{step['seq']:>4.0f} {local_time(step['at'])}  "  # JSON's 9.0 is 9
        who = BY_THE_ROOM.get(step["kind"], "the room") if step["by"] == SYSTEM else step["by"]
        said.append(
            line((when, "dim"), f"{what} by ", (who, "bold"), _since(step), _git(step), (_issued(step), "yellow"))
        )
        said += _passkey_lines(step)
        said += [quoted(f"{each['name']}: exit code {each['exit_code']}") for each in words.get("checks", ())]
        said += [quoted(words[field]) for field in ("title", "requirement", "note") if field in words]
        said += [quoted(text, f"{n}.") for n, text in enumerate(words.get("criteria") or words.get("evidence", ()), 1)]
    return [*said, line((f"Spec {proof['steps'][0]['spec_hash']}", "dim"))]
