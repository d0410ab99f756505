-- name: shares
-- Of a tenant, or only the circle that it knows by the name or id $2. An offer goes only to a tenant that existed then.
SELECT * FROM (
    SELECT c.id, c.name || CASE WHEN c.tenant = me.id THEN '' ELSE '@' || home.name END AS circle, c.tenant = me.id AS ours,
        home.name AS home, coalesce(partner.name, o.partner) AS partner,
        CASE WHEN c.partner IS NULL THEN 'offered' ELSE 'shared' END AS state, o.offered_by
    FROM tenants me, circles c JOIN tenants home ON home.id = c.tenant
    LEFT JOIN tenants partner ON partner.id = c.partner LEFT JOIN share_offers o ON o.circle = c.id
    WHERE me.id = $1 AND c.id = ANY (ARRAY(
        SELECT id FROM circles WHERE partner IS NOT NULL AND $1 IN (tenant, partner)
        UNION SELECT circle FROM share_offers s, LATERAL (SELECT tenant, partner FROM circles WHERE id = s.circle OFFSET 0) c
        WHERE c.tenant = $1 OR (c.partner IS NULL AND s.partner = me.name AND s.offered_at >= me.created_at)))) found
WHERE $2::text IS NULL OR $2 IN (circle, id::text) ORDER BY circle LIMIT $3

-- name: partners_of
-- The tenants with which this one shares a circle.
SELECT partner FROM circles WHERE partner IS NOT NULL AND tenant = $1 UNION SELECT tenant FROM circles WHERE partner = $1

-- name: tenants_named
SELECT id FROM tenants WHERE name = ANY ($1::text[])

-- name: offers_to
-- The open offers to the tenant of the identity $1, if that is an admin; oldest first.
SELECT c.name || '@' || tenant_name(c.tenant) AS circle, who.name || '@' || tenant_name(c.tenant) AS who, o.offered_at,
    count(*) OVER () AS total
FROM identities me JOIN tenants mine ON mine.id = me.tenant
JOIN share_offers o ON o.partner = mine.name AND o.offered_at >= mine.created_at
JOIN circles c ON c.id = o.circle JOIN identities who ON who.id = o.offered_by
WHERE me.id = $1 AND me.admin AND c.partner IS NULL ORDER BY o.offered_at, 1 LIMIT $2

-- name: read_as_guest
-- Until this transaction ends, the views `shown_*` withhold what comes before these seqs, which are given by circle.
SELECT set_config('agent_room.reads_from', $1::jsonb::text, true)

-- name: offer_share
INSERT INTO share_offers VALUES ($1, $2, $3, now())
ON CONFLICT (circle) DO UPDATE SET partner = $2, offered_by = $3, offered_at = now()

-- name: end_offer
DELETE FROM share_offers WHERE circle = $1
