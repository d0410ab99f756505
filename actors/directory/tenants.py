"""Making, changing and removing tenants."""

from datetime import timedelta

from actors.directory.acts import Act, handles
from actors.directory.issuing import issue, name_taken, require_admin, stored_key, take_back
from actors.store.statements import (
    ADD_IDENTITY,
    ADD_TENANT,
    AUDIT,
    NAMES,
    REMOVE_TENANT,
    RENAME_TENANT,
    SET_ROOM_ACCESS,
    SHARES_A_CIRCLE,
    TENANT_TO_REMOVE,
    TENANT_TO_SET,
)
from bus import limits
from bus.access.identity import Kind
from bus.contract.directory import CreateTenant, NewTenant, RemovedTenant, RemoveTenant
from bus.contract.rooms import SetTenant, TenantNow
from bus.refusals import Code, Refusal
from bus.wire import Json


@handles(CreateTenant)
async def create_tenant(act: Act, request: CreateTenant) -> NewTenant:
    await require_admin(act.db, act.by, of_server=True)
    act.by.require_terminal("make a tenant", "tenant create")
    if not request.throwaway:  # that one can share no circle, so its admin approves nothing of ours
        await act.confirm(request)
    key = stored_key(f"{act.by.id} {request.admin}@{request.name}", request.key)
    until = act.now + timedelta(seconds=limits.THROWAWAY_S) if request.throwaway else None
    if earlier := await take_back(act.db, key):
        admin, tenant = earlier[0], (await act.db.rows(NAMES, earlier))[0]["tenant"]
    elif tenant := await act.db.value(ADD_TENANT, request.name, until):
        admin = await act.db.value(ADD_IDENTITY, tenant, request.admin, Kind.HUMAN, True, False, None)
    else:
        raise name_taken("A tenant", request.name)
    token, _ = await issue(act.db, admin, Kind.HUMAN, act.by.ceiling, by=act.by, key=key)
    if not request.throwaway:
        await act.audit(request, tenant)
    act.ended_for.update(earlier)
    return {"tenant": request.name, "id": tenant, "admin": request.admin, "token": token}


@handles(SetTenant)
async def set_tenant(act: Act, request: SetTenant) -> TenantNow:
    await require_admin(act.db, act.by)
    if not (tenant := await act.db.row(TENANT_TO_SET, act.by.id, request.name)):
        raise Refusal(Code.NOT_FOUND, "There is no such tenant. See: agent-room tenant list")
    name, access = request.new_name or tenant["name"], request.found_rooms or tenant["found_rooms"]
    if name != tenant["name"]:
        if await act.db.value(SHARES_A_CIRCLE, tenant["id"]):
            raise Refusal(Code.BLOCKED, "A shared circle's log has this tenant's name. End its sharings first.")
        if not await act.db.value(RENAME_TENANT, tenant["id"], name):
            raise name_taken("A tenant", name)
        await act.db.value(AUDIT, act.now, act.by.tenant, act.by.id, "rename_tenant", tenant["id"], tenant["name"])
    if access != tenant["found_rooms"]:
        if access != "off":  # each human who joins a room is a sponsor there
            await act.confirm(request)
        await act.db.value(SET_ROOM_ACCESS, tenant["id"], access)
        await act.audit(request, tenant["id"], access)
    changed = (name, access) != (tenant["name"], tenant["found_rooms"])
    return {"tenant": name, "settings": {"found_rooms": access}, "changed": changed}


@handles(RemoveTenant)
async def remove_tenant(act: Act, request: RemoveTenant) -> RemovedTenant:
    await require_admin(act.db, act.by, of_server=True)
    act.by.require_terminal("remove a tenant", f"tenant remove {request.name}")
    if not (tenant := await act.db.row(TENANT_TO_REMOVE, request.name, act.now)):
        raise Refusal(Code.NOT_FOUND, "There is no such tenant. See: agent-room tenant list")
    if why := _why_it_stays(tenant):
        raise Refusal(Code.BLOCKED, why)
    act.deleted_circles.update(await act.db.column(REMOVE_TENANT, tenant["id"]))
    act.forgotten.add(tenant["id"])
    if not tenant["throwaway"]:
        await act.audit(request, tenant["id"], request.name)
    return {"tenant": request.name, "entries": tenant["entries"]}


def _why_it_stays(tenant: Json) -> str | None:
    if tenant["in_use"] and not tenant["throwaway"]:
        return "An admin of that tenant can still sign in. Each must first run: agent-room identity revoke THEIR-NAME"
    if tenant["has_shared"]:
        return "That tenant has shared a circle, so another tenant's log names its members. It cannot be removed."
    if tenant["entries"] > limits.REMOVED_ENTRIES:
        return f"That tenant has over {limits.REMOVED_ENTRIES:,} entries, which is too many to delete at once."
    return None
