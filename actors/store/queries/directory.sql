-- name: ping
SELECT 1

-- name: token_holder
-- In the shape of `Caller`. A human who is in over $3 circles gets only some: those that the name $4 may mean, and those
-- of other tenants are among them.
SELECT
    jsonb_build_object(
        'id', i.id, 'name', i.name, 'kind', i.kind, 'tenant', i.tenant, 'token', t.id, 'ceiling', t.ceiling,
        'issuer', t.issuer, 'issued_s', extract(epoch FROM t.issued_at)::bigint,
        'epoch', (SELECT epoch FROM brake_epoch WHERE only_row),
        'human', i.human, 'from_browser', t.from_browser, 'browser', t.parent IS NOT NULL, 'machine', coalesce((
            SELECT id FROM machines WHERE tenant = i.tenant AND reported_at > $2::timestamptz - interval '1 hour'
                AND sessions @> jsonb_build_array(jsonb_build_object('identity', i.name)) ORDER BY name LIMIT 1), t.machine)
    ) AS principal,
    extract(epoch FROM t.ends_at - $2)::float AS valid_s,
    (SELECT coalesce(jsonb_object_agg(here, (SELECT known_as(c, i.tenant) FROM circles c WHERE id = here)), '{}')
        FROM unnest(carried.ids) AS here) AS circles,
    ARRAY(SELECT here FROM unnest(carried.ids) AS here WHERE (SELECT kind FROM rooms WHERE circle = here) = 'ticket') AS tickets,
    first.partial
FROM tokens t JOIN identities i ON i.id = t.identity,
    LATERAL (SELECT ids, i.kind = 'human' AND cardinality(ids) > $3 AS partial
        FROM some_circles(i.id, CASE WHEN i.kind = 'human' THEN $3::integer + 1 END) AS ids) first,
    LATERAL (SELECT first.ids || CASE WHEN first.partial THEN circles_called(i.id, $4)
        || ARRAY(SELECT id FROM circles WHERE partner = i.tenant AND is_seated(i.id, id)) END AS ids OFFSET 0) carried
WHERE t.fingerprint = $1 AND coalesce(t.ends_at > $2, true)
UNION ALL SELECT
    jsonb_build_object('id', id, 'name', name, 'kind', 'sensor', 'tenant', tenant, 'token', sensor, 'ceiling', '[]'::jsonb),
    NULL, '{}', '{}', false
FROM machines WHERE fingerprint = $1
UNION ALL SELECT
    jsonb_build_object('id', k.id, 'name', 'checker', 'kind', 'checker', 'tenant', c.tenant, 'token', k.token, 'ceiling', '[]'::jsonb),
    NULL, jsonb_build_object(c.id, c.name), '{}', false
FROM checkers k JOIN circles c ON c.id = k.circle WHERE k.fingerprint = $1 AND c.checkers ? k.id::text

-- name: identity
SELECT i.name, i.former_names, i.admin, i.owner, (SELECT name FROM identities WHERE id = i.human) AS human, t.name AS tenant
FROM identities i JOIN tenants t ON t.id = i.tenant WHERE i.id = $1

-- name: identity_named
SELECT i.id, i.tenant, i.kind, i.admin, i.owner, i.human,
    (SELECT ceiling FROM tokens WHERE identity = i.id AND parent IS NULL ORDER BY created_at DESC LIMIT 1) AS ceiling,
    EXISTS (SELECT FROM tokens WHERE identity = i.id AND coalesce(ends_at > now(), true)) AS has_token,
    (SELECT machine FROM tokens WHERE identity = i.id AND machine IS NOT NULL ORDER BY created_at DESC LIMIT 1) AS machine
FROM identities i WHERE i.tenant = $1 AND i.name = $2 AND i.removed_at IS NULL

-- name: owner
SELECT id, tenant FROM identities WHERE owner

-- name: names
SELECT id, shown_name(i) AS name, human, tenant, tenant_name(tenant) FROM identities i WHERE id = ANY ($1::uuid[])

-- name: add_tenant
INSERT INTO tenants (name, throwaway_until) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING id

-- name: add_identity
INSERT INTO identities (tenant, name, kind, admin, owner, human) VALUES ($1, $2, $3, $4, $5, $6)
ON CONFLICT DO NOTHING RETURNING id

-- name: add_token
-- $5 is the token that asks for it, and $7 says whether that token's human gets to see it or could use it.
-- A human's own new token inherits its issuer, and every one inherits that a browser's invite led to it.
INSERT INTO tokens (identity, fingerprint, ceiling, machine, key, issuer, issued_at, given_to, from_browser)
SELECT $1, $2, $3, $4, $6,
    CASE WHEN i.kind = 'human' AND $7 THEN CASE WHEN t.identity = $1 THEN t.issuer ELSE t.identity END END,
    CASE WHEN i.kind = 'human' AND $7 THEN CASE WHEN t.identity = $1 THEN t.issued_at WHEN t.identity <> $1 THEN now() END END,
    CASE WHEN i.kind = 'agent' AND $7 THEN t.identity END,
    i.kind = 'human' AND coalesce(t.from_browser OR t.parent IS NOT NULL, false)
FROM identities i LEFT JOIN tokens t ON t.id = $5 WHERE i.id = $1 RETURNING id

-- name: fingerprint_starting
-- Also of a token that has ended: its holder is then told so, and not that this is another room.
SELECT fingerprint FROM tokens WHERE left(fingerprint, 16) = $1
UNION ALL SELECT fingerprint FROM machines WHERE left(fingerprint, 16) = $1
UNION ALL SELECT fingerprint FROM checkers WHERE left(fingerprint, 16) = $1
UNION ALL SELECT fingerprint FROM invites WHERE left(fingerprint, 16) = $1

-- name: is_lasting
-- Whether this token, or the one that its browser was signed in from, has no end. The row lock keeps that true until we commit.
SELECT ends_at IS NULL FROM tokens
WHERE id = (SELECT coalesce(parent, id) FROM tokens WHERE id = $1 AND identity = $2) FOR SHARE

-- name: end_tokens
-- All of an identity's but $4, or the one whose id starts with $3 and its browsers. None is given longer than it had.
UPDATE tokens SET ends_at = $2
WHERE identity = $1 AND coalesce(ends_at > $2, true) AND id IS DISTINCT FROM $4::uuid
    AND (starts_with(id::text, coalesce($3, '')) OR starts_with(parent::text, $3)) RETURNING id

-- name: issued_with_key
-- The tenants of the tokens that were issued with this key. None if all of those tokens have been given an end.
SELECT DISTINCT i.tenant FROM tokens t JOIN identities i ON i.id = t.identity
WHERE t.key = $1 AND EXISTS (SELECT FROM tokens WHERE key = $1 AND ends_at IS NULL)

-- name: end_tokens_with_key
UPDATE tokens SET ends_at = $2
WHERE id = ANY (ARRAY(SELECT id FROM tokens WHERE key = $1)) OR parent = ANY (ARRAY(SELECT id FROM tokens WHERE key = $1))
RETURNING identity

-- name: admins_of
SELECT i.id, i.tenant, i.name, i.kind, NULL AS ceiling,
    EXISTS (SELECT FROM tokens WHERE identity = i.id AND coalesce(ends_at > $2, true)) AS can_sign_in
FROM identities i JOIN tenants t ON t.id = i.tenant WHERE t.name = $1 AND i.admin ORDER BY i.name

-- name: tenant_page
-- All tenants, or only the one given.
SELECT t.name, t.id, t.created_at, t.found_rooms,
    (SELECT count(*) FROM identities WHERE tenant = t.id AND removed_at IS NULL) AS identities,
    (SELECT count(*) FROM circles WHERE tenant = t.id) AS circles,
    ARRAY(SELECT name FROM identities WHERE tenant = t.id AND admin ORDER BY name LIMIT 20) AS admins,
    count(*) OVER () AS total
FROM tenants t WHERE t.id = coalesce($1, t.id) ORDER BY t.name OFFSET $2 LIMIT $3

-- name: identity_page
-- The tenant's, or with $5 only that human and her agents.
SELECT i.name, i.id, i.kind, i.admin, i.created_at, (SELECT name FROM identities WHERE id = i.human) AS human,
    (SELECT ceiling FROM tokens WHERE identity = i.id ORDER BY created_at DESC LIMIT 1) AS ceiling,
    to_jsonb(ARRAY(
        SELECT jsonb_build_object('id', left(t.id::text, 8), 'machine', m.name, 'ends_at', t.ends_at,
            'browser', t.parent IS NOT NULL)
        FROM tokens t LEFT JOIN machines m ON m.id = t.machine
        WHERE t.identity = i.id AND coalesce(t.ends_at > $4, true) ORDER BY t.created_at DESC LIMIT 20)) AS tokens,
    count(*) OVER () AS total
FROM identities i WHERE i.tenant = $1 AND i.removed_at IS NULL AND coalesce($5 IN (i.id, coalesce(i.human, i.id)), true)
ORDER BY i.name OFFSET $2 LIMIT $3

-- name: memberships
-- Which of these circles each of these identities is in.
SELECT identity, circle FROM members WHERE identity = ANY ($1::uuid[]) AND circle = ANY ($2::uuid[])

-- name: database_bytes
SELECT pg_database_size(current_database())

-- name: count_transactions
SELECT xact_commit + xact_rollback FROM pg_stat_database WHERE datname = current_database()
