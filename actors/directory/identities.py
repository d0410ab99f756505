"""Making tenants and identities, and a tenant's settings."""

from actors.directory.acts import Act, handles
from actors.directory.issuing import ceiling_for, issue, require_admin, require_terminal, stored_key, take_back
from actors.store.statements import ADD_IDENTITY, ADD_TENANT, NAMES, SET_ROOM_ACCESS, TENANT_TO_SET
from bus.access.identity import Kind
from bus.contract.directory import CreateIdentity, CreateTenant, NewIdentity, NewTenant
from bus.contract.rooms import SetTenant, TenantNow
from bus.refusals import Code, Refusal


@handles(CreateTenant)
async def create_tenant(act: Act, request: CreateTenant) -> NewTenant:
    await require_admin(act.db, act.by, of_server=True)
    require_terminal(act.by, "agent-room tenant create")
    key = stored_key(f"{act.by.id} {request.admin}@{request.name}", request.key)
    if earlier := await take_back(act.db, key):
        admin, tenant = earlier[0], (await act.db.rows(NAMES, earlier))[0]["tenant"]
    elif tenant := await act.db.value(ADD_TENANT, request.name):
        admin = await act.db.value(ADD_IDENTITY, tenant, request.admin, Kind.HUMAN, True, False)
    else:
        raise name_taken("A tenant", request.name)
    token, _ = await issue(act.db, admin, Kind.HUMAN, act.by.ceiling, by=act.by, key=key)
    await act.audit(request, tenant)
    act.ended_for.update(earlier)
    return {"tenant": request.name, "id": tenant, "admin": request.admin, "token": token}


@handles(CreateIdentity)
async def create_identity(act: Act, request: CreateIdentity) -> NewIdentity:
    await require_admin(act.db, act.by)
    if request.kind is Kind.HUMAN:
        require_terminal(act.by, f"agent-room identity create {request.name} --human")
    if request.admin and request.kind is not Kind.HUMAN:
        raise Refusal(Code.INVALID, "Only a human can be an admin.")
    ceiling = ceiling_for(request.kind, request.ceiling, act.by)
    key = stored_key(f"{act.by.id} {request.name} {request.kind} {request.admin}", request.key)
    if earlier := await take_back(act.db, key):
        id_ = earlier[0]
    elif not (id_ := await act.db.value(ADD_IDENTITY, act.by.tenant, request.name, request.kind, request.admin, False)):
        raise name_taken("An identity", request.name)
    token, _ = await issue(act.db, id_, request.kind, ceiling, by=act.by, key=key)
    await act.audit(request, id_)
    act.ended_for.update(earlier)
    return {"name": request.name, "id": id_, "kind": request.kind, "ceiling": sorted(ceiling), "token": token}


@handles(SetTenant)
async def set_tenant(act: Act, request: SetTenant) -> TenantNow:
    await require_admin(act.db, act.by)
    if not (tenant := await act.db.row(TENANT_TO_SET, act.by.id, request.name)):
        raise Refusal(Code.NOT_FOUND, "There is no such tenant. See: agent-room tenant list")
    if changed := tenant["found_rooms"] != request.found_rooms:
        await act.db.value(SET_ROOM_ACCESS, tenant["id"], request.found_rooms)
        await act.audit(request, tenant["id"], request.found_rooms)
    return {"tenant": tenant["name"], "settings": {"found_rooms": request.found_rooms}, "changed": changed}


def name_taken(what: str, name: str) -> Refusal:
    return Refusal(Code.CONFLICT, f"{what} named {name} already exists. Use that one, or choose another name.")
