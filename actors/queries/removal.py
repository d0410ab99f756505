"""What the removal of an identity would end, for the human who decides on it."""

from actors.directory.people import what_goes
from actors.queries.reader import Reader
from actors.queries.registry import answers
from actors.queries.tasks import summaries
from actors.store.circles import TASK
from actors.store.statements import OPEN_WITH
from bus import limits
from bus.access.identity import Right
from bus.contract.people import PreviewRemoval, Removal
from bus.contract.results import UNTRUSTED
from bus.contract.states import State


@answers(PreviewRemoval)
async def preview_removal(reader: Reader, query: PreviewRemoval) -> Removal:
    going = await what_goes(reader.db, reader.me, query.identity, reader.now)
    [still] = await reader.db.rows(OPEN_WITH, going["identities"], reader.now)
    tasks = [(row["circle"], TASK.validate_python(row["task"])) for row in still["tasks"]]
    readable = set(reader.circles_with(Right.READ))
    shown = [(circle, task) for circle, task in tasks if circle in readable][: limits.PREVIEWED_TASKS]
    return {
        "name": query.identity,
        "kind": going["kind"],
        "removal_hash": going["removal_hash"],
        "agents": going["agents"],
        "machines": going["machines"],
        "tokens": len(going["tokens"]),
        "also_signed_out": going["also_signed_out"],
        "circles": still["circles"],
        "leaderless": still["leaderless"],
        "reservations": still["reservations"],
        "asks": still["asks"],
        "claims": sum(task.state is State.CLAIMED and task.assignee in going["identities"] for _, task in tasks),
        "open_tasks": len(tasks),
        "tasks": await summaries(reader, shown),
        "trust": UNTRUSTED,
    }
