"""What a circle does when a member is renamed or removed, and when an admin takes it over."""

from actors.chain import kinds
from actors.chain.words import Named
from actors.rules import roles
from actors.rules.model import sides
from actors.rules.model.lookup import WaitingPost
from actors.rules.model.registry import rule
from actors.rules.model.rights import BUILT_IN, LEAD_LINK
from actors.rules.model.state import Member
from actors.rules.model.turn import Turn, Void
from bus.contract.circles import RolesHeld
from bus.contract.people import CatchUp, Lead
from bus.contract.results import Nothing
from bus.contract.states import State
from bus.pointers import Reason
from bus.refusals import Code, Refusal


@rule(CatchUp)
def catch_up(turn: Turn, _: CatchUp) -> Nothing:
    """The actor is `system`. A repeat changes nothing."""
    news = turn.lookup.news
    changed = [(turn.circle.members[each.id], each) for each in news.changed if each.id in turn.circle.members]
    gone = {member.id for member, change in changed if change.removed_by}
    for member, change in changed:
        name, at, tenant = member.name.partition("@")
        if change.name != name and not change.removed_by:
            renamed = kinds.MemberRenamed(identity=member.id, tenant=member.tenant)
            turn.record(renamed, Named(name=f"{change.name}{at}{tenant}"))
        if change.demoted and LEAD_LINK in member.roles and not change.removed_by:
            roles.unassign(turn, member, BUILT_IN[LEAD_LINK])
    if not set(turn.circle.holding(LEAD_LINK)) - gone:  # a found room is led by the tenant's admins
        for admin in news.admins:
            roles.assign(turn, admin, BUILT_IN[LEAD_LINK])
    for member, change in changed:
        if change.removed_by:
            _remove(turn, member, change.removed_by, gone)
    return {}


def _remove(turn: Turn, member: Member, by: str, gone: set[str]) -> None:
    """Its tasks reach the Lead Links as stranded or to review, since `duties` finds no assignee or requester."""
    posts = turn.lookup.news.waiting
    others = turn.circle.members.keys() - gone
    orphans = [post for post in posts if member.id in post.asked and post.author in others and not post.asked & others]
    heirs = {post: _leads_for(turn, post, gone) for post in orphans}
    closed = [post.seq for post in posts if post.is_ask and (post.author == member.id or heirs.get(post) == [])]
    seq = turn.record(kinds.MemberRemoved(identity=member.id, by=by, asks=closed or None))
    for ask in closed:
        turn.void(Void(seq=ask, reason=Reason.ASK))
    for post, leads in heirs.items():
        turn.void(Void(seq=post.seq, reason=(reason := Reason.ASK if post.is_ask else Reason.HANDOFF)))
        turn.point(leads or [], reason, seq=post.seq)
    waited = [*_free_tasks(turn, member), *(post.author for post in orphans)]
    turn.point([id_ for id_ in waited if id_ not in gone], Reason.LEFT, seq=seq)
    for role in turn.circle.roles_of(member.id):
        roles.unassign(turn, member, role)


def _free_tasks(turn: Turn, member: Member) -> list[str]:
    """Returns those who waited for the member's work."""
    waited = []
    for task in list(turn.circle.open_tasks()):
        if task.delegate == member.id:
            turn.record(kinds.DelegationDeclined(task=task.id))
            turn.point([task.assignee], Reason.DECLINED, task.id)
        if task.assignee == member.id and task.state is not State.SUBMITTED:
            waited.append(task.requester)
            if task.state is State.CLAIMED:
                turn.record(kinds.TaskReleased(task=task.id))
    return waited


def _leads_for(turn: Turn, post: WaitingPost, gone: set[str]) -> list[str] | None:
    """Who gets a post that nobody else has. Empty if its author is the only Lead Link; None if there is none."""
    leads = [
        id_ for id_ in turn.circle.holding(LEAD_LINK) if id_ not in gone and sides.reads(turn.circle, id_, post.seq)
    ]
    return [id_ for id_ in leads if id_ != post.author] if leads else None


@rule(Lead)
def take_over(turn: Turn, _: Lead) -> RolesHeld:
    """The directory has checked that the caller is an admin, and that no Lead Link of her tenant can sign in."""
    me = next((each for each in turn.lookup.identities.values() if each.id == turn.actor), None)
    if me is None or (me.tenant and not turn.circle.sharing):
        raise Refusal(Code.CONFLICT, "The circle or your name has just changed. Look again, then repeat this.")
    if me.id not in turn.circle.holding(LEAD_LINK):
        turn.record(kinds.CircleTakenOver())
        roles.assign(turn, me, BUILT_IN[LEAD_LINK])
    return roles.roles_held(turn, me)
