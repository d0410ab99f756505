"""Tasks by state, the picture of their dependencies, and one task."""

from bus.contract.posts import ReadChain
from bus.contract.states import OPEN_STATES, State
from bus.contract.task_reads import GetBoard, ListTasks
from bus.wire import Json
from dashboard.views.dependencies import pictures
from dashboard.views.queue import task_in_context
from dashboard.visit import Visit

CLOSED = (State.DONE, State.REJECTED, State.CANCELLED)
COLUMNS = {
    "Proposed": (State.PROPOSED,),
    "Approved": (State.APPROVED, State.REWORK),
    "Claimed": (State.CLAIMED,),
    "In review": (State.SUBMITTED,),
}
STEPS = 50


async def board(visit: Visit) -> Json:
    state = visit.wants("state").get("state", State.DONE.value)
    found = await visit.ask(GetBoard)
    closed = await visit.ask(ListTasks, state=state, limit=15, **visit.wants("cursor"))
    tasks = sorted((task for task in found["tasks"] if task["state"] in OPEN_STATES), key=lambda task: task["since"])
    return {
        "columns": {name: [task for task in tasks if task["state"] in states] for name, states in COLUMNS.items()},
        "titles": {task["task"]: task["title"] for task in found["tasks"] if task["state"] != State.DONE},
        "pictures": pictures(found["tasks"]),
        "closed": closed,
        "state": state,
        "states": [each.value for each in CLOSED],
        "agents": found["agents"],
    }


async def task(visit: Visit) -> Json:
    found = await task_in_context(visit, visit.circle, visit.request.path_params["task"])
    steps = await visit.ask(ReadChain, task=found["task"], limit=STEPS, **visit.wants("before", "after"))
    return {"task": found, "log": steps}
