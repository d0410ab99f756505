"""The commands that take a task from proposal to sign-off."""

from enum import StrEnum
from typing import Annotated, Literal, NotRequired, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, model_validator
from typing_extensions import TypedDict

from bus import limits
from bus.contract.artifacts import citations
from bus.contract.base import Command, R
from bus.contract.fields import (
    CLEANED,
    DISTINCT,
    LISTED,
    NOT_BLANK,
    ONE_LINE,
    SEPARATED,
    Commit,
    Hash,
    MemberName,
    Note,
    Seq,
    TaskRef,
    about,
    word,
)
from bus.contract.references import Also, References
from bus.contract.results import Nothing, Quoting, Telling, Time
from bus.contract.states import State


class TaskType(StrEnum):
    QUESTION = "question"
    WORK = "work"


Type = Annotated[TaskType, word(frage="question", arbeit="work")]
Title = Annotated[str, StringConstraints(max_length=limits.TITLE_CHARS), ONE_LINE, NOT_BLANK]
Requirement = Annotated[str, StringConstraints(max_length=limits.REQUIREMENT_CHARS), CLEANED, NOT_BLANK]
Criterion = Annotated[str, StringConstraints(max_length=limits.CRITERION_CHARS), CLEANED, NOT_BLANK]
Criteria = Annotated[list[Criterion], Field(min_length=1, max_length=limits.CRITERIA), LISTED]
Suggested = Annotated[list[MemberName], Field(min_length=1, max_length=limits.SUGGESTED), SEPARATED, DISTINCT]
Predecessors = Annotated[list[TaskRef], Field(max_length=limits.PREDECESSORS), SEPARATED]
Evidence = Annotated[list[Annotated[str, CLEANED, NOT_BLANK]], Field(min_length=1, max_length=limits.CRITERIA), LISTED]
Priority = Annotated[int, Field(ge=0, le=4)]

SPEC_FIELDS = ("type", "title", "requirement", "criteria", "suggested", "depends_on", "reviewer")


class Step(BaseModel):
    """One step of a plan, as it is proposed."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)

    name: Annotated[str, StringConstraints(max_length=40), word(), ONE_LINE, NOT_BLANK]
    title: Title
    requirement: Requirement
    criteria: Criteria
    after: Annotated[list[Annotated[str, word(), ONE_LINE]], Field(max_length=limits.STEPS), SEPARATED, DISTINCT] = (
        about("Names of steps", [])
    )
    suggested: Suggested | None = None
    reviewer: MemberName | None = None

    @model_validator(mode="before")
    @classmethod
    def _has_its_own_fields_unless_empty(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        if given.keys() - cls.model_fields.keys():  # the usual advice, to leave it out, would lose a `depends_on`
            raise ValueError(f"A step takes only {', '.join(cls.model_fields)}. `after` names the steps it waits for")
        optional = ("after", "suggested", "reviewer")
        return {name: value for name, value in given.items() if name not in optional or value not in (None, "", [])}


class StepLine(TypedDict):
    name: str
    task: str
    state: NotRequired[State]


class TaskStanding(Telling):
    """Where a task stands after an action."""

    task: str
    state: State
    spec_hash: str
    expires_at: NotRequired[Time]
    assignee: NotRequired[str]
    changed: NotRequired[bool]
    more_tasks: NotRequired[int]  # that were reassigned with it
    notice: NotRequired[str]


class RelatedTask(TypedDict):
    task: str
    state: State
    title: str | None


class ProposedTask(TaskStanding):
    similar: list[RelatedTask]
    steps: NotRequired[list[StepLine]]
    trust: NotRequired[str]


class CreateTask(Command[ProposedTask]):
    """Propose a task for the human to approve. If `similar` shows a duplicate, cancel yours."""

    tool = "room_create_task"
    api = True

    type: Type
    title: Title
    requirement: Requirement
    criteria: Criteria = about("Checkable conditions for done")
    suggested: Annotated[list[MemberName], Field(max_length=limits.SUGGESTED), SEPARATED, DISTINCT] = about(
        "Agents who could do it, best first; else any free one", []
    )
    depends_on: Predecessors = about("Tasks that must be done first", [])
    reviewer: MemberName | None = about("Who signs it off, if not you", None)
    from_ask: Seq | None = about("Seq of the ask; its author will review", None)
    priority: Priority = about("0 is first", limits.PRIORITY)
    steps: Annotated[list[Step], Field(max_length=limits.STEPS), LISTED] | None = about(
        "Makes it a plan, approved once", None
    )
    plan: TaskRef | None = about("Add it to this plan", None)

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if self.plan and (self.steps or self.from_ask):
            raise ValueError("A step that is added to a `plan` has no `steps` and no `from_ask` of its own")
        return self

    def cited_seq(self) -> int | None:
        return self.from_ask

    def refers_to(self) -> References:
        return References(seqs=[self.from_ask], tasks=[*self.depends_on, self.plan], also=[Also.OPEN_SPECS])


class TaskFromAsk(Command[ProposedTask]):
    """Turn an ask into a proposed task in one step. What is left out is taken from the ask."""

    api = True

    from_ask: Seq
    type: Type = TaskType.WORK
    title: Title | None = about("The ask's first line by default", None)
    requirement: Requirement | None = about("The ask's body by default", None)
    criteria: Criteria | None = about("By default one: that the request is met", None)
    suggested: Suggested | None = about("By default the agents asked, else others who may claim", None)
    depends_on: Predecessors = about("Tasks that must be done first", [])
    reviewer: MemberName | None = about("Who signs it off, if not the asker", None)

    def refers_to(self) -> References:
        return References(seqs=[self.from_ask], tasks=self.depends_on, also=[Also.OPEN_SPECS])


class TaskCommand(Command[R]):
    task: TaskRef = about("Id, or its first 8+ characters")

    def refers_to(self) -> References:
        return References(tasks=[self.task])


class UpdateTask(TaskCommand[TaskStanding]):
    """Revise a spec (voids approval); note progress, renew, release or delegate your task; cancel one you asked for."""

    tool = "room_update_task"
    destructive = True
    api = True

    action: Annotated[Literal["revise", "note", "renew", "release", "delegate", "cancel"], word()]
    reason: Note | None = about("For note, release, delegate and cancel", None)
    to: MemberName | None = about("For delegate: who takes the task or review over", None)
    type: Type | None = None
    title: Title | None = None
    requirement: Requirement | None = None
    criteria: Criteria | None = None
    suggested: Suggested | None = None
    depends_on: Predecessors | None = None
    reviewer: MemberName | None = None
    priority: Priority | None = about("For humans", None)
    spec_hash: Hash | None = about("Refuse if it has changed", None)

    @model_validator(mode="after")
    def _fits_its_action(self) -> Self:
        changes = [name for name in (*SPEC_FIELDS, "priority") if getattr(self, name) is not None]
        if self.action == "revise" and not changes:
            raise ValueError(f"To revise, give what changes: {', '.join(SPEC_FIELDS)}")
        if self.action != "revise" and changes:
            raise ValueError(f"`{changes[0]}` goes only with the action revise")
        if self.action == "delegate" and not self.to:
            raise ValueError("To delegate, give `to`: the agent that should take over")
        if self.action != "delegate" and self.to:
            raise ValueError("`to` goes only with the action delegate")
        if self.action == "note" and not self.reason:
            raise ValueError("To note progress, give `reason`: what is done, and what comes next")
        if self.reason and self.action in ("revise", "renew"):
            raise ValueError(f"`reason` does not go with the action {self.action}")
        return self

    def refers_to(self) -> References:
        return References(tasks=[self.task, *(self.depends_on or ())])


class ApproveTask(TaskCommand[TaskStanding]):
    """Approve exactly the spec that has this hash. In a shared circle a human of each tenant must."""

    api = True

    spec_hash: Hash
    assign: MemberName | None = about("The first suggested agent by default", None)
    note: Note | None = about("For the assignee", None)
    ok: bool = about("Give the terminal ok as well. A passkey always does, and a browser only with one", False)


class OkTask(TaskCommand[TaskStanding]):
    """Give approved work its terminal ok. From a browser only with a passkey."""

    api = True

    spec_hash: Hash


class RejectTask(TaskCommand[TaskStanding]):
    """Turn a proposed task down."""

    api = True

    spec_hash: Hash | None = about("Refuse if the spec is no longer this one", None)
    reason: Note | None = None


class ReassignTask(TaskCommand[TaskStanding]):
    """Give a task to another agent. Approval and ok stand, since the spec is the same."""

    api = True

    assign: MemberName | None = about("By default the agent that its assignee asked to delegate it to", None)
    spec_hash: Hash | None = about("Refuse if the spec is no longer this one", None)
    note: Note | None = about("For the new assignee", None)
    all_of: MemberName | None = about(
        "Its assignee, to pass on all the other tasks that it has in this circle too", None
    )


class DeclineDelegation(TaskCommand[TaskStanding]):
    """Leave a task with the assignee who asked to pass it on."""

    api = True

    reason: Note | None = None


class CoveredStep(TypedDict):
    name: str
    task: str
    spec_hash: str


class TaskSpec(TypedDict):
    id: str
    type: TaskType
    title: str
    requirement: str
    criteria: list[str]
    suggested: list[str]
    depends_on: list[str]
    reviewer: NotRequired[str]
    plan: NotRequired[str]  # this and the next: of a step
    name: NotRequired[str]
    steps: NotRequired[list[CoveredStep]]
    nonce: str


class ClaimedTask(TaskStanding, Quoting):
    """`note` is the approver's, and `rework` the reason why the last delivery was sent back.

    `notes` has the progress that earlier holders recorded, oldest first. `start_from` has the commits of its
    predecessors, which the delivery must contain.
    """

    spec: TaskSpec | None
    note: str | None
    rework: NotRequired[str | None]
    notes: NotRequired[list[str | None]]
    older_notes: NotRequired[int]  # how many were left out, to keep the result small
    start_from: NotRequired[list[str]]


class ClaimTask(TaskCommand[ClaimedTask]):
    """Claim a task before you start. Returns its spec and the approver's note."""

    tool = "room_claim_task"

    task: TaskRef | None = about("Id; by default the best that is ready for you", None)  # type: ignore[assignment]

    def refers_to(self) -> References:
        return References(tasks=[self.task]) if self.task else References(also=[Also.NEXT_TASKS])


class CompleteTask(TaskCommand[TaskStanding]):
    """Deliver your claimed task for review."""

    tool = "room_complete_task"

    evidence: Evidence = about("One text per criterion, in order: what shows that it is met")
    commit: Commit | None = about("Hash of the git commit with your work", None)

    @model_validator(mode="after")
    def _fits_in_a_result(self) -> Self:
        if sum(map(len, self.evidence)) > limits.EVIDENCE_CHARS:
            raise ValueError(f"`evidence` may have {limits.EVIDENCE_CHARS} characters in all. Shorten it")
        return self

    def refers_to(self) -> References:
        return References(tasks=[self.task], artifacts=citations(self.evidence))


def _its_seq(delivery: object) -> object:
    """A model may pass back the whole `delivery` that it was given."""
    return delivery.get("seq", delivery) if isinstance(delivery, dict) else delivery


class ReviewTask(TaskCommand[TaskStanding]):
    """Sign off a task that is yours to review, after checking its evidence against each criterion."""

    tool = "room_review_task"
    destructive = True
    api = True

    verdict: Annotated[Literal["accept", "reject"], word()]
    reason: Note | None = about("Needed to reject: what to change", None)
    delivery: Annotated[Seq, BeforeValidator(_its_seq)] | None = about("Seq of the one that you checked", None)

    @model_validator(mode="after")
    def _rejects_with_a_reason(self) -> Self:
        if self.verdict == "reject" and not self.reason:
            raise ValueError("To reject, give a `reason` that tells the assignee what to change")
        return self


class ReopenTask(TaskCommand[ProposedTask]):
    """Propose a follow-up to a done task, which stays done."""

    api = True

    reason: Note = about("What is wrong or missing")
    suggested: Suggested | None = about("By default the agent that did it", None)


class ExpireClaims(Command[Nothing]):
    """From the timers: end the circle's claims that have run out."""
