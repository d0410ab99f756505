"""The picture of how tasks depend on each other: a row for each, with lines beside them, as in a graph of commits."""

from collections import defaultdict
from collections.abc import Iterator
from heapq import heappop, heappush
from typing import Any

from bus.contract.plans import StepInFull
from bus.contract.states import State
from bus.contract.task_reads import BoardTask
from bus.wire import Json

ROW_HEIGHT = 46  # the style sheet has the same
LANE_WIDTH = 18
MOST_WIDTH = 108


def pictures(tasks: list[BoardTask]) -> list[Json]:
    """One for each group of tasks that are connected."""
    by_id = {task["task"]: task for task in sorted(tasks, key=lambda task: task["since"])}
    dependants: dict[str, list[str]] = defaultdict(list)
    for id_, task in by_id.items():
        for predecessor in task["depends_on"]:
            dependants[predecessor].append(id_)
    return [_picture([by_id[id_] for id_ in group], dependants) for group in _groups(by_id, dependants) if group[1:]]


def plan_picture(steps: list[StepInFull], *, proposed: bool) -> Json:
    """What was struck out before the approval is left out. A step's predecessors are `after`, or `outside` the plan."""
    shown = {step["task"]: step for step in steps if not (proposed and step["state"] != State.PROPOSED)}
    rows: list[Any] = []
    dependants: dict[str, list[str]] = defaultdict(list)
    for id_, step in shown.items():
        before = step["spec"]["depends_on"] if step["spec"] else []
        drawn = [each for each in before if each in {row["task"] for row in rows}]
        after = {
            "after": [shown[each]["name"] for each in before if each in shown],
            "outside": [each for each in before if each not in shown],
        }
        rows.append({**step, **after, "depends_on": drawn})
        for each in drawn:
            dependants[each].append(id_)
    return _picture(rows, dependants)


def _groups(tasks: dict[str, BoardTask], dependants: dict[str, list[str]]) -> Iterator[list[str]]:
    """Each in an order in which a task follows its predecessors as closely as it can."""
    placed: set[str] = set()
    for start in tasks:
        group, pending = [], [start]
        while pending:
            if (id_ := pending.pop()) in placed:
                continue
            if missing := [each for each in tasks[id_]["depends_on"] if each not in placed]:
                pending += [id_, *missing]
            else:
                placed.add(id_)
                group.append(id_)
                pending += reversed(dependants[id_])
        yield group


def _picture(tasks: list[BoardTask], dependants: dict[str, list[str]]) -> Json:
    rows = {task["task"]: row for row, task in enumerate(tasks)}
    lanes: dict[str, int] = {}
    free: list[int] = []
    ending: dict[int, list[int]] = defaultdict(list)  # the lanes whose last line ends in each row
    count = 0
    for id_, row in rows.items():
        for lane in ending.pop(row, ()):
            heappush(free, lane)
        lanes[id_] = heappop(free) if free else count
        count = max(count, lanes[id_] + 1)
        ending[max((rows[each] for each in dependants[id_]), default=row + 1)].append(lanes[id_])
    pitch = min(LANE_WIDTH, MOST_WIDTH / count)
    places = {id_: (round(9 + lanes[id_] * pitch, 1), row * ROW_HEIGHT + ROW_HEIGHT // 2) for id_, row in rows.items()}
    lines = [
        {"path": _path(places[each], places[task["task"]]), "progress": tasks[rows[each]]["progress"]}
        for task in tasks
        for each in task["depends_on"]
    ]
    dots = [{**task, "at": places[task["task"]]} for task in tasks]
    return {"tasks": dots, "lines": lines, "width": round(18 + (count - 1) * pitch), "height": len(tasks) * ROW_HEIGHT}


def _path(start: tuple[float, int], end: tuple[float, int]) -> str:
    (x, y), (to_x, to_y), bend = start, end, ROW_HEIGHT // 2
    return f"M{x} {y}V{to_y - bend}Q{x} {to_y} {to_x} {to_y}"
