-- name: keychains
-- In the shape of `Keychain`, with those of the nonces in $2 that are spent.
SELECT i.id, jsonb_build_object(
    'passkeys', ARRAY(SELECT to_jsonb(p) FROM passkeys p WHERE human = i.id ORDER BY added_at),
    'recovered_s', extract(epoch FROM i.recovered_at)::bigint,
    'spent', ARRAY(SELECT nonce FROM spent_nonces WHERE nonce = ANY ($2::text[]))) AS keychain
FROM identities i WHERE i.id = ANY ($1::uuid[])

-- name: spend_nonce
INSERT INTO spent_nonces VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING true

-- name: sweep_nonces
DELETE FROM spent_nonces WHERE at < $1

-- name: passkeys_of
SELECT id, key, origin, device, added_at FROM passkeys WHERE human = $1 ORDER BY added_at

-- name: terminals_of
SELECT DISTINCT m.name FROM tokens t LEFT JOIN machines m ON m.id = t.machine
WHERE t.identity = $1 AND t.parent IS NULL AND coalesce(t.ends_at > $2, true) ORDER BY 1 LIMIT $3

-- name: may_enrol
SELECT true FROM enrolments WHERE token = $1 AND expires_at > $2

-- name: take_enrolment
DELETE FROM enrolments WHERE token = $1 AND expires_at > $2 RETURNING vouched

-- name: add_passkey
-- The session counts as signed in by the passkey from now on, so removing a lost phone's passkey signs that phone out.
WITH session AS (UPDATE tokens SET passkey = $1 WHERE id = $2 RETURNING *)
INSERT INTO passkeys (id, human, key, origin, device, ceiling, issuer, issued_at, added_at)
SELECT $1, identity, $3, $4, device, ceiling, issuer, issued_at, $5 FROM session
ON CONFLICT DO NOTHING RETURNING device, added_at

-- name: remove_passkeys
-- With the sessions that they signed in, and whatever they may have signed that has not been used yet.
WITH removed AS (DELETE FROM passkeys WHERE human = $1 AND id = coalesce($2, id) RETURNING id),
sessions AS (UPDATE tokens SET ends_at = $3 WHERE identity = $1 AND passkey IN (TABLE removed)),
links AS (DELETE FROM links WHERE vouched AND token IN (SELECT id FROM tokens WHERE identity = $1)),
enrolments AS (DELETE FROM enrolments WHERE vouched AND token IN (SELECT id FROM tokens WHERE identity = $1))
SELECT count(*) FROM removed

-- name: mark_recovery
UPDATE identities i SET recovered_at = $3 FROM tenants t
WHERE t.id = i.tenant AND i.name = $1 AND i.kind = 'human' AND i.removed_at IS NULL
    AND coalesce(t.name = $2, t.id = (SELECT tenant FROM identities WHERE owner))
    AND EXISTS (SELECT FROM passkeys WHERE human = i.id)
RETURNING i.id, i.tenant

-- name: human_with_passkey
SELECT human FROM passkeys WHERE id = $1

-- name: begin_passkey_session
-- The session hangs on one of her terminal's tokens, as a link's does. So revoking those shuts a passkey out too.
INSERT INTO tokens (identity, fingerprint, ceiling, parent, ends_at, issuer, issued_at, device, from_browser, passkey)
SELECT t.identity, $2, ARRAY(SELECT unnest(t.ceiling) INTERSECT SELECT unnest(p.ceiling)), t.id, $3, p.issuer, p.issued_at, $4,
    t.from_browser, p.id
FROM passkeys p JOIN tokens t ON t.identity = p.human AND t.parent IS NULL AND t.ends_at IS NULL
WHERE p.id = $1 AND p.ceiling IS NOT NULL
ORDER BY cardinality(t.ceiling) DESC, t.created_at DESC LIMIT 1 RETURNING id, identity

-- name: ask_for_touch
-- Returns nothing if she has too many already.
WITH swept AS (DELETE FROM touches WHERE human = $1 AND expires_at < $5)
INSERT INTO touches (human, fingerprint, statement, expires_at) SELECT $1, $2, $3, $4
WHERE (SELECT count(*) FROM touches WHERE human = $1 AND expires_at >= $5 AND assertion IS NULL) < $6 RETURNING id

-- name: touch_of
SELECT statement, fingerprint, assertion FROM touches WHERE id = $1 AND human = $2 AND expires_at > $3

-- name: give_touch
UPDATE touches SET assertion = $2 WHERE id = $1
