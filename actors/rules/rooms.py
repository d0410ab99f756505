"""A found room's life: it is founded by the first join, its members come and lapse, and a merge closes it."""

from contextlib import nullcontext

from actors.chain import kinds
from actors.chain.words import Named
from actors.rules import roles
from actors.rules.model.registry import rule
from actors.rules.model.rights import BUILT_IN, LEAD_LINK, SPONSOR
from actors.rules.model.state import Member
from actors.rules.model.turn import Turn, Void
from actors.rules.settings import require_unarchived
from bus import limits
from bus.access.identity import Kind
from bus.contract.base import AnyCommand
from bus.contract.circles import SetCircle, UnassignRole
from bus.contract.guardrails import EraseContent
from bus.contract.machines import ReportAttempt, Touch
from bus.contract.people import Lead
from bus.contract.results import Nothing
from bus.contract.rooms import CloseRoom, Departure, Enter, LapseMembers, Leave
from bus.contract.sharing import Unshare
from bus.contract.states import State
from bus.contract.tasks import ReviewTask
from bus.pointers import Reason
from bus.refusals import Code, Refusal, unavailable

WHEN_CLOSED = (Enter, Leave, Touch, ReportAttempt, EraseContent, UnassignRole, ReviewTask, Lead, Unshare)

# Two values of `member_until_ms` that are in the past whatever the clock says.
SHUT_OUT_MS = 1  # the tenant has changed who may join, so the member goes even if something is open
LEFT_MS = 2  # it has left, and goes once nothing is open


def found(turn: Turn, admins: list[Member]) -> None:
    turn.record(kinds.CircleCreated(tenant=turn.circle.tenant, found=True), Named(name=turn.circle.name))
    turn.record(kinds.CircleSet(retention_days=limits.ROOM_RETENTION_DAYS))
    _seat(turn, admins)


@rule(Enter)
def enter(turn: Turn, cmd: Enter) -> Nothing:
    """An agent's human comes with it, so that she can answer it and approve its tasks."""
    me, known = turn.caller, turn.lookup.identities
    _seat(turn, [known[name] for name in cmd.admins if name in known])
    if (human := known.get(cmd.human)) is None or human.id not in (me.id, me.human):
        raise unavailable("Your human has just been renamed or changed.")
    if me.kind is Kind.AGENT:
        _join(turn, Member(me.id, me.name, me.kind, human=human.id), "contributor")
    with turn.as_the_system() if me.kind is Kind.AGENT else nullcontext():
        _join(turn, human, "guest" if {(human.id, SPONSOR), (human.id, LEAD_LINK)} & turn.lookup.unseated else SPONSOR)
    return {}


@rule(Leave)
def leave(turn: Turn, _: Leave) -> Departure:
    """A member with something open stays, so that it is still woken. The timers let it go once nothing is open."""
    if (meter := turn.meter(turn.actor)).member_until_ms:
        if _stays(turn, turn.actor):
            turn.metered[turn.actor] = meter._replace(member_until_ms=LEFT_MS)
        else:
            _end_membership(turn, turn.actor)
    return {"left": turn.actor not in turn.circle.members}


@rule(LapseMembers)
def lapse(turn: Turn, cmd: LapseMembers) -> Nothing:
    for identity, meter in turn.meters.items():
        if 0 < meter.member_until_ms <= min(cmd.until_ms, turn.now_ms) and not _stays(turn, identity):
            _end_membership(turn, identity)
    return {}


@rule(CloseRoom)
def close(turn: Turn, cmd: CloseRoom) -> Nothing:
    """What was delivered can still be signed off. All else that is open ends here."""
    if not turn.circle.closed:
        turn.record(kinds.CircleClosed(pull=cmd.pull))
        for member in turn.circle.members:
            turn.void(Void(identity=member, reason=Reason.ASK))
        for task in [task for task in turn.circle.open_tasks() if task.state is not State.SUBMITTED]:
            turn.record(kinds.TaskCancelled(task=task.id))
            turn.void(Void(task=task.id))
            turn.point([task.assignee] if task.state is State.CLAIMED else [], Reason.CANCELLED, task.id)
        for tension in sorted(turn.circle.tensions):
            turn.record(kinds.TensionDropped(tension=tension))
            turn.void(Void(seq=tension))
    return {}


def require_open(turn: Turn, command: AnyCommand) -> None:
    if not turn.principal or isinstance(command, WHEN_CLOSED):
        return
    if isinstance(command, SetCircle) and (turn.circle.archived or command.archived is not None):
        return  # its own rule knows what an archived circle allows
    require_unarchived(turn.circle)
    if turn.circle.closed:
        message = "This ticket's pull request is merged, so its room is read-only. Go on in the repo's room."
        way = f"agent-room circle set {turn.circle.name} archived=false"
        raise Refusal(Code.CLOSED, f"{message} If the ticket is not done, a Lead Link opens it again: {way}")


def _seat(turn: Turn, admins: list[Member]) -> None:
    with turn.as_the_system():
        for admin in admins:
            if admin.id not in turn.circle.holding(LEAD_LINK) and (admin.id, LEAD_LINK) not in turn.lookup.unseated:
                roles.assign(turn, admin, BUILT_IN[LEAD_LINK])


def _stays(turn: Turn, identity: str) -> bool:
    at_work = any(identity in (task.assignee, task.requester) for task in turn.circle.open_tasks())
    return turn.meter(identity).member_until_ms != SHUT_OUT_MS and (at_work or identity in turn.lookup.engaged)


def _end_membership(turn: Turn, identity: str) -> None:
    turn.metered[identity] = turn.meter(identity)._replace(member_until_ms=0)
    if identity not in turn.circle.holding(LEAD_LINK):
        for role in turn.circle.roles_of(identity):
            roles.unassign(turn, turn.circle.members[identity], role)


def _join(turn: Turn, member: Member, role: str) -> None:
    seated = turn.circle.members.get(member.id)
    if seated and not turn.meter(member.id).member_until_ms:
        return  # a human gave it a role here, so its membership does not lapse
    if not seated or (role == SPONSOR and not {SPONSOR, LEAD_LINK} & set(seated.roles)):
        roles.assign(turn, member, BUILT_IN[role])
    until_ms = turn.now_ms + limits.MEMBERSHIP_S * 1000
    turn.metered[member.id] = turn.meter(member.id)._replace(member_until_ms=until_ms)
