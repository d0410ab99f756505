"""From a command to its rule, and what must be looked up before that rule can run."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Self

from actors.rules import (
    artifacts,
    governance,
    moderation,
    posts,
    reservations,
    retention,
    roles,
    rooms,
    sharing,
    telling,
)
from actors.rules.guards import attempts, loops, quarantine, quotas, records
from actors.rules.model.turn import Turn
from actors.rules.tasks import approvals, delegation, duties, specs, work
from bus.contract import circles, guardrails, tasks
from bus.contract.artifacts import PutArtifact
from bus.contract.base import Command
from bus.contract.governance import AdoptProposal, DropTension, Govern, WithdrawObjection
from bus.contract.machines import ReportAttempt, Touch
from bus.contract.posts import Post
from bus.contract.reservations import EndReservations, Reserve
from bus.contract.rooms import CloseRoom, Enter, LapseMembers, Leave, Sweep
from bus.contract.sharing import Share, Unshare
from bus.wire import Json

RULES: dict[type[Command], Callable[[Turn, Any], Json]] = {
    Post: posts.post,
    tasks.CreateTask: specs.propose,
    tasks.TaskFromAsk: specs.propose_from_ask,
    tasks.ApproveTask: approvals.approve,
    tasks.OkTask: approvals.ok,
    tasks.RejectTask: approvals.reject,
    tasks.ReassignTask: approvals.reassign,
    tasks.ClaimTask: work.claim,
    tasks.UpdateTask: work.update,
    tasks.CompleteTask: work.complete,
    tasks.ReviewTask: work.review,
    tasks.ExpireClaims: work.expire_claims,
    circles.SetCircle: roles.set_circle,
    circles.DefineRole: roles.define_role,
    circles.EndRole: roles.end_role,
    circles.AssignRole: roles.assign_role,
    circles.UnassignRole: roles.unassign_role,
    guardrails.ReleaseContent: moderation.release,
    guardrails.EraseContent: moderation.erase,
    guardrails.ExpireQuarantine: moderation.expire_quarantine,
    guardrails.ReleaseClaims: work.release_claims,
    guardrails.TellStopped: telling.tell_stopped,
    guardrails.FlagLoop: loops.flag_loop,
    guardrails.SumUpRefusals: records.sum_up_refusals,
    PutArtifact: artifacts.put,
    Reserve: reservations.reserve,
    EndReservations: reservations.end_reservations,
    Enter: rooms.enter,
    Leave: rooms.leave,
    LapseMembers: rooms.lapse,
    CloseRoom: rooms.close,
    Sweep: retention.sweep,
    tasks.DeclineDelegation: delegation.decline,
    Govern: governance.govern,
    AdoptProposal: governance.adopt,
    WithdrawObjection: governance.withdraw_objection,
    DropTension: governance.drop,
    Share: sharing.share,
    Unshare: sharing.unshare,
    ReportAttempt: attempts.report,
    Touch: lambda turn, command: {},
}


def decide(turn: Turn, command: Command) -> Json:
    """Run the command's rule. The turn then holds its entries and pointers, unless this raises a `Refusal`."""
    before = turn.circle
    rooms.require_open(turn, command)
    quarantine.refuse_secrets(command)
    result = RULES[type(command)](turn, command)
    quotas.charge(turn, command)  # last, so that nobody waits for a retry that will be refused anyway
    loops.calm_down(turn)
    duties.settle(turn, before)
    return result


@dataclass(slots=True)
class References:
    """What commands name that an actor does not keep in memory. An argument's name says what it refers to."""

    seqs: set[int] = field(default_factory=set)
    tasks: set[str] = field(default_factory=set)
    identities: set[str] = field(default_factory=set)
    artifacts: set[tuple[str, int]] = field(default_factory=set)  # name and version
    open_specs: bool = False
    standing_words: bool = False  # of reservations and proposals
    task_contents: bool = False
    swept: set[int] = field(default_factory=set)  # posts that must be spared if they are open
    departures: bool = False  # so it matters which members have something open
    seating: bool = False  # so it matters whose role of Lead Link was taken
    reserving: bool = False  # so the reservations of other circles matter

    @classmethod
    def of(cls, commands: Iterable[Command]) -> Self:
        self = cls()
        for command in commands:
            given = {name: value for name, value in vars(command).items() if value}
            self.seqs.update(given[name] for name in ("reply_to", "from_ask", "seq") if name in given)
            self.tasks.update(given.get("depends_on", ()), [given["task"]] if "task" in given else ())
            self.seqs.update(given.get("seqs", ()))
            self.identities.update(
                given.get("admins", ()), [given["identity"].partition("@")[0]] if "identity" in given else ()
            )
            self.artifacts.update(artifacts.citations(given.get("evidence", ())))
            self.artifacts.update([(command.name, 1)] if isinstance(command, PutArtifact) else ())
            self.standing_words |= isinstance(command, Reserve | AdoptProposal)
            self.open_specs |= isinstance(command, tasks.CreateTask | tasks.TaskFromAsk)
            self.task_contents |= isinstance(command, guardrails.EraseContent)
            self.swept.update(command.seqs if type(command) is Sweep else ())
            self.departures |= type(command) in (Leave, LapseMembers)
            self.seating |= type(command) is Enter
            self.reserving |= type(command) is Reserve and command.action != "release"
        return self
