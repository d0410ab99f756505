-- name: rename_tenant
-- Returns nothing if the name is taken. Offers go by name, so those to either name end.
WITH offers AS (DELETE FROM share_offers WHERE partner IN ($2, (SELECT name FROM tenants WHERE id = $1)))
UPDATE tenants SET name = $2 WHERE id = $1 AND NOT EXISTS (SELECT FROM tenants WHERE name = $2) RETURNING id

-- name: shares_a_circle
SELECT true FROM circles WHERE partner IS NOT NULL AND $1 IN (tenant, partner) LIMIT 1

-- name: tenant_to_remove
SELECT id, throwaway_until IS NOT NULL AS throwaway,
    (SELECT coalesce(sum(head), 0)::bigint FROM circles WHERE tenant = t.id) AS entries,
    EXISTS (SELECT FROM identities i JOIN tokens k ON k.identity = i.id
        WHERE i.tenant = t.id AND i.admin AND coalesce(k.ends_at > $2, true)) AS in_use,
    EXISTS (SELECT FROM circles c JOIN entries e ON e.circle = c.id AND e.kind = 'circle.shared'
        WHERE t.id IN (c.tenant, (e.entry::jsonb #>> '{data,tenant}')::uuid)) AS has_shared
FROM tenants t WHERE name = $1

-- name: is_throwaway
SELECT throwaway_until IS NOT NULL FROM tenants WHERE id = $1

-- name: throwaways_due
SELECT id FROM tenants WHERE throwaway_until <= $1 LIMIT 1

-- name: remove_tenant
-- Returns the ids of its circles.
SELECT unnest(remove_tenant($1))
