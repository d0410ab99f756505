"""Reading a plan's steps, and what the dispatcher does with the pool."""

from typing import NotRequired

from typing_extensions import TypedDict

from bus.contract.base import CircleQuery, Command, R
from bus.contract.checks import Delivery
from bus.contract.fields import Cursor, Id, Seq, TaskRef, about
from bus.contract.results import Nothing, Paged, Quoting
from bus.contract.states import State
from bus.contract.tasks import TaskSpec


class StepInFull(TypedDict):
    """It is `covered` if the plan's hash covers its present spec. `progress` is as on the board."""

    task: str
    name: str
    state: State
    progress: str
    covered: bool
    spec_hash: str
    spec: TaskSpec | None
    assignee: str | None
    signed_off_by: str | None
    evidence: list[str] | None
    delivery: NotRequired[Delivery]


class PlanSteps(Paged, Quoting):
    steps: list[StepInFull]


class GetSteps(CircleQuery[PlanSteps]):
    """A plan's steps with their specs and evidence, each after its predecessors."""

    api = True

    task: TaskRef = about("The plan's id, or its first 8+ characters")
    cursor: Cursor | None = about("`next` of the last page", None)


class FromDispatcher(Command[R]):
    """`as_of` is the task's last entry that the dispatcher saw."""

    task: Id
    as_of: Seq


class OfferTask(FromDispatcher[Nothing]):
    """Offer a task of the pool. With no `to`, end its offer; if that `lapsed`, its agent gets no second."""

    to: Id | None = None
    lapsed: bool = False


class ReturnToPool(FromDispatcher[Nothing]):
    """The agent that has this task of the pool is gone."""
