-- name: add_invite
-- Also clears away those that have run out.
WITH swept AS (DELETE FROM invites WHERE expires_at < $8)
INSERT INTO invites (fingerprint, tenant, machine, identities, ceiling, expires_at, made_by)
VALUES ($1, $2, $3, $4, $5, $6, $7)

-- name: take_invite
-- The first to take it binds it to their key, however many try at once. With no key, nobody can take it again.
UPDATE invites SET key = coalesce($3, '') WHERE fingerprint = $1 AND expires_at > $2 AND (key IS NULL OR key = $3)
RETURNING tenant, machine, identities, ceiling

-- name: end_invites_for
DELETE FROM invites WHERE $1 = ANY (identities)

-- name: end_invites_by
DELETE FROM invites WHERE made_by = ANY ($1::uuid[])

-- name: end_invites_to
DELETE FROM invites WHERE tenant = $1 AND machine = $2

-- name: invited_identities
-- Each with the ceiling of its latest token, if it has had one.
SELECT i.id, i.name, (SELECT ceiling FROM tokens WHERE identity = i.id ORDER BY created_at DESC LIMIT 1) AS ceiling
FROM identities i WHERE i.id = ANY ($1::uuid[]) ORDER BY i.name

-- name: add_machine
INSERT INTO machines (tenant, name, joined_at) VALUES ($1, $2, $3)
ON CONFLICT (tenant, name) DO UPDATE SET joined_at = excluded.joined_at RETURNING id

-- name: machine_page
SELECT m.name, m.id, m.joined_at, m.reported_at,
    ARRAY(SELECT DISTINCT i.name FROM tokens t JOIN identities i ON i.id = t.identity WHERE t.machine = m.id
        AND coalesce(t.ends_at > now(), true) ORDER BY 1 LIMIT 50) AS identities,
    count(*) OVER () AS total
FROM machines m WHERE m.tenant = $1 ORDER BY m.name OFFSET $2 LIMIT $3
