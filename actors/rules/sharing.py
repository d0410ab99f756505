"""A circle that two tenants share."""

from actors.chain import kinds
from actors.chain.words import Tenants
from actors.rules import roles
from actors.rules.model.registry import rule
from actors.rules.model.rights import BUILT_IN, LEAD_LINK
from actors.rules.model.state import Member
from actors.rules.model.turn import Turn
from bus.access.identity import Right
from bus.contract.results import Nothing
from bus.contract.sharing import Share, Unshare
from bus.refusals import Code, Refusal


@rule(Share)
def share(turn: Turn, cmd: Share) -> Nothing:
    admin = turn.caller
    if turn.circle.sharing or not turn.circle.may(cmd.offered_by, Right.MANAGE):
        raise Refusal(Code.CONFLICT, "This offer no longer stands. Ask the other tenant for a new one.")
    fact = kinds.CircleShared(tenant=admin.tenant, offered_by=cmd.offered_by)
    turn.record(fact, Tenants(home=cmd.home, partner=cmd.partner))
    roles.assign(
        turn, Member(admin.id, f"{admin.name}@{cmd.partner}", admin.kind, tenant=admin.tenant), BUILT_IN[LEAD_LINK]
    )
    return {}


@rule(Unshare)
def unshare(turn: Turn, _: Unshare) -> Nothing:
    admin = turn.caller
    if (sharing := turn.circle.sharing) and admin.tenant in (turn.circle.tenant, sharing.tenant):
        for guest in [member for member in turn.circle.members.values() if member.tenant]:
            for role in turn.circle.roles_of(guest.id):
                roles.unassign(turn, guest, role)
        turn.record(kinds.CircleUnshared(tenant=sharing.tenant))
    return {}
