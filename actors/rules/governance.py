"""From a tension to an adopted proposal. Every pointer about one is at the tension's seq, and ends with it."""

from typing import cast

from actors.chain import kinds
from actors.chain.words import Change, noted
from actors.rules import roles
from actors.rules.model import sides
from actors.rules.model.registry import rule
from actors.rules.model.rights import LEAD_LINK
from actors.rules.model.state import Tension
from actors.rules.model.turn import Turn, Void
from actors.rules.posts import open_asks_go_to
from actors.rules.settings import set_circle
from bus import limits
from bus.access.identity import HUMAN_ONLY, Right
from bus.contract.circles import DefineRole, EndedRole, EndRole, RoleRights, SetCircle, SettingsNow
from bus.contract.governance import Adoption, AdoptProposal, DropTension, Govern, TensionNow, WithdrawObjection
from bus.pointers import Reason
from bus.refusals import Code, Refusal, listing
from bus.wire import stamp


@rule(Govern)
def govern(turn: Turn, cmd: Govern) -> TensionNow:
    turn.require(Right.GOVERN)
    rules = {"tension": raise_tension, "propose": propose, "object": object_, "withdraw": withdraw}
    return rules[cmd.action](turn, cmd)


def raise_tension(turn: Turn, cmd: Govern) -> TensionNow:
    seq = _raise(turn, cmd).seq
    turn.point(open_asks_go_to(turn.circle, turn.actor), Reason.TENSION)
    return {"tension": seq}


def propose(turn: Turn, cmd: Govern) -> TensionNow:
    """A new proposal takes the place of the last, and starts the consent period again. Objections stand."""
    tension = _raise(turn, cmd) if cmd.tension is None else _runs(turn, _open(turn, cmd.tension))
    if beyond := sorted(HUMAN_ONLY & set(cmd.rights or ())):
        raise Refusal(Code.FORBIDDEN, f"A proposal cannot give a human's right: {', '.join(beyond)}. Leave it out.")
    if cmd.role:
        roles.require_custom(turn.circle, cmd.role)
    if cmd.role and not cmd.rights:
        turn.circle.role(cmd.role)
    policy = cmd.policy.model_dump(exclude_none=True) if cmd.policy else {}
    reason = None if cmd.tension is None else cmd.text
    change = Change(policy=policy, role=cmd.role, rights=sorted(cmd.rights or ()), note=reason)
    turn.record(kinds.ProposalMade(tension=tension.seq, consent_s=turn.circle.policy.consent_s), change)
    turn.void(Void(seq=tension.seq))
    members = [id_ for id_ in turn.circle.members if turn.circle.may(id_, Right.GOVERN)]
    turn.point(members, Reason.PROPOSAL, seq=tension.seq)
    proposal = turn.circle.tensions[tension.seq].proposal
    assert proposal
    return {"tension": tension.seq, "proposal_hash": proposal.hash, "consent_ends_at": stamp(proposal.consent_ends_at)}


def object_(turn: Turn, cmd: Govern) -> TensionNow:
    if not (proposal := (tension := _open(turn, cmd.tension)).proposal):
        raise Refusal(Code.WRONG_STATE, "This tension has no proposal to object to. Post a note instead.")
    _require_seen(tension, cmd.proposal_hash)
    turn.record(kinds.ObjectionRaised(tension=tension.seq), noted(cmd.text))
    turn.void(Void(identity=turn.actor, seq=tension.seq))
    turn.void(Void(seq=tension.seq, reason=Reason.OBJECTION))
    turn.point([proposal.by, tension.by], Reason.OBJECTION, seq=tension.seq)
    return {"tension": tension.seq, "objections": len(turn.circle.objectors(tension.seq))}


def withdraw(turn: Turn, cmd: Govern) -> TensionNow:
    """Your objection if you have one, or else the tension. Only its author can take an objection back."""
    tension = _open(turn, cmd.tension)
    if turn.actor in tension.objections:
        return _take_back(turn, tension, cmd.text)
    _close(turn, _runs(turn, tension), cmd.text)
    return {"tension": tension.seq, "withdrawn": "tension"}


@rule(WithdrawObjection)
def withdraw_objection(turn: Turn, cmd: WithdrawObjection) -> TensionNow:
    turn.require(Right.GOVERN)
    if (tension := _open(turn, cmd.tension)).objections.get(turn.actor) != cmd.objection:
        raise Refusal(Code.STALE_SPEC, "That objection of yours no longer stands, so nothing was withdrawn.")
    return _take_back(turn, tension, None)


def _take_back(turn: Turn, tension: Tension, reason: str | None) -> TensionNow:
    turn.record(kinds.ObjectionWithdrawn(tension=tension.seq), noted(reason))
    turn.void(Void(identity=turn.actor, seq=tension.seq))
    if not turn.circle.objectors(tension.seq):
        turn.void(Void(seq=tension.seq, reason=Reason.OBJECTION))
    return {"tension": tension.seq, "withdrawn": "objection"}


@rule(DropTension)
def drop(turn: Turn, cmd: DropTension) -> TensionNow:
    turn.require(Right.MANAGE)
    tension = _open(turn, cmd.tension)
    if sides.of(turn.circle, turn.actor) != turn.circle.tenant:  # the host adopts proposals, so it may decline any
        sides.require_own(turn.circle, turn.actor, tension.by, tension.seq)
    _require_seen(tension, cmd.proposal_hash)
    _close(turn, tension, cmd.reason)
    return {"tension": cmd.tension, "state": "dropped"}


@rule(AdoptProposal)
def adopt(turn: Turn, cmd: AdoptProposal) -> Adoption:
    turn.require(Right.MANAGE)
    sides.require_host(turn.circle, turn.actor, "adopt a proposal")
    circle, proposal = turn.circle, (tension := _open(turn, cmd.tension)).proposal
    if proposal is None or proposal.seq not in turn.lookup.words:
        raise Refusal(Code.WRONG_STATE, "This tension has no proposal, or it was erased. Someone must propose again.")
    _require_seen(tension, cmd.proposal_hash)
    if objectors := [circle.members[id_].name for id_ in circle.objectors(tension.seq)]:
        raise Refusal(Code.BLOCKED, f"An objection stands, by {listing(objectors)}. Only they can withdraw it.")
    if turn.now < proposal.consent_ends_at:
        raise Refusal(Code.BLOCKED, f"Members can object until {stamp(proposal.consent_ends_at)}. Adopt it after that.")
    turn.record(kinds.ProposalAdopted(tension=tension.seq, proposal_hash=proposal.hash))
    turn.void(Void(seq=tension.seq))
    recorders = [
        id_ for id_ in circle.members if circle.may(id_, Right.RECORD) and id_ not in circle.holding(LEAD_LINK)
    ]
    turn.point([proposal.by, tension.by, *recorders], Reason.ADOPTED)
    applied = _apply(turn, Change(**turn.lookup.words[proposal.seq]))
    return cast(Adoption, {"tension": tension.seq, "state": "adopted", **applied})


def _apply(turn: Turn, change: Change) -> SettingsNow | RoleRights | EndedRole:
    """It runs the rules of the Lead Link's own commands, so a proposal can do no more than they can."""
    if change.role is None:
        return set_circle(turn, SetCircle.parse(change.policy))
    if change.rights:
        return roles.define_role(turn, DefineRole(role=change.role, rights=change.rights))
    return roles.end_role(turn, EndRole(role=change.role))


def _raise(turn: Turn, cmd: Govern) -> Tension:
    if sum(each.by == turn.actor for each in turn.circle.tensions.values()) >= limits.OWN_TENSIONS:
        raise Refusal(Code.BLOCKED, f"You have {limits.OWN_TENSIONS} open tensions. Withdraw one first.")
    if len(turn.circle.tensions) >= limits.OPEN_TENSIONS:
        raise Refusal(Code.BLOCKED, f"This circle has {limits.OPEN_TENSIONS} open tensions. Help to settle one first.")
    seq = turn.record(kinds.TensionRaised(), noted(cmd.text))
    return turn.circle.tensions[seq]


def _close(turn: Turn, tension: Tension, reason: str | None) -> None:
    turn.record(kinds.TensionDropped(tension=tension.seq), noted(reason))
    turn.void(Void(seq=tension.seq))
    turn.point([tension.by], Reason.TENSION_DROPPED)


def _open(turn: Turn, seq: int | None) -> Tension:
    if (tension := turn.circle.tensions.get(seq or 0)) is None:
        raise Refusal(Code.NOT_FOUND, f"There is no open tension {seq}. List them to find its seq.")
    if turn.actor not in tension.objections:  # an objection can always be withdrawn
        sides.require_readable(turn.circle, turn.actor, tension.newest_seq, f"Tension {seq}")
    return tension


def _require_seen(tension: Tension, proposal_hash: str | None) -> None:
    if proposal_hash not in (None, tension.proposal and tension.proposal.hash):
        raise Refusal(Code.STALE_SPEC, "The proposal is not the one that you saw. Look at it again, then decide.")


def _runs(turn: Turn, tension: Tension) -> Tension:
    if tension.by != turn.actor and not turn.can(Right.FACILITATE):
        raise Refusal(
            Code.FORBIDDEN, "Only this tension's author or a facilitator can do that. Post to them, or object."
        )
    sides.require_own(turn.circle, turn.actor, tension.by, tension.seq)
    return tension
