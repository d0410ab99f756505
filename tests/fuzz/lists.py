"""A list for `task import`: it is a `Problem`, holds a secret, or becomes a plan that the room takes."""

from bus import limits
from bus.contract.tasks import CreateTask
from bus.refusals import Code, Refusal
from bus.wire import dumps
from ops.cli.backlog import as_title, next_plan
from ops.cli.backlog_list import open_boxes, read_list
from ops.common.problem import Problem
from tests.fuzz.inputs import with_file
from tests.unit.test_backlog import SAVED

NESTED = "".join(f"{'  ' * depth}- [ ] Deeper\n" for depth in range(40)), "- " * 600 + "a", "> " * 600 + "- a"


def seeds():
    return [text.encode() for text in (*SAVED.values(), *NESTED)]


def check(data):
    open_boxes(data.decode(errors="replace"))
    try:
        backlog = with_file(data, read_list)
        plan = next_plan(backlog, {})
    except Problem:
        return
    except Refusal as refusal:
        if refusal.code is not Code.SECRET_FOUND:
            raise
        return
    assert len(plan.steps) + len(plan.skipped) + len(plan.left) == len(backlog.items)
    assert len(dumps(plan.steps)) < limits.REQUEST_BYTES
    if plan.steps:
        CreateTask(
            type="work", title=as_title(backlog.title), requirement="Do it.", criteria=["Done"], steps=plan.steps
        )
