-- How identities and circles are named across tenants.

CREATE OR REPLACE FUNCTION tenant_name(tenant uuid) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT name FROM tenants WHERE id = tenant
$$;

-- In the shape of `Member`, without its roles. In a shared circle every name has its tenant's after it.
CREATE OR REPLACE FUNCTION as_member(who identities, home uuid, shared boolean) RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT jsonb_build_object('id', who.id, 'kind', who.kind, 'tenant', nullif(who.tenant, home), 'human', who.human,
        'name', CASE WHEN shared THEN who.name || '@' || tenant_name(who.tenant) ELSE who.name END)
$$;

-- A circle's name for a tenant: another tenant's has that tenant's name after it.
CREATE OR REPLACE FUNCTION known_as(circle circles, to_tenant uuid) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN circle.tenant = to_tenant THEN circle.name ELSE circle.name || '@' || tenant_name(circle.tenant) END
$$;

-- An identity's name for readers. One that was removed has its date too, once its name has been used again.
CREATE OR REPLACE FUNCTION shown_name(who identities) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT who.name || CASE WHEN who.removed_at IS NOT NULL AND EXISTS (
        SELECT FROM identities WHERE tenant = who.tenant AND name = who.name AND coalesce(removed_at > who.removed_at, true))
    THEN to_char(who.removed_at, '" (removed "YYYY-MM-DD")"') ELSE '' END
$$;

-- What a switch's target is called now.
CREATE OR REPLACE FUNCTION switch_name(switch switches) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT coalesce((SELECT shown_name(i) FROM identities i WHERE id = switch.target),
        (SELECT name FROM circles WHERE id = switch.target), tenant_name(switch.target), switch.name)
$$;
