"""Signing the auditor's file page by page. Each cursor is a signed note on the lines so far, so no host keeps state."""

from contextlib import suppress
from datetime import datetime
from functools import reduce

from actors.chain.decisions import END, extended, origin_of
from actors.chain.entry import FORMAT
from actors.verifier.keyring import Keyring
from bus.access.identity import Principal
from bus.contract.evidence import DecisionLines, ExportDecisions, ReadDecisions
from bus.refusals import Code, Refusal
from bus.signing.checkpoints import Checkpoint
from bus.transport import client
from bus.transport.connection import Connection
from bus.wire import dumps, stamp


async def export(
    bus: Connection, keyring: Keyring, request: ExportDecisions, me: Principal, now: datetime
) -> DecisionLines:
    since, until = stamp(request.since), stamp(request.until)
    so_far = _resumed(keyring, request.cursor, origin_of(me.tenant, since, until, "")) if request.cursor else None
    place = so_far.origin.rpartition(" ")[2] if so_far else None
    page = await client.ask(bus, ReadDecisions(since=request.since, until=request.until, place=place), me)
    lines, size, root = page["lines"], so_far.size if so_far else 0, so_far.root if so_far else bytes(32)
    if so_far is None:
        whose = {"format": FORMAT, "decisions_of": me.tenant, "tenant": page["tenant"]}
        lines.insert(0, whose | {"since": since, "until": until, "made_at": stamp(now), "made_by": me.name})
    origin = origin_of(me.tenant, since, until, page["next"] or END)
    note = keyring.sign_as(origin, size + len(lines), reduce(extended, lines, root)).note
    if not page["next"]:
        lines.append({"signature": note, "key": str(keyring.verifier_keys()[0])})
    return {"lines": [dumps(line).decode() for line in lines], "next": note if page["next"] else None}


def _resumed(keyring: Keyring, cursor: str, origin_start: str) -> Checkpoint:
    with suppress(ValueError):
        note = Checkpoint.parse(cursor)
        origin = note.origin.rpartition("/")[2]
        if note.signer(keyring.verifier_keys()) and origin.startswith(origin_start) and not origin.endswith(END):
            return note
    raise Refusal(Code.INVALID, "`cursor` is not the `next` of this export. Pass it back unchanged, or start again.")
