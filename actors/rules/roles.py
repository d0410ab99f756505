"""Founding a circle, its settings, and its roles."""

from dataclasses import asdict

from actors.chain import kinds
from actors.chain.words import Named
from actors.rules.model import sides
from actors.rules.model.registry import rule
from actors.rules.model.rights import BUILT_IN, LEAD_LINK, Role
from actors.rules.model.state import Member, Policy
from actors.rules.model.turn import Turn, Void
from bus import limits
from bus.access.identity import Kind, Principal, Right
from bus.contract.circles import (
    AssignRole,
    DefineRole,
    EndedRole,
    EndRole,
    RoleRights,
    RolesHeld,
    SetCircle,
    SettingsNow,
    UnassignRole,
)
from bus.refusals import Code, Refusal


def found(turn: Turn, founder: Principal) -> None:
    turn.record(kinds.CircleCreated(tenant=turn.circle.tenant), Named(name=turn.circle.name))
    assign(turn, Member(founder.id, founder.name, founder.kind), BUILT_IN[LEAD_LINK])


@rule(SetCircle)
def set_circle(turn: Turn, cmd: SetCircle) -> SettingsNow:
    turn.require(Right.MANAGE)
    sides.require_host(turn.circle, turn.actor, "change this circle's settings")
    if cmd.terminal_ok is False and turn.circle.policy.terminal_ok and turn.caller.browser:
        way = f"agent-room circle set {turn.circle.name} terminal_ok=false"
        raise Refusal(Code.FORBIDDEN, f"A browser cannot waive the terminal ok. Run: {way}")
    usual = asdict(Policy(retention_days=limits.ROOM_RETENTION_DAYS if turn.circle.found else 0))
    wanted = {name: usual[name] for name in cmd.reset} | cmd.model_dump(include=set(usual), exclude_none=True)
    if changed := {name: value for name, value in wanted.items() if getattr(turn.circle.policy, name) != value}:
        reset = [name for name, value in changed.items() if value is None]
        turn.record(kinds.CircleSet.model_validate(changed | {"reset": reset or None}))
    return {"circle": turn.circle.name, "settings": turn.circle.policy.settings, "changed": bool(changed)}


@rule(DefineRole)
def define_role(turn: Turn, cmd: DefineRole) -> RoleRights:
    turn.require(Right.MANAGE)
    sides.require_host(turn.circle, turn.actor, "define a role")
    require_custom(cmd.role)
    ids = {role.name: role.id for role in turn.circle.custom_roles.values()}
    if cmd.role not in ids and len(ids) >= limits.CUSTOM_ROLES:
        raise Refusal(Code.BLOCKED, f"This circle has {limits.CUSTOM_ROLES} custom roles. End one first.")
    rights = sorted(cmd.rights)
    turn.record(kinds.RoleDefined(role=ids.get(cmd.role) or turn.new_id(), rights=rights), Named(name=cmd.role))
    return {"role": cmd.role, "rights": rights}


@rule(EndRole)
def end_role(turn: Turn, cmd: EndRole) -> EndedRole:
    turn.require(Right.MANAGE)
    sides.require_host(turn.circle, turn.actor, "end a role")
    require_custom(cmd.role)
    role = turn.circle.role(cmd.role)
    holders = [turn.circle.members[id_] for id_ in turn.circle.holding(role.id)]
    for holder in holders:
        unassign(turn, holder, role)
    turn.record(kinds.RoleEnded(role=role.id))
    return {"role": role.name, "held_by": [holder.name for holder in holders]}


@rule(AssignRole)
def assign_role(turn: Turn, cmd: AssignRole) -> RolesHeld:
    turn.require(Right.MANAGE)
    circle, role = turn.circle, turn.circle.role(cmd.role)
    name = _in_full(turn, cmd.identity)
    # The batch's identities were looked up before a sharing that ended in it.
    member = turn.lookup.identities.get(name) if circle.sharing or "@" not in name else None
    if member is None or (member.tenant or circle.tenant) != turn.caller.tenant:
        raise Refusal(Code.NOT_FOUND, f"Your tenant has no identity {cmd.identity}. See: agent-room identity list")
    if role.id == LEAD_LINK and member.kind is not Kind.HUMAN:
        raise Refusal(Code.INVALID, "Only a human can be Lead Link. For a mediator, use the role facilitator.")
    if role not in circle.roles_of(member.id):
        assign(turn, member, role)
    return _roles_held(turn, member)


@rule(UnassignRole)
def unassign_role(turn: Turn, cmd: UnassignRole) -> RolesHeld:
    turn.require(Right.MANAGE)
    member = turn.circle.member(_in_full(turn, cmd.identity))
    if turn.circle.tenant_of(member.id) != turn.caller.tenant:
        raise Refusal(Code.FORBIDDEN, "Each tenant gives and takes its own members' roles. Ask their Lead Link.")
    held = turn.circle.roles_of(member.id)
    if cmd.role and turn.circle.role(cmd.role) not in held:
        raise Refusal(Code.NOT_FOUND, f"{member.name} holds only: {', '.join(role.name for role in held)}.")
    for role in held:
        if cmd.role in (None, role.name):
            unassign(turn, member, role)
    if turn.caller.tenant not in map(turn.circle.tenant_of, turn.circle.holding(LEAD_LINK)):
        raise Refusal(Code.CONFLICT, "A circle always has a Lead Link. Give the role to another human first.")
    return _roles_held(turn, member)


def assign(turn: Turn, member: Member, role: Role) -> None:
    if member.id not in turn.circle.members and len(turn.circle.members) >= limits.MEMBERS:
        raise Refusal(Code.BLOCKED, f"This circle has {limits.MEMBERS} members. Remove one, or make another circle.")
    assigned = kinds.RoleAssigned(identity=member.id, identity_kind=member.kind, role=role.id, tenant=member.tenant)
    turn.record(assigned, Named(name=member.name))


def unassign(turn: Turn, member: Member, role: Role) -> None:
    turn.record(kinds.RoleUnassigned(identity=member.id, role=role.id))
    if member.id not in turn.circle.members:
        turn.void(Void(identity=member.id))
        if (meter := turn.meter(member.id)).member_until_ms:
            turn.metered[member.id] = meter._replace(member_until_ms=0)


def require_custom(name: str) -> None:
    if name in BUILT_IN:
        raise Refusal(Code.INVALID, f"{name} is built in and stays as it is. Make a role with another name.")


def _in_full(turn: Turn, name: str) -> str:
    """In a shared circle, a bare name is one of the caller's own tenant."""
    if not (sharing := turn.circle.sharing) or "@" in name:
        return name
    return f"{name}@{sharing.partner if turn.caller.tenant == sharing.tenant else sharing.home}"


def _roles_held(turn: Turn, member: Member) -> RolesHeld:
    return {"identity": member.name, "roles": [role.name for role in turn.circle.roles_of(member.id)]}
