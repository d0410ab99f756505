"""An export, or an auditor's file: under the room's key, only the room's own log verifies."""

from tests.fuzz.forging import ROOM, check_as_a_forgery, fixture_exports, is_original, parsed, verdict_on
from tests.fuzz.inputs import lines_of, mutate  # noqa: F401 - the runner looks for it here

NOON = "2026-01-02T12:00:00.000Z"
ABOUT = {"format": 1, "decisions_of": "id", "tenant": "acme", "made_by": "lead"}
DECISIONS = ROOM.decisions(ABOUT | dict.fromkeys(("since", "until", "made_at"), NOON), {"decision": {}}, {"audit": {}})
EXPORTS = {each[0]["circle"]: ROOM.export(*each) for each in fixture_exports()}
LINKS = {link["hash"]: link for export in EXPORTS.values() for link in export[1:]}


def seeds():
    return [lines_of(each) for each in (*EXPORTS.values(), DECISIONS)]


def check(data):
    if verdict_on(data, ROOM.key)["ok"]:
        header, *lines = parsed(data)
        if "decisions_of" in header:
            assert [header, *lines[:-1]] == DECISIONS[:-1]
        elif "task" not in header:
            _require_whole(lines, EXPORTS[header["circle"]][1:])
    check_as_a_forgery(data)


def _require_whole(links, originals):
    assert [link["hash"] for link in links] == [link["hash"] for link in originals]
    for link, original in zip(links, originals, strict=True):
        assert is_original(link, LINKS)
        if link["content"] is None and original["content"] is not None:
            assert link.get("withheld") or "quarantined" in link["entry"]["data"] or _is_erased(link, links)


def _is_erased(link, links):
    erasures = (each["entry"]["data"] for each in links if each["entry"]["kind"] == "content.erased")
    return any(link["entry"]["seq"] in erasure["seqs"] for erasure in erasures)
