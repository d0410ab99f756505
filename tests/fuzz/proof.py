"""A task's proof: under the room's key, it tells only steps that the room's log has."""

from copy import deepcopy

from actors.chain.proof import NAMING_A_MEMBER, NAMING_THE_CIRCLE, PROVEN_KINDS
from actors.chain.verify import SPEC_KINDS
from tests.fuzz.forging import ROOM, check_as_a_forgery, fixture_exports, is_original, parsed, verdict_on
from tests.fuzz.inputs import lines_of, mutate  # noqa: F401 - the runner looks for it here

EXPORTS = [links for _, *links in fixture_exports()]
LINKS = {link["hash"]: link for links in EXPORTS for link in links}
ENTRIES = {(link["entry"]["circle"], link["entry"]["seq"]): link["entry"] for link in LINKS.values()}


def seeds():
    """A proof of each task in the fixtures, and of each step together with its plan."""
    for links in EXPORTS:
        specs = {link["entry"]["data"]["task"]: link for link in links if link["entry"]["kind"] in SPEC_KINDS}
        for spec in specs.values():
            yield lines_of(ROOM.proof(*_lines(spec, links)))
            if plan := specs.get(spec["entry"]["data"].get("plan")):
                yield lines_of(ROOM.proof(*_lines(spec, links), *_lines(plan, links)))


def check(data):
    if "task" in (verdict := verdict_on(data, ROOM.key)):
        assert all(is_original(line, LINKS) for line in parsed(data) if "entry" in line)
        for story in (verdict, *verdict.get("related", ())):
            for step in story["steps"]:
                entry = ENTRIES[story["circle"], step["seq"]]
                assert (entry["data"]["task"], entry["kind"]) == (story["task"], step["kind"])
    check_as_a_forgery(data)


def _lines(spec, links):
    task, since = spec["entry"]["data"]["task"], spec["entry"]["seq"]

    def belongs(entry):
        is_step = entry["kind"] in PROVEN_KINDS and entry["data"]["task"] == task and entry["seq"] >= since
        return is_step or entry["kind"] in (*NAMING_A_MEMBER, *NAMING_THE_CIRCLE)

    header = {"format": 1, "circle": spec["entry"]["circle"], "task": task}
    return [header, *(deepcopy(link) for link in links if belongs(link["entry"]))]
