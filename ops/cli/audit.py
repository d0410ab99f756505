"""`audit`: the audit list, and the signed file for an auditor."""

import sys
from collections import Counter
from contextlib import nullcontext
from datetime import UTC, datetime, time, timedelta
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from bus import limits
from bus.contract.evidence import DecisionLines, ExportDecisions
from bus.contract.guardrails import AuditLine, AuditList, ListAudit
from bus.text.policy_words import counted
from bus.wire import loads
from ops.cli import completion
from ops.cli.api import signed_in
from ops.cli.evidence import writing
from ops.cli.options import AsJson
from ops.cli.output import command, line, local_time, shell_word, show, table

Day = Annotated[datetime | None, Option(formats=["%Y-%m-%d"], metavar="DATE", help="As 2026-03-31, in your time zone.")]


def audit(
    identity: Annotated[str | None, Option(metavar="NAME", autocompletion=completion.identities)] = None,
    count: Annotated[int, Option("--lines", "-n", min=1, metavar="N", help="How many rows.")] = 50,
    since: Day = None,
    until: Day = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="For the signed file.")] = None,
    _json: AsJson = False,
) -> None:
    """List what admins did. With --since, write one signed file with all decisions of those days."""
    if not (since or until or output):
        _list(identity, count)
    elif identity:
        raise BadParameter("The signed file has everyone's decisions. Leave --identity out.")
    else:
        today = datetime.combine(datetime.now(UTC).astimezone(), time())
        _export(since or datetime.fromisoformat("2001-01-01"), until or today, output)


def _list(identity: str | None, count: int) -> None:
    found: list[AuditLine] = []
    page = AuditList(audit=[], next="")
    with signed_in() as api:
        while page["next"] is not None and len(found) < count:
            most = min(count - len(found), limits.PAGE_ITEMS)
            page = api.call(ListAudit, identity=identity, cursor=page["next"], limit=most)
            found += page["audit"]
    rows = [{"at": local_time(row["at"]), "what": f"{row['who']} {row['says']}"} for row in found]
    show({"audit": found}, table(rows))


def _export(first: datetime, last: datetime, output: Path | None) -> None:
    """Both days are included."""
    if not (2000 < first.year <= last.year < 3000 and first <= last):
        raise BadParameter("Give days from the year 2001 on, with --since no later than --until.")
    output = output or Path(f"decisions-{first:%Y-%m-%d}-to-{last:%Y-%m-%d}.jsonl")
    between = {"since": first.astimezone().isoformat(), "until": (last + timedelta(days=1)).astimezone().isoformat()}
    page, kinds = DecisionLines(lines=[], next=""), Counter[str]()
    with signed_in() as api, nullcontext(sys.stdout.buffer) if str(output) == "-" else writing(output) as file:
        while page["next"] is not None:
            page = api.call(ExportDecisions, **between, cursor=page["next"])
            file.write("".join(f"{each}\n" for each in page["lines"]).encode())
            kinds.update(next(iter(loads(each))) for each in page["lines"])
    if str(output) != "-":
        wrote = f"Wrote {counted(kinds['decision'], 'decision')} and {counted(kinds['audit'], 'audit row')} to {output}"
        check = command(f"verify --file {shell_word(output)} --key KEY", "Anyone can check it:")
        show({"file": str(output), "decisions": kinds["decision"], "audit_rows": kinds["audit"]}, line(wrote), check)
