-- name: add_link
-- Also clears away those that have run out.
WITH swept AS (DELETE FROM links WHERE expires_at < $4) INSERT INTO links VALUES ($1, $2, $3)

-- name: redeem_link
-- Deleting the link is what makes it single-use. The session lasts no longer than the token that asked for it.
WITH taken AS (DELETE FROM links WHERE fingerprint = $1 AND expires_at > $2 RETURNING token)
INSERT INTO tokens (identity, fingerprint, ceiling, parent, ends_at, issuer, issued_at, device, from_browser)
SELECT t.identity, $3, t.ceiling, t.id, least(t.ends_at, $4), t.issuer, t.issued_at, $5, t.from_browser
FROM taken JOIN tokens t ON t.id = taken.token
WHERE coalesce(t.ends_at > $2, true) RETURNING identity

-- name: end_oldest_browsers
UPDATE tokens SET ends_at = $4 WHERE id IN (
    SELECT id FROM tokens WHERE identity = $1 AND parent IS NOT NULL AND ends_at > $2 ORDER BY created_at DESC OFFSET $3)

-- name: account
SELECT
    to_jsonb(ARRAY(
        SELECT jsonb_build_object('id', left(id::text, 8), 'since', created_at, 'ends_at', ends_at, 'this', id = $2,
            'device', device)
        FROM tokens WHERE identity = $1 AND parent IS NOT NULL AND ends_at > $3 ORDER BY created_at DESC)) AS browsers,
    (SELECT to_jsonb(w) FROM (SELECT url, called_at, outcome FROM webhooks WHERE identity = $1) w) AS webhook

-- name: set_webhook
WITH removed AS (DELETE FROM webhooks WHERE identity = $1 AND $2::text IS NULL)
INSERT INTO webhooks (identity, url, link) SELECT $1, $2, $3 WHERE $2 IS NOT NULL
ON CONFLICT (identity) DO UPDATE SET url = $2, link = $3, told = '{}', called_at = NULL, outcome = NULL

-- name: end_orphaned_webhook
-- If its human has no token left. It must not come back with a later one.
DELETE FROM webhooks
WHERE identity = $1 AND NOT EXISTS (SELECT FROM tokens WHERE identity = $1 AND coalesce(ends_at > $2, true))

-- name: webhooks
-- Of the humans who can still sign in.
SELECT w.*, i.name, i.tenant, i.owner FROM webhooks w JOIN identities i ON i.id = w.identity
WHERE EXISTS (SELECT FROM tokens WHERE identity = i.id AND coalesce(ends_at > $1, true))

-- name: webhook_called
UPDATE webhooks SET told = $2, called_at = $3, outcome = $4 WHERE identity = $1

-- name: tenants_with_more_waiting
-- Those in whose queues time alone put something between $1 and $2: an ask older than $3, or a proposal to adopt.
SELECT DISTINCT unnest(array_remove(ARRAY[tenant, partner], NULL)) FROM circles WHERE id = ANY (ARRAY(
    SELECT circle FROM open_asks WHERE at > $1::timestamptz - $3::interval AND at <= $2::timestamptz - $3
    UNION SELECT id FROM circles, jsonb_each(tensions) WHERE tensions <> '{}'
        AND (value #>> '{proposal,consent_ends_at}')::timestamptz BETWEEN $1 AND $2))
