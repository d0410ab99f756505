"""The map: its nodes and edges, which the browser lays out, and the side panel of the one that is selected."""

from datetime import datetime
from typing import Literal

from bus import limits
from bus.contract.circles import MemberLine
from bus.contract.fleet import GetLoad, GetMap, LoadHistory, MappedMachine
from bus.contract.inbox import Group, QueueItem
from bus.contract.reservations import ListReservations, ReservationLine
from bus.contract.states import OPEN_STATES
from bus.contract.task_reads import BoardTask, GetBoard
from bus.wire import Json
from dashboard.views.queue import opened, rows
from dashboard.visit import Visit

OVERLOADED_PERCENT = 90
PANEL_ITEMS = 5
Measure = Literal["cpu", "ram", "tokens_per_minute"]
CHARTS: dict[Measure, tuple[str, str]] = {
    "cpu": ("CPU", " %"),
    "ram": ("RAM", " %"),
    "tokens_per_minute": ("Tokens a minute", ""),
}
CHART_WIDTH, CHART_HEIGHT, STEP_S = 288, 48, 300


async def fleet_map(visit: Visit) -> Json:
    fleet, members = await visit.ask(GetMap), await visit.members()
    if mine := "mine" in visit.wants("mine"):
        fleet["machines"], members = _only_own(visit.frame["me"], fleet["machines"], members)
    queue = [item for item in await rows(visit) if item["group"] != Group.READ]
    tasks = [task for task in (await visit.ask(GetBoard))["tasks"] if task["state"] in OPEN_STATES]
    reservations = await visit.every(ListReservations, lambda page: page["reservations"])
    nodes = _nodes(fleet["machines"], [{**each, "holds": _held_by(each, reservations)} for each in members], queue)
    work = {(task["requester"], task["assignee"]) for task in tasks if task["assignee"]}
    graph = {"nodes": nodes, "messages": fleet["messages"], "work": sorted(work), "stale_s": limits.STALE_S}
    wanted = visit.wants("node").get("node")
    node = next((node for node in nodes if node["id"] == wanted), None)
    node = node or next((node for node in nodes if wanted and f"identity-{node.get('identity')}" == wanted), None)
    panel = node and await _panel(visit, node, nodes, queue, tasks)
    if node and panel:
        panel["reservations"] = [each for each in reservations if each["holder"] == node.get("identity")]
    return {"graph": graph, "left": fleet["left"], "panel": panel, "reservations": reservations, "mine": mine}


def _only_own(
    me: Json, machines: list[MappedMachine], members: list[MemberLine]
) -> tuple[list[MappedMachine], list[MemberLine]]:
    """The human with her agents, and the machines that are hers or run one of them."""
    names = (me["name"], f"{me['name']}@{me['tenant']}")
    own = [each for each in members if each["name"] in names or each["human"] in names]
    agents, shown = {each["name"] for each in own}, []
    for machine in machines:
        hers = machine["human"] == me["name"]
        sessions = [
            each for each in machine["sessions"] if each["identity"] in agents or (hers and not each["identity"])
        ]
        if hers or sessions:
            shown.append(machine | {"sessions": sessions})
    return shown, own


def _held_by(member: MemberLine, reservations: list[ReservationLine]) -> list[str]:
    return [path for each in reservations if each["holder"] == member["name"] for path in each["paths"]]


def _nodes(machines: list[MappedMachine], members: list[Json], queue: list[QueueItem]) -> list[Json]:
    """An identity shows as its sessions, or by itself if no sensor reports one."""
    newest_first = sorted(queue, key=lambda item: item["since"], reverse=True)
    waits = {who: item["since"] for item in newest_first for who in item["who"].split(", ")}
    people = {
        each["name"]: each | {"identity": each["name"], "waits_since": waits.get(each["name"])} for each in members
    }
    nodes: list[Json] = []
    running = set()
    for machine in machines:
        load, id_ = machine["load"], f"machine-{machine['name']}"
        overloaded = load is not None and max(load["cpu"] or 0, load["ram"] or 0) >= OVERLOADED_PERCENT
        reported, whose = {"reported_at": machine["reported_at"]}, {"human": machine["human"]}
        nodes.append(
            {"id": id_, "kind": "machine", "name": machine["name"], "load": load or {}, "overloaded": overloaded}
            | reported
            | whose
        )
        for session in machine["sessions"]:
            person = people.get(session["identity"] or "", {})
            running.add(session["identity"])
            where = {"id": f"session-{machine['name']}-{session['id']}", "kind": "session", "machine": machine["name"]}
            nodes.append(
                {**_marks(person), **session, **where, **reported, "name": session["identity"] or session["client"]}
            )
    alone = [person for name, person in people.items() if name not in running]
    return nodes + [
        _marks(person) | {"id": f"identity-{person['name']}", "kind": person["kind"], "name": person["name"]}
        for person in alone
    ]


def _marks(person: Json) -> Json:
    marks = {
        name: person.get(name)
        for name in ("identity", "human", "roles", "presence", "listening", "waits_since", "holds")
    }
    return marks | {"stopped": person.get("state") == "stopped"}


async def _panel(visit: Visit, node: Json, nodes: list[Json], queue: list[QueueItem], tasks: list[BoardTask]) -> Json:
    name, label = node.get("identity"), node["name"] if node["kind"] == "machine" else node.get("machine")
    load = await visit.ask(GetLoad, machine=label) if label else None
    return {
        "node": node,
        "machine": next((each for each in nodes if each["id"] == f"machine-{label}"), None),
        "sessions": [each for each in nodes if node["kind"] == "machine" and each.get("machine") == label],
        "queue": await opened(visit, [item for item in queue if name in item["who"].split(", ")], PANEL_ITEMS),
        "tasks": [task for task in tasks if name and name in (task["assignee"], task["requester"])],
        "charts": [chart for field in CHARTS if load and (chart := _chart(load, field))],
    }


def _chart(load: LoadHistory, field: Measure) -> Json | None:
    """An SVG path of each five minutes' peak. It breaks where nothing was reported, so every value is measured."""
    now = datetime.fromisoformat(load["now"])
    ages = [((now - datetime.fromisoformat(row["at"])).total_seconds(), row["peak"][field]) for row in load["load"]]
    if not (points := [(CHART_WIDTH - int(age_s // STEP_S), value) for age_s, value in ages if value is not None]):
        return None
    (name, unit), peak = CHARTS[field], max(value for _, value in points)
    top, steps = 100 if unit else peak or 1, {x for x, _ in points}
    path = [f"{'L' if x - 1 in steps else 'M'}{x} {CHART_HEIGHT * (1 - value / top):.1f}h0" for x, value in points]
    return {"name": name, "peak": f"{peak:,.0f}{unit}", "path": "".join(path)}
