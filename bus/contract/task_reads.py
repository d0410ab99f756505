"""Reading tasks: a list, one in full, and the board."""

from typing import Annotated, Literal, NotRequired

from typing_extensions import TypedDict

from bus.contract.base import CircleQuery
from bus.contract.checks import Delivery, DeliveryInFull
from bus.contract.fields import (
    Cursor,
    Limit,
    Seq,
    TaskRef,
    about,
    word,
)
from bus.contract.results import Quoting, Time
from bus.contract.states import State
from bus.contract.tasks import RelatedTask, StepLine, TaskSpec, TaskType


class Holdup(TypedDict):
    """`waits_for` has the ids of predecessors, and `terminal_ok`."""

    ready: NotRequired[bool]
    waits_for: NotRequired[list[str]]


class TaskLine(RelatedTask, Holdup):
    circle: str
    type: TaskType
    requester: str | None
    assignee: str | None
    since: Time
    expires_at: NotRequired[Time]
    landed: NotRequired[str]
    plan: NotRequired[str]
    is_plan: NotRequired[bool]
    priority: NotRequired[int]  # unless it is 2


class TaskList(Quoting):
    tasks: list[TaskLine]
    left: int
    next: str | None


class ListTasks(CircleQuery[TaskList]):
    """List tasks, newest first: the open ones, unless `state` is given."""

    tool = "room_list_tasks"
    api = True

    state: Annotated[Literal["open", "all"] | State, word()] = "open"
    mine: bool = about("Assigned to, asked for or proposed by you", False)
    ready: bool = about("Only what can be claimed now", False)
    cursor: Cursor | None = about("`next` of the last page", None)
    limit: Limit = 50


class TaskStep(TypedDict):
    seq: int
    at: Time
    kind: str
    author: str | None


class TaskNote(TypedDict):
    seq: int
    kind: str
    author: str | None
    note: str | None


class TaskInFull(Holdup, Quoting):
    """`earlier` counts the steps before `history`. `left_out` has the seqs of words that did not fit."""

    task: str
    circle: str
    state: State
    spec_hash: str
    spec: TaskSpec | None
    suggested_now: NotRequired[list[str]]  # if the agents that the spec names have other names now
    proposer: str | None
    requester: str | None
    assignee: str | None
    reviewer: str | None
    delegate: NotRequired[str | None]
    endorser: NotRequired[str | None]
    endorsed_for: NotRequired[str | None]
    from_ask: int | None
    terminal_ok: bool
    expires_at: Time | None
    rejections: int
    history: list[TaskStep]
    earlier: int
    withheld: NotRequired[str]
    delivery: NotRequired[Delivery]
    landed: NotRequired[str]
    priority: int
    plan: NotRequired[str]
    steps: NotRequired[list[StepLine]]
    offered_to: NotRequired[str | None]
    follows: NotRequired[str]
    follow_ups: NotRequired[list[str]]
    cites: NotRequired[list[str]]
    evidence: list[str] | None
    notes: list[TaskNote]
    left_out: NotRequired[list[int]]


class GetTask(CircleQuery[TaskInFull]):
    """Get a task's spec, state, notes, evidence and history."""

    tool = "room_get_task"
    api = True

    task: TaskRef = about("Id, or its first 8+ characters")


class SentBack(TypedDict):
    by: str | None
    reason: str | None


class TaskInContext(TaskInFull):
    """`before` is the spec to compare with. `agents` can be assigned, and `may` lists your actions.

    `seen` is what a checker saw of the last delivery, where work is checked. `reviewers` can take the review over.
    """

    version: str
    spec_seq: int
    written_by: str | None
    before: TaskSpec | None
    before_was: str | None
    delivered_by: str | None
    sent_back: SentBack | None
    delegation_note: str | None
    last_try: bool
    seen: DeliveryInFull | None
    needs_a_human: str | None
    reviewers: list[str]
    predecessors: list[RelatedTask]
    dependants: list[RelatedTask]
    agents: list[str]
    may: list[str]


class GetTaskInContext(CircleQuery[TaskInContext]):
    """The same as `get_task`, with all that a decision needs: what changed, related tasks, and what you `may` do."""

    api = True

    task: TaskRef = about("Id, or its first 8+ characters")
    seen: Seq | None = about("Seq of the spec to compare with. By default the last approved one, else the first", None)


_MeantFor = TypedDict("_MeantFor", {"for": str | None})


class BoardTask(TaskLine, _MeantFor):
    """`progress` is the state, or else `ready`, `blocked`, `stuck`, `needs_ok`, `checking` or `landed`."""

    progress: str
    depends_on: list[str]


class Board(Quoting):
    tasks: list[BoardTask]
    agents: list[str]


class GetBoard(CircleQuery[Board]):
    """A circle's open tasks and their predecessors, with what each depends on, and if it is ready, blocked or stuck."""

    api = True


class SpecAtSeq(Quoting):
    spec: TaskSpec | None


class GetSpec(CircleQuery[SpecAtSeq]):
    """The spec that the entry at this seq proposed or revised, or null if it was erased."""

    api = True

    seq: Seq
