"""How each entry changes a circle. State changes here alone, so the chain always implies it."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

from actors.chain import kinds
from actors.chain.entry import Entry
from actors.rules.model.rights import Role
from actors.rules.model.state import (
    Checker,
    Circle,
    DeliveryCheck,
    Member,
    Proposal,
    Reservation,
    Sharing,
    Task,
    Tension,
)
from bus import limits
from bus.access.identity import SYSTEM
from bus.contract.checks import CheckStatus
from bus.contract.states import State
from bus.wire import Json

NO_OFFERS: Json = {"offered_to": None, "offer_ends_at": None, "passed_by": ()}
OUT_OF_POOL = NO_OFFERS | {"pooled": False, "drops": 0}


def evolve(circle: Circle, entry: Entry, hash_: str, words: Json | None) -> Circle:
    circle = replace(circle, head=entry.seq, head_hash=hash_, **_changes(circle, entry, words or {}))
    if isinstance(entry.fact, kinds.Posted):
        return circle
    standing = {seq: each for seq, each in circle.reservations.items() if _stands(each, circle, entry)}
    return circle if len(standing) == len(circle.reservations) else replace(circle, reservations=standing)


def _changes(circle: Circle, entry: Entry, words: Json) -> dict[str, Any]:
    match fact := entry.fact:
        case kinds.CircleCreated():
            return {"tenant": fact.tenant, "name": words["name"], "found": bool(fact.found)}
        case kinds.CircleClosed():
            return {"closed": True, "reservations": {}}
        case kinds.CircleReopened():
            return {"closed": False}
        case kinds.CircleRenamed():
            return {"name": words["name"]}
        case kinds.CircleArchived():
            return {"archived": fact.archived, "reservations": {}}
        case kinds.MemberRenamed():
            return {"members": circle.members | {fact.identity: replace(circle.members[fact.identity], **words)}}
        case kinds.CircleShared():
            sharing = Sharing(fact.tenant, words["home"], words["partner"], entry.seq)
            return {"sharing": sharing, "members": _renamed(circle, f"@{sharing.home}")}
        case kinds.CircleUnshared():
            return {"sharing": None, "members": _renamed(circle, "")}
        case kinds.TensionRaised():
            return {"tensions": circle.tensions | {entry.seq: Tension(entry.seq, entry.actor)}}
        case kinds.ProposalAdopted() | kinds.TensionDropped():
            return {"tensions": {seq: each for seq, each in circle.tensions.items() if seq != fact.tension}}
        case kinds.TensionFact():
            return {"tensions": circle.tensions | {fact.tension: _governed(circle.tensions[fact.tension], entry)}}
        case kinds.CircleSet():
            return {"policy": replace(circle.policy, **fact.changes)}
        case kinds.RoleDefined():
            role = Role(fact.role, words["name"], frozenset(fact.rights))
            return {"custom_roles": circle.custom_roles | {role.id: role}}
        case kinds.RoleEnded():
            return {"custom_roles": {id_: role for id_, role in circle.custom_roles.items() if id_ != fact.role}}
        case kinds.RoleAssigned():
            newcomer = Member(fact.identity, words["name"], fact.identity_kind, tenant=fact.tenant, human=fact.human)
            member = circle.members.get(fact.identity, newcomer)
            return _with_roles(circle, member, (*member.roles, fact.role)) | _with_guest(circle, member)
        case kinds.RoleUnassigned():
            member = circle.members[fact.identity]
            return _with_roles(circle, member, tuple(role for role in member.roles if role != fact.role))
        case kinds.PathsReserved():
            paths, ends = tuple(words.get("paths", ())), entry.at + timedelta(seconds=fact.lasts_s)
            made = Reservation(entry.seq, entry.actor, paths, fact.shared, fact.claim, ends)
            return {"reservations": circle.reservations | {entry.seq: made}}
        case kinds.PathsRenewed():
            ends = entry.at + timedelta(seconds=fact.lasts_s)
            renewed = {seq: replace(circle.reservations[seq], expires_at=ends) for seq in fact.reservations}
            return {"reservations": circle.reservations | renewed}
        case kinds.CheckerAdded():
            checker = Checker(fact.checker, entry.actor, fact.repo_id, entry.seq)
            return {"checkers": circle.checkers | {checker.id: checker}}
        case kinds.CheckerRemoved():
            return {"checkers": {id_: each for id_, each in circle.checkers.items() if id_ != fact.checker}}
        case kinds.TaskLanded():
            return {"tasks": circle.tasks | {fact.task: replace(circle.tasks[fact.task], landed=fact.commit)}}
        case kinds.TaskProposed():
            plan = circle.tasks.get(fact.plan or "")
            grown = {plan.id: replace(plan, steps=(*plan.steps, fact.task))} if plan else {}
            return {"tasks": circle.tasks | {fact.task: _proposed(entry, fact)} | grown}
        case kinds.TaskFact():
            task = circle.tasks[fact.task]
            task = replace(task, last_seq=entry.seq, since=entry.at, **_task_changes(task, entry))
            return {"tasks": circle.tasks | {task.id: task}}
    return {}


def _stands(reservation: Reservation, circle: Circle, entry: Entry) -> bool:
    match entry.fact:
        case kinds.PathsReleased(reservations=ended) | kinds.ContentErased(seqs=ended) if reservation.seq in ended:
            return False
        case kinds.TaskFact(task=task) if task == reservation.claim and circle.tasks[task].state is not State.CLAIMED:
            return False
    return reservation.expires_at > entry.at and reservation.holder in circle.members


def _governed(tension: Tension, entry: Entry) -> Tension:
    if isinstance(entry.fact, kinds.ProposalMade):
        ends = entry.at + timedelta(seconds=entry.fact.consent_s)
        return replace(tension, proposal=Proposal(entry.seq, entry.content or "", entry.actor, ends))
    others = {id_: seq for id_, seq in tension.objections.items() if id_ != entry.actor}
    raised = isinstance(entry.fact, kinds.ObjectionRaised)
    return replace(tension, objections=others | {entry.actor: entry.seq} if raised else others)


def _renamed(circle: Circle, suffix: str) -> dict[str, Member]:
    return {id_: replace(each, name=each.name.partition("@")[0] + suffix) for id_, each in circle.members.items()}


def _with_roles(circle: Circle, member: Member, roles: tuple[str, ...]) -> dict[str, Any]:
    members = circle.members | {member.id: replace(member, roles=roles)}
    return {"members": {id_: member for id_, member in members.items() if member.roles}}


def _with_guest(circle: Circle, member: Member) -> dict[str, Any]:
    if not (circle.sharing and member.tenant):
        return {}
    return {"sharing": replace(circle.sharing, guests=circle.sharing.guests | {member.id})}


def _proposed(entry: Entry, fact: kinds.TaskProposed) -> Task:
    return Task(
        id=fact.task,
        proposer=entry.actor,
        requester=fact.requester,
        from_ask=fact.from_ask,
        follows=fact.follows,
        plan=fact.plan,
        priority=limits.PRIORITY if fact.priority is None else fact.priority,
        last_seq=entry.seq,
        since=entry.at,
        **_specified(entry, fact),
    )


def _specified(entry: Entry, fact: kinds.Specified) -> dict[str, Any]:
    return {
        "state": State.PROPOSED,
        "type": fact.type,
        "spec_hash": fact.spec_hash,
        "spec_seq": entry.seq,
        "criteria": fact.criteria,
        "suggested": tuple(fact.suggested),
        "depends_on": tuple(fact.depends_on),
        "named_reviewer": fact.reviewer,
        "covers": tuple(fact.covers or ()),
    }


def _task_changes(task: Task, entry: Entry) -> dict[str, Any]:
    note_seq = entry.seq if entry.content else task.note_seq
    unclaimed = {"state": State.APPROVED, "expires_at": None}
    match fact := entry.fact:
        case kinds.TaskRevised():
            void = ("assignee", "approved_hash", "ok_hash", "note_seq", "delegate", "endorser", "endorsed_for")
            return _specified(entry, fact) | dict.fromkeys(void) | OUT_OF_POOL
        case kinds.TaskEndorsed():
            return {"endorser": entry.actor, "endorsed_for": fact.assignee, "note_seq": note_seq}
        case kinds.DelegationAsked():
            return {"delegate": fact.delegate}
        case kinds.DelegationDeclined():
            return {"delegate": None}
        case kinds.TaskApproved():
            whose = {"assignee": fact.assignee, "pooled": not (fact.assignee or task.is_plan)}
            return unclaimed | whose | {"approved_hash": fact.spec_hash, "note_seq": note_seq}
        case kinds.TaskOked():
            return {"ok_hash": fact.spec_hash}
        case kinds.TaskRejected():
            return {"state": State.REJECTED}
        case kinds.TaskReassigned():
            return unclaimed | {"assignee": fact.assignee, "note_seq": note_seq, "delegate": None} | OUT_OF_POOL
        case kinds.TaskClaimed() | kinds.TaskRenewed():
            holders = tuple(dict.fromkeys((*task.holders, entry.actor)))
            expires_at = entry.at + timedelta(seconds=fact.claim_s)
            return {
                "state": State.CLAIMED,
                "assignee": entry.actor,
                "holders": holders,
                "expires_at": expires_at,
            } | NO_OFFERS
        case kinds.TaskNoted():
            return {"progress": (*task.progress, entry.seq)[-limits.PROGRESS_NOTES :]}
        case kinds.TaskReleased() | kinds.TaskExpired():
            drops = task.drops + (entry.actor in (SYSTEM, task.assignee))  # a human's release is no failure
            return unclaimed | {"assignee": None, "delegate": None, "drops": drops} if task.pooled else unclaimed
        case kinds.TaskPrioritized():
            return {"priority": fact.priority}
        case kinds.TaskOffered():
            return {"offered_to": fact.agent, "offer_ends_at": entry.at + timedelta(seconds=fact.hold_s)}
        case kinds.OfferEnded():
            return NO_OFFERS | {"passed_by": (*task.passed_by, fact.agent) if fact.lapsed else task.passed_by}
        case kinds.TaskSubmitted():
            delivered: Json = {"submission": entry.seq, "commit": fact.commit, "check": _check_begun(task, fact)}
            delivered |= {"commits": tuple(fact.commits or ()), "holders": tuple(fact.workers or task.holders)}
            return {"state": State.SUBMITTED, "expires_at": None, "delegate": None} | delivered
        case kinds.TaskChecked():
            previous, concerns = task.check.previous if task.check else None, tuple(fact.concerns or ())
            check = DeliveryCheck(fact.status, previous, entry.seq, fact.repo_id, fact.base, concerns)
            failures = task.failures + 1 if fact.status is CheckStatus.FAILED else 0
            return {"check": check, "commit": fact.commit or task.commit, "failures": failures}
        case kinds.TaskBounced():
            return {"state": State.REWORK, "rework_seq": entry.seq}
        case kinds.ReviewHandedOn():
            return {"named_reviewer": fact.reviewer}
        case kinds.TaskDone():
            return {"state": State.DONE, "reviewer": None if entry.actor == SYSTEM else entry.actor}
        case kinds.TaskReturned():
            state = State.APPROVED if task.is_plan else State.REWORK  # a plan gets one more step instead
            return {"state": state, "rejections": task.rejections + 1, "rework_seq": entry.seq, "failures": 0}
        case kinds.TaskCancelled():
            return {"state": State.CANCELLED, "expires_at": None, "delegate": None}
    raise NotImplementedError(fact.kind)


def _check_begun(task: Task, fact: kinds.TaskSubmitted) -> DeliveryCheck | None:
    previous = (task.commit if task.check.repo_id else task.check.previous) if task.check else None
    return (
        DeliveryCheck(CheckStatus.PENDING if fact.commit or fact.commits else CheckStatus.UNCHECKED, previous)
        if fact.checked
        else None
    )
