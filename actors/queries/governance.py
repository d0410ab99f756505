"""Reading tensions, and the circles that a tenant shares."""

from typing import cast

from actors.directory.issuing import require_admin
from actors.queries.pages import fit, page
from actors.queries.reader import Names, Reader
from actors.queries.registry import answers
from actors.rules.model import sides
from actors.rules.model.state import Circle, Tension
from actors.store.circles import load_words
from actors.store.statements import SHARES
from bus import limits
from bus.contract.governance import ListTensions, Objection, ProposedChange, TensionLine, TensionList
from bus.contract.results import UNTRUSTED
from bus.contract.sharing import ListShares, ShareLine, ShareList
from bus.wire import stamp


@answers(ListTensions)
async def list_tensions(reader: Reader, query: ListTensions) -> TensionList:
    circle, offset = await reader.circle(query.circle), int(query.cursor or 0)
    tensions = [
        tension
        for seq, tension in sorted(circle.tensions.items())
        if query.tension in (None, seq) and sides.reads(circle, reader.me.id, tension.newest_seq)
    ]
    names = await reader.names(id_ for each in tensions for id_ in (each.by, (each.proposal or each).by))
    lines = [await _in_words(reader, circle, each, names) for each in tensions[offset:]]
    shown, paged = page(lines, offset, len(tensions))
    return {"tensions": shown, **paged, "trust": UNTRUSTED}


async def _in_words(reader: Reader, circle: Circle, tension: Tension, names: Names) -> TensionLine:
    objectors, proposal = circle.objectors(tension.seq), tension.proposal
    mine_first = sorted(objectors, key=lambda id_: id_ != reader.me.id)
    shown = {id_: tension.objections[id_] for id_ in mine_first[: limits.SHOWN_OBJECTIONS]}
    seqs = [tension.seq, *shown.values(), proposal.seq if proposal else 0]
    words = {seq: each for (_, seq), each in (await load_words(reader.db, [(circle.id, seq) for seq in seqs])).items()}
    text = words.get(tension.seq, {}).get("note")
    line = TensionLine(tension=tension.seq, by=names.of(tension.by, circle.id), text=text, state="open")
    if proposal is None:
        return line
    ripe = circle.adoptable(tension.seq, reader.now)
    change = {name: value for name, value in words.get(proposal.seq, {}).items() if value}
    line["state"] = "erased" if not change else "objected" if objectors else "adoptable" if ripe else "proposed"
    line["proposal"] = cast(ProposedChange, change | {"by": names.of(proposal.by, circle.id)})
    line["proposal_hash"], line["consent_ends_at"] = proposal.hash, stamp(proposal.consent_ends_at)
    line["objections"] = [
        Objection(seq=seq, by=circle.members[id_].name, text=words.get(seq, {}).get("note"))
        for id_, seq in shown.items()
    ]
    if len(objectors) > len(shown):
        line["more_objections"] = len(objectors) - len(shown)
    return line


@answers(ListShares, seated=False)
async def list_shares(reader: Reader, _: ListShares) -> ShareList:
    await require_admin(reader.db, reader.me)
    rows = await reader.db.rows(SHARES, reader.me.tenant, None, limits.CIRCLES)
    lines: list[ShareLine] = [
        {"circle": row["circle"], "with": row["partner" if row["ours"] else "home"], "state": row["state"]}
        for row in rows
    ]
    return {"shares": (shown := fit(lines)), "left": len(lines) - len(shown)}
