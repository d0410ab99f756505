"""Founding a circle, and its roles."""

from actors.chain import kinds
from actors.chain.words import Named
from actors.rules.model import sides
from actors.rules.model.registry import rule
from actors.rules.model.rights import BUILT_IN, LEAD_LINK, SPONSOR, Role, granted
from actors.rules.model.state import Circle, Member
from actors.rules.model.turn import Turn, Void
from bus import limits
from bus.access.identity import Kind, Principal, Right
from bus.contract.circles import AssignRole, DefineRole, EndedRole, EndRole, RoleRights, RolesHeld, UnassignRole
from bus.refusals import Code, Refusal, listing, unavailable

APPROVING = {Right.APPROVE, Right.MANAGE}  # whoever manages can give herself the other


def found(turn: Turn, founder: Principal) -> None:
    turn.record(kinds.CircleCreated(tenant=turn.circle.tenant), Named(name=turn.circle.name))
    assign(turn, Member(founder.id, founder.name, founder.kind), BUILT_IN[LEAD_LINK])


@rule(DefineRole)
def define_role(turn: Turn, cmd: DefineRole) -> RoleRights:
    turn.require(Right.MANAGE)
    sides.require_host(turn.circle, turn.actor, "define a role")
    require_custom(turn.circle, cmd.role)
    ids = {role.name: role.id for role in turn.circle.custom_roles.values()}
    if cmd.role not in ids and len(ids) >= limits.CUSTOM_ROLES:
        raise Refusal(Code.BLOCKED, f"This circle has {limits.CUSTOM_ROLES} custom roles. End one first.")
    rights = sorted(cmd.rights)
    if APPROVING & set(rights):
        turn.confirm("define_role", role=cmd.role, rights=", ".join(rights))
    turn.record(kinds.RoleDefined(role=ids.get(cmd.role) or turn.new_id(), rights=rights), Named(name=cmd.role))
    return {"role": cmd.role, "rights": rights}


@rule(EndRole)
def end_role(turn: Turn, cmd: EndRole) -> EndedRole:
    turn.require(Right.MANAGE)
    sides.require_host(turn.circle, turn.actor, "end a role")
    require_custom(turn.circle, cmd.role)
    role = turn.circle.role(cmd.role)
    holders = [turn.circle.members[id_] for id_ in turn.circle.holding(role.id)]
    for holder in holders:
        unassign(turn, holder, role)
    turn.record(kinds.RoleEnded(role=role.id))
    return {"role": role.name, "held_by": [holder.name for holder in holders]}


@rule(AssignRole)
def assign_role(turn: Turn, cmd: AssignRole) -> RolesHeld:
    circle, name = turn.circle, _in_full(turn, cmd.identity)
    # The batch's identities were looked up before a sharing that ended in it.
    member = turn.lookup.identities.get(name) if circle.sharing or "@" not in name else None
    _require_say_over(turn, member)
    role = circle.role(cmd.role)
    if member is None or (member.tenant or circle.tenant) != turn.caller.tenant:
        raise Refusal(Code.NOT_FOUND, f"Your tenant has no identity {cmd.identity}. See: agent-room identity list")
    if role.id in (LEAD_LINK, SPONSOR) and member.kind is not Kind.HUMAN:
        title = "Lead Link" if role.id == LEAD_LINK else "a sponsor"
        raise Refusal(Code.INVALID, f"Only a human can be {title}. For a mediator, use the role facilitator.")
    if not turn.can(Right.MANAGE):
        _require_within_own_rights(turn, role)
    if role not in circle.roles_of(member.id):
        if member.kind is Kind.HUMAN and (role.id == SPONSOR or APPROVING & role.rights):
            turn.confirm("assign_role", name=member.name, role=role.name)
        assign(turn, member, role)
    return roles_held(turn, member)


@rule(UnassignRole)
def unassign_role(turn: Turn, cmd: UnassignRole) -> RolesHeld:
    name = _in_full(turn, cmd.identity)
    _require_say_over(turn, next((each for each in turn.circle.members.values() if each.name == name), None))
    member = turn.circle.member(name)
    if turn.circle.tenant_of(member.id) != turn.caller.tenant:
        raise Refusal(Code.FORBIDDEN, "Each tenant gives and takes its own members' roles. Ask their Lead Link.")
    held = turn.circle.roles_of(member.id)
    if cmd.role and turn.circle.role(cmd.role) not in held:
        raise Refusal(Code.NOT_FOUND, f"{member.name} holds only: {', '.join(role.name for role in held)}.")
    for role in held:
        if cmd.role in (None, role.name):
            unassign(turn, member, role)
    leading_tenants = map(turn.circle.tenant_of, turn.circle.holding(LEAD_LINK))
    if LEAD_LINK in member.roles and turn.caller.tenant not in leading_tenants:
        raise Refusal(Code.CONFLICT, "A circle always has a Lead Link. Give the role to another human first.")
    result = roles_held(turn, member)
    hers = [each.name for each in turn.circle.members.values() if each.human == member.id]
    if hers and not result["roles"]:
        result["notice"] = f"The agents of {member.name} are still members: {listing(sorted(hers))}."
    return result


def assign(turn: Turn, member: Member, role: Role) -> None:
    if member.id not in turn.circle.members and len(turn.circle.members) >= limits.MEMBERS:
        raise Refusal(Code.BLOCKED, f"This circle has {limits.MEMBERS} members. Remove one, or make another circle.")
    if any(each.name == member.name and each.id != member.id for each in turn.circle.members.values()):
        raise unavailable(f"This circle has yet to record that the last {member.name} was renamed or removed.")
    who = {"identity": member.id, "tenant": member.tenant, "human": member.human}
    assigned = kinds.RoleAssigned.model_validate(who | {"identity_kind": member.kind, "role": role.id})
    turn.record(assigned, Named(name=member.name))


def unassign(turn: Turn, member: Member, role: Role) -> None:
    turn.record(kinds.RoleUnassigned(identity=member.id, role=role.id))
    if member.id not in turn.circle.members:
        turn.void(Void(identity=member.id))
        if (meter := turn.meter(member.id)).member_until_ms:
            turn.metered[member.id] = meter._replace(member_until_ms=0)


def require_custom(circle: Circle, name: str) -> None:
    if name in BUILT_IN and circle.role(name).id in BUILT_IN:  # a custom role may be older than the built-in one
        raise Refusal(Code.INVALID, f"{name} is built in and stays as it is. Make a role with another name.")


def _in_full(turn: Turn, name: str) -> str:
    """In a shared circle, a bare name is one of the caller's own tenant."""
    if not (sharing := turn.circle.sharing) or "@" in name:
        return name
    return f"{name}@{sharing.partner if turn.caller.tenant == sharing.tenant else sharing.home}"


def roles_held(turn: Turn, member: Member) -> RolesHeld:
    return {"identity": member.name, "roles": [role.name for role in turn.circle.roles_of(member.id)]}


def _require_say_over(turn: Turn, member: Member | None) -> None:
    """A human seats and unseats her own agents. For anyone else it takes the right `manage`."""
    if not (member and member.human == turn.actor and Right.MANAGE in turn.caller.ceiling):
        turn.require(Right.MANAGE)


def _require_within_own_rights(turn: Turn, role: Role) -> None:
    if turn.circle.found:  # a seat that was given does not lapse, so it would outlast her own right to join
        raise Refusal(Code.FORBIDDEN, "Agents join a found room by themselves. Only its Lead Link gives roles here.")
    if beyond := [right for right in sorted(granted(Kind.AGENT, [role])) if not turn.can(right)]:
        message = f"The role {role.name} has rights that you lack here: {', '.join(beyond)}."
        raise Refusal(Code.FORBIDDEN, f"{message} Choose another, or ask the Lead Link.")
