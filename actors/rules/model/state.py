"""What a circle is at one moment. Values never change, so a refused command has nothing to undo."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from typing import cast

from actors.chain.entry import GENESIS
from actors.rules.model.rights import BUILT_IN, SPONSOR, Role, granted
from bus import limits
from bus.access.identity import Kind, Right
from bus.contract.checks import CheckStatus, Concern
from bus.contract.circles import CircleSettings
from bus.contract.states import OPEN_STATES, State
from bus.contract.tasks import TaskType
from bus.refusals import Code, Refusal, nearest


@dataclass(frozen=True, slots=True)
class Member:
    id: str
    name: str
    kind: Kind
    roles: tuple[str, ...] = ()
    tenant: str | None = None  # in a shared circle, that of the other tenant's members
    human: str | None = field(default=None, compare=False)  # whose agent it is. The directory can change that


@dataclass(frozen=True, slots=True)
class Policy:
    terminal_ok: bool = True
    claim_s: int = limits.CLAIM_S
    quota_factor: int = 1
    turn_cap: int | None = None  # this and the next: the server's, unless set
    tokens_per_hour: int | None = None
    retention_days: int = 0  # of posts' bodies; 0 is for ever
    consent_s: int = limits.CONSENT_S

    @property
    def settings(self) -> CircleSettings:
        return cast(CircleSettings, asdict(self))


@dataclass(frozen=True, slots=True)
class Checker:
    id: str
    human: str  # who added it
    repo_id: str
    seq: int  # of the entry that names the repository


@dataclass(frozen=True, slots=True)
class DeliveryCheck:
    """How far the check of a task's last delivery has come."""

    status: CheckStatus
    previous: str | None = None  # the last commit before it that a checker found
    seq: int | None = None  # of the verdict
    repo_id: str | None = None  # this and the next: if its commit was found
    base: str | None = None
    concerns: tuple[Concern, ...] = ()


@dataclass(frozen=True, slots=True)
class Task:
    """A task without its words: those stay with the entries that its seqs and `submission` name."""

    id: str
    state: State
    type: TaskType
    spec_hash: str
    spec_seq: int
    criteria: int
    suggested: tuple[str, ...]
    depends_on: tuple[str, ...]
    proposer: str
    requester: str
    from_ask: int | None
    last_seq: int
    since: datetime
    assignee: str | None = None
    approved_hash: str | None = None
    ok_hash: str | None = None
    note_seq: int | None = None
    expires_at: datetime | None = None
    holders: tuple[str, ...] = ()  # everyone who has held the claim
    submission: int | None = None
    rejections: int = 0
    rework_seq: int | None = None
    reviewer: str | None = None
    delegate: str | None = None  # whom the assignee has asked to pass it to
    endorser: str | None = None  # in a shared circle: who gave the first approval, and for which assignee
    endorsed_for: str | None = None
    progress: tuple[int, ...] = ()  # the seqs of the last notes on it
    named_reviewer: str | None = None  # in the requester's place. `reviewer` is who signed it off
    follows: str | None = None
    commit: str | None = None  # of its last delivery
    check: DeliveryCheck | None = None  # if the circle had a checker at that delivery
    failures: int = 0  # of its checks, in a row
    landed: str | None = None  # the commit that brought it into the default branch
    plan: str | None = None  # of a step
    steps: tuple[str, ...] = ()  # this and the next two: of a plan
    covers: tuple[str, ...] = ()  # the spec hashes of those that its own spec lists
    commits: tuple[str, ...] = ()  # of its steps, at its last delivery
    priority: int = limits.PRIORITY
    pooled: bool = False  # it was approved for any agent, and goes back to the pool when its claim ends
    drops: int = 0  # how often it did
    offered_to: str | None = None
    offer_ends_at: datetime | None = None
    passed_by: tuple[str, ...] = ()  # the agents that let an offer lapse

    @property
    def open(self) -> bool:
        return self.state in OPEN_STATES

    @property
    def worker(self) -> str | None:
        """Its assignee, or else the agent that it is meant for. A plan and a task in the pool have none."""
        return self.assignee or next(iter(self.suggested), None)

    @property
    def is_plan(self) -> bool:
        return bool(self.covers)

    @property
    def in_pool(self) -> bool:
        return self.pooled and self.assignee is None and self.state is State.APPROVED

    def held_for(self, now: datetime) -> str | None:
        """The agent whose offer still holds."""
        return self.offered_to if self.offer_ends_at and self.offer_ends_at > now else None

    @property
    def check_status(self) -> CheckStatus:
        overtaken = self.check and self.check.status is CheckStatus.PENDING and self.state is not State.SUBMITTED
        return self.check.status if self.check and not overtaken else CheckStatus.UNCHECKED

    @property
    def outcomes(self) -> tuple[str, ...]:
        """The commits from which a task that depends on this one starts. One that a checker did not find is none."""
        if self.is_plan:
            return self.commits
        missing = self.check and self.check.status is CheckStatus.FAILED and not self.check.repo_id
        return (commit,) if (commit := self.landed or self.commit) and not missing else ()

    def expired(self, now: datetime) -> bool:
        return self.expires_at is not None and self.expires_at <= now


@dataclass(frozen=True, slots=True)
class Reservation:
    seq: int
    holder: str
    paths: tuple[str, ...]
    shared: bool
    claim: str | None
    expires_at: datetime


@dataclass(frozen=True, slots=True)
class Proposal:
    seq: int
    hash: str
    by: str
    consent_ends_at: datetime


@dataclass(frozen=True, slots=True)
class Tension:
    seq: int
    by: str
    proposal: Proposal | None = None
    objections: dict[str, int] = field(default_factory=dict)  # the seq of each, by its author

    @property
    def newest_seq(self) -> int:
        """The seq of its proposal, or else its own. A guest takes part in a tension if it can read that entry."""
        return (self.proposal or self).seq


@dataclass(frozen=True, slots=True)
class Sharing:
    tenant: str  # the other one's id
    home: str  # this and the next: the tenants' names
    partner: str
    since: int  # the seq of the entry that began it
    guests: frozenset[str] = frozenset()  # all of the other tenant who have been members since then


@dataclass(frozen=True, slots=True)
class Circle:
    id: str
    tenant: str
    name: str
    head: int = 0
    head_hash: str = GENESIS
    policy: Policy = Policy()
    found: bool = False  # found from a checkout, not made by name; its agents have other quotas
    closed: bool = False
    archived: bool = False
    custom_roles: dict[str, Role] = field(default_factory=dict)
    members: dict[str, Member] = field(default_factory=dict)
    tasks: dict[str, Task] = field(default_factory=dict)  # the open ones, their predecessors, and any looked up
    reservations: dict[int, Reservation] = field(default_factory=dict)  # some may have run out
    tensions: dict[int, Tension] = field(default_factory=dict)  # the open ones
    sharing: Sharing | None = None
    checkers: dict[str, Checker] = field(default_factory=dict)

    @property
    def roles(self) -> dict[str, Role]:
        return BUILT_IN | self.custom_roles

    def role(self, name: str) -> Role:
        by_name = {role.name: role for role in self.roles.values()}
        if name not in by_name:
            raise Refusal(Code.NOT_FOUND, f"This circle has no role {name}. {nearest(name, by_name)}")
        return by_name[name]

    def member(self, name: str) -> Member:
        """In a shared circle, `@tenant` can be left out if only one member has that name."""
        found = [member for member in self.members.values() if member.name == name]
        found = found or [member for member in self.members.values() if member.name.startswith(f"{name}@")]
        if len(found) > 1:
            raise Refusal(Code.INVALID, f"Say which {name}: {' or '.join(sorted(each.name for each in found))}.")
        if not found:
            names = (member.name for member in self.members.values())
            raise Refusal(Code.NOT_FOUND, f"This circle has no member {name}. {nearest(name, names)}")
        return found[0]

    @property
    def tenants(self) -> tuple[str, ...]:
        """Its own, and the one that it is shared with."""
        return (self.tenant, self.sharing.tenant) if self.sharing else (self.tenant,)

    def tenant_of(self, identity: str) -> str:
        member = self.members.get(identity)
        return (member and member.tenant) or self.tenant

    def endorsing_tenant(self, task: Task) -> str | None:
        """Which tenant's approval a proposed task of a shared circle has. It counts while its human may approve."""
        shared = self.sharing and task.spec_seq > self.sharing.since
        counts = shared and task.endorser and self.may(task.endorser, Right.APPROVE)
        return self.tenant_of(task.endorser or "") if counts else None

    def objectors(self, tension: int) -> list[str]:
        return sorted(id_ for id_ in self.tensions[tension].objections if id_ in self.members)

    def adoptable(self, tension: int, now: datetime) -> bool:
        proposal = self.tensions[tension].proposal
        return proposal is not None and proposal.consent_ends_at <= now and not self.objectors(tension)

    def roles_of(self, identity: str | None) -> list[Role]:
        member, roles = self.members.get(identity or ""), self.roles
        return [roles[role] for role in member.roles] if member else []

    def may(self, identity: str | None, right: Right) -> bool:
        member = self.members.get(identity or "")
        return member is not None and right in granted(member.kind, self.roles_of(identity))

    def human_of(self, agent: str | None) -> str | None:
        member = self.members.get(agent or "")
        return member.human if member else None

    def sponsor_of(self, agent: str | None) -> str | None:
        """The agent's human, if her role lets her approve its tasks. A shared circle needs Lead Links for that."""
        human = self.members.get(self.human_of(agent) or "")
        return human.id if human and SPONSOR in human.roles and not self.sharing else None

    def sponsor_for(self, task: Task) -> str | None:
        """A plan has a sponsor only if all its steps are for her agents."""
        sponsors = {self.sponsor_of(each.worker) for each in self.steps_of(task) or [task] if each.open}
        return sponsors.pop() if len(sponsors) == 1 else None

    def holding(self, role: str) -> list[str]:
        return [member.id for member in self.members.values() if role in member.roles]

    def humans_who_may(self, right: Right) -> list[str]:
        return [id_ for id_, member in self.members.items() if member.kind is Kind.HUMAN and self.may(id_, right)]

    def agents_who_may(self, right: Right) -> list[str]:
        return [id_ for id_, member in self.members.items() if member.kind is Kind.AGENT and self.may(id_, right)]

    def task(self, ref: str) -> Task:
        return self.tasks[only_task([id_ for id_ in self.tasks if id_.startswith(ref)], ref)]

    def open_tasks(self) -> Iterator[Task]:
        return (task for task in self.tasks.values() if task.open)

    def steps_of(self, task: Task) -> list[Task]:
        """Only an open plan's are at hand."""
        return [self.tasks[id_] for id_ in task.steps if id_ in self.tasks]

    def covering(self, step: Task) -> Task | None:
        """The open plan whose hash covers this spec."""
        plan = self.tasks.get(step.plan or "")
        return plan if plan and plan.open and step.spec_hash in plan.covers else None

    def checks(self, task: Task) -> bool:
        return bool(self.checkers) and task.type is TaskType.WORK

    def pending(self) -> list[Task]:
        """The tasks whose delivery waits for a checker, in their turn."""
        waiting = (task for task in self.tasks.values() if task.check_status is CheckStatus.PENDING)
        return sorted(waiting, key=lambda task: task.submission or 0)

    def able_checkers(self) -> dict[str, Checker]:
        """A checker's word counts while the human who added it may approve."""
        return {id_: checker for id_, checker in self.checkers.items() if self.may(checker.human, Right.APPROVE)}

    def dependants(self, task: Task) -> list[Task]:
        return [other for other in self.open_tasks() if task.id in other.depends_on]

    def unfinished(self, tasks: Iterable[str]) -> list[Task]:
        return [self.tasks[id_] for id_ in tasks if self.tasks[id_].state is not State.DONE]

    def knowing(self, tasks: Iterable[Task]) -> "Circle":
        """The same circle, with closed tasks that a command names."""
        extra = {task.id: task for task in tasks if task.id not in self.tasks}
        return replace(self, tasks=self.tasks | extra) if extra else self

    def pruned(self) -> "Circle":
        """The same circle, without the closed tasks that nothing open waits for."""
        needed = {id_ for task in self.open_tasks() for id_ in (task.id, *task.depends_on, *task.steps)}
        return replace(self, tasks={id_: task for id_, task in self.tasks.items() if id_ in needed})


def only_task(matches: list[str], ref: str) -> str:
    if not matches:
        raise Refusal(Code.NOT_FOUND, f"There is no task {ref}. List the tasks to find its id.")
    if len(matches) > 1:
        raise Refusal(Code.INVALID, f"Several tasks start with {ref}. Give more of the id.")
    return matches[0]


def short_ids(tasks: Iterable[Task]) -> str:
    return ", ".join(task.id[:8] for task in tasks)
