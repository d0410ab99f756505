-- name: add_invite
INSERT INTO invites (fingerprint, tenant, machine, identities, ceiling, expires_at, made_by, human)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8)

-- name: take_invite
-- The first to take it binds it to their key, however many try at once. With no key, nobody can take it again.
-- It is void once the token that made it has ended or been replaced, or a stolen token would live on through it.
UPDATE invites SET key = coalesce($3, '') WHERE fingerprint = $1 AND expires_at > $2 AND (key IS NULL OR key = $3)
    AND NOT EXISTS (
        SELECT FROM tokens t JOIN tokens terminal ON terminal.id = coalesce(t.parent, t.id)
        WHERE t.id = made_by AND (t.ends_at <= $2 OR terminal.ends_at IS NOT NULL))
RETURNING tenant, machine, identities, ceiling, made_by, human

-- name: label_invite
UPDATE invites SET machine = $2 WHERE fingerprint = $1

-- name: signed_in_with
-- The human whose valid token has this fingerprint.
SELECT i.id, i.name FROM tokens t JOIN identities i ON i.id = t.identity WHERE t.fingerprint = $1 AND coalesce(t.ends_at > $2, true)

-- name: claim_machine
-- Gives the machine whose sensor has this fingerprint to a human, and returns its label.
UPDATE machines SET human = $3 WHERE tenant = $1 AND fingerprint = $2 RETURNING name

-- name: free_label
SELECT label FROM generate_series(1, $3::integer) AS number,
LATERAL (SELECT left($2, 28) || '-' || number AS label) each
WHERE NOT EXISTS (SELECT FROM machines WHERE tenant = $1 AND name = label) ORDER BY number LIMIT 1

-- name: count_machines_of
SELECT count(*) FROM machines WHERE human = $1

-- name: end_invites_for
DELETE FROM invites WHERE $1 = ANY (identities)

-- name: end_invites_to
DELETE FROM invites WHERE tenant = $1 AND machine = $2

-- name: invited_identities
-- Each with the ceiling of its latest token, if it has had one from anything but the request with the key $2.
SELECT i.id, i.name, i.kind, (
    SELECT ceiling FROM tokens WHERE identity = i.id AND coalesce(key <> $2, true) ORDER BY created_at DESC LIMIT 1) AS ceiling
FROM identities i WHERE i.id = ANY ($1::uuid[]) AND i.removed_at IS NULL ORDER BY i.name

-- name: add_machine
-- Returns nothing if the label is another human's machine's.
INSERT INTO machines (tenant, name, joined_at, human) VALUES ($1, $2, $3, $4)
ON CONFLICT (tenant, name) DO UPDATE SET joined_at = excluded.joined_at, enrolled_at = now() WHERE machines.human = $4 RETURNING id

-- name: machine_page
-- The tenant's, or with $4 only that human's.
SELECT m.name, m.id, (SELECT name FROM identities WHERE id = m.human) AS human, m.joined_at, m.reported_at,
    ARRAY(SELECT DISTINCT i.name FROM tokens t JOIN identities i ON i.id = t.identity WHERE t.machine = m.id
        AND i.kind = 'agent' AND coalesce(t.ends_at > now(), true) ORDER BY 1 LIMIT 50) AS identities,
    count(*) OVER () AS total
FROM machines m WHERE m.tenant = $1 AND m.human = coalesce($4, m.human) ORDER BY m.name OFFSET $2 LIMIT $3
