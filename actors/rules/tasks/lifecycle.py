"""The life of a task as one table: which action, from which states, by whom. The code runs it; the docs show it."""

from dataclasses import dataclass
from enum import StrEnum

from actors.rules.model import sides
from actors.rules.model.rights import SPONSOR
from actors.rules.model.state import Task
from actors.rules.model.turn import Turn
from actors.rules.tasks.duties import may_take
from bus.access.identity import Right
from bus.contract.states import OPEN_STATES, State
from bus.refusals import Code, Refusal
from bus.wire import stamp


class Action(StrEnum):
    REVISE = "revise"
    APPROVE = "approve"
    OK = "ok"
    REJECT = "reject"
    REASSIGN = "reassign"
    PRIORITIZE = "prioritize"
    CLAIM = "claim"
    RENEW = "renew"
    NOTE = "note"
    RELEASE = "release"
    DELEGATE = "delegate"
    COMPLETE = "complete"
    REVIEW = "review"
    HAND_ON = "hand on"
    CANCEL = "cancel"


class Party(StrEnum):
    """The first three are the fields of `Task` that name them. The reviewer is the requester, unless one is named."""

    PROPOSER = "proposer"
    REQUESTER = "requester"
    ASSIGNEE = "assignee"
    REVIEWER = "reviewer"
    LEAD_LINK = "Lead Link"


@dataclass(frozen=True, slots=True)
class Transition:
    sources: frozenset[State]
    by: dict[Party, Right]  # each party, with the right that it needs
    then: str  # for the docs


def _from(*states: State) -> frozenset[State]:
    return frozenset(states)


LEAD = {Party.LEAD_LINK: Right.APPROVE}
REVIEWER = {Party.REVIEWER: Right.REVIEW}
ASSIGNEE = {Party.ASSIGNEE: Right.CLAIM}

STEPS = {
    Action.REVISE: Transition(
        _from(State.PROPOSED, State.APPROVED),
        {Party.PROPOSER: Right.PROPOSE} | LEAD,
        "`proposed`; approval and ok are void. No dependency cycle",
    ),
    Action.APPROVE: Transition(
        _from(State.PROPOSED),
        LEAD,
        "`approved`, for the first suggested agent unless another is named; with none, for the pool",
    ),
    Action.OK: Transition(_from(State.APPROVED, State.REWORK), LEAD, "The same; for work only"),
    Action.REJECT: Transition(_from(State.PROPOSED), LEAD, "`rejected`"),
    Action.REASSIGN: Transition(_from(State.APPROVED, State.CLAIMED, State.REWORK), LEAD, "`approved`; the ok stands"),
    Action.PRIORITIZE: Transition(OPEN_STATES, LEAD, "The same; the approval stands"),
    Action.CLAIM: Transition(
        _from(State.APPROVED, State.REWORK),
        ASSIGNEE,
        "`claimed`, if predecessors are done, work has its ok, and you hold fewer than 2 claims here",
    ),
    Action.RENEW: Transition(_from(State.CLAIMED), ASSIGNEE, "`claimed`, for the full time again"),
    Action.NOTE: Transition(_from(State.CLAIMED), ASSIGNEE, "The same; the next claim returns the last 10 notes"),
    Action.RELEASE: Transition(_from(State.CLAIMED), ASSIGNEE | LEAD, "`approved`"),
    Action.DELEGATE: Transition(
        _from(State.APPROVED, State.CLAIMED, State.REWORK), ASSIGNEE, "The same, until a human reassigns it or declines"
    ),
    Action.COMPLETE: Transition(
        _from(State.CLAIMED),
        ASSIGNEE,
        "`submitted`, with evidence for every criterion; a failed check then makes it `rework`",
    ),
    Action.REVIEW: Transition(
        _from(State.SUBMITTED),
        REVIEWER | LEAD,
        "`done`; or with a reason `rework`, the third time `cancelled`. Never by one who held the claim",
    ),
    Action.HAND_ON: Transition(_from(State.SUBMITTED), REVIEWER | LEAD, "The same, with another reviewer"),
    Action.CANCEL: Transition(OPEN_STATES, {Party.REQUESTER: Right.PROPOSE} | LEAD, "`cancelled`"),
}

# In a shared circle, whose Lead Link may take a step. The others are open to each side that can read the spec.
LEADING_SIDES = {
    Action.REVISE: sides.involved,
    Action.REASSIGN: sides.involved,
    Action.PRIORITIZE: sides.involved,
    Action.RELEASE: sides.involved,
    Action.REVIEW: sides.requesting,
    Action.HAND_ON: sides.requesting,
    Action.CANCEL: sides.involved,
}

# What a sponsor may do in a Lead Link's place, to a task that her own agent has or is meant for
SPONSORED = (Action.APPROVE, Action.OK, Action.REJECT, Action.REASSIGN, Action.RELEASE)

NEXT = {
    State.PROPOSED: "A human must approve it first. An agent is woken then.",
    State.APPROVED: "Nobody holds it, so it must be claimed first.",
    State.CLAIMED: "Its assignee holds it, and must complete or release it.",
    State.SUBMITTED: "It waits for its review.",
    State.REWORK: "It was sent back, so its assignee must claim it again.",
}


def begin(turn: Turn, ref: str, action: Action, spec_hash: str | None = None) -> Task:
    """The task, if the table lets the caller take this action on it now."""
    step = STEPS[action]
    as_sponsor = action in SPONSORED and _only_sponsors(turn)
    if not (as_sponsor or any(turn.can(right) for right in step.by.values())):
        turn.require(next(iter(step.by.values())))
    task = turn.circle.task(ref)
    sides.require_readable(turn.circle, turn.actor, task.spec_seq, "This task")
    if spec_hash not in (None, task.spec_hash):
        raise Refusal(Code.STALE_SPEC, "The spec is not the one that you saw. Look at the task again, then decide.")
    if task.state not in step.sources:
        raise Refusal(Code.WRONG_STATE, f"Cannot {action} a task in state {task.state}. {_what_next(turn, task)}")
    _require_fit_for_plans(turn, task, action)
    if action is Action.CLAIM and task.in_pool and turn.actor == task.named_reviewer:
        raise Refusal(Code.FORBIDDEN, "You are to review this task. Claim with no `task` to get another.")
    acts_as = {party for party, right in step.by.items() if _is(turn, task, party, action) and turn.can(right)}
    if as_sponsor:
        _require_sponsoring(turn, turn.circle.sponsor_for(task))
    elif not acts_as:
        raise Refusal(Code.FORBIDDEN, f"Only this task's {' or the '.join(step.by)} can {action} it. Post to them.")
    if acts_as <= {Party.LEAD_LINK}:
        require_leading_side(turn, task, action)
    if action in (Action.RENEW, Action.COMPLETE) and task.expires_at and task.expired(turn.now):
        raise Refusal(Code.WRONG_STATE, f"Your claim ran out at {stamp(task.expires_at)}. Claim the task again.")
    if action in (Action.APPROVE, Action.OK, Action.CLAIM) and task.spec_seq not in turn.lookup.words:
        raise Refusal(Code.WRONG_STATE, "This task's spec was erased. It must be revised in full, or cancelled.")
    return task


def _what_next(turn: Turn, task: Task) -> str:
    if task.state is State.CLAIMED and task.assignee == turn.actor:
        return "You hold it. Get the task for its spec and notes, and go on."
    if task.state is State.APPROVED and task.is_plan:
        return "This is a plan. It goes to review when its steps have ended."
    return NEXT.get(task.state, "It is closed; propose a new task if there is more to do.")


def _require_fit_for_plans(turn: Turn, task: Task, action: Action) -> None:
    if task.is_plan and action in (Action.CLAIM, Action.REASSIGN, Action.DELEGATE):
        raise Refusal(Code.INVALID, f"This is a plan. Nobody holds it, so {action} one of its steps.")
    plan = turn.circle.covering(task)
    if plan and plan.state is State.PROPOSED and action in (Action.APPROVE, Action.REJECT):
        raise Refusal(
            Code.WRONG_STATE, f"This is a step of the plan {plan.id[:8]}. Decide on that, or cancel this step."
        )


def require_own_agent(turn: Turn, agent: str) -> None:
    _require_sponsoring(turn, turn.circle.sponsor_of(agent))


def _require_sponsoring(turn: Turn, sponsor: str | None) -> None:
    if _only_sponsors(turn) and sponsor != turn.actor:
        raise Refusal(Code.FORBIDDEN, "As a sponsor you decide only on tasks for your own agents. Ask a Lead Link.")


def _only_sponsors(turn: Turn) -> bool:
    """Whether the caller may approve for her own agents, but not for all."""
    member = turn.circle.members.get(turn.actor)
    sponsors = member is not None and SPONSOR in member.roles and Right.APPROVE in turn.caller.ceiling
    return sponsors and not turn.can(Right.APPROVE)


def require_leading_side(turn: Turn, task: Task, action: Action) -> None:
    if sides.of(turn.circle, turn.actor) not in LEADING_SIDES.get(action, sides.reading)(turn.circle, task):
        raise Refusal(Code.FORBIDDEN, f"This task belongs to the other tenant. Ask their Lead Link to {action} it.")


def _is(turn: Turn, task: Task, party: Party, action: Action) -> bool:
    if party is Party.ASSIGNEE and task.in_pool:
        return action is Action.CLAIM and may_take(turn.circle, task, turn.actor)
    if party is Party.REVIEWER:
        return turn.actor == (task.named_reviewer or task.requester)
    return party is Party.LEAD_LINK or getattr(task, party) == turn.actor
