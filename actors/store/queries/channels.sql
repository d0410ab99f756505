-- name: set_webhook
-- A new one has a new id, so that the outcome of a call to the old one is not taken for its own.
WITH removed AS (DELETE FROM channels WHERE identity = $1 AND browser IS NULL AND $2::text IS NULL)
INSERT INTO channels (identity, url, link, format) SELECT $1, $2, $3, $4 WHERE $2 IS NOT NULL
ON CONFLICT (identity) WHERE browser IS NULL DO UPDATE
SET id = excluded.id, url = $2, link = $3, format = $4, told = '{}', called_at = NULL, outcome = NULL, failures = 0,
    retry_at = NULL

-- name: end_push
-- That of this session, and any that an earlier session of the same browser made. Returns what $1 was told by those.
WITH ended AS (DELETE FROM channels WHERE browser = $2 OR (browser IS NOT NULL AND url = $3) RETURNING identity, told)
SELECT told FROM ended WHERE identity = $1

-- name: add_push
INSERT INTO channels (identity, browser, url, link, keys, told, format) VALUES ($1, $2, $3, $4, $5, $6, 'push')
ON CONFLICT (browser) DO NOTHING

-- name: end_orphaned_webhook
-- That of each of these humans who has no token left. It must not come back with a later one.
DELETE FROM channels c WHERE identity = ANY ($1::uuid[])
    AND NOT EXISTS (SELECT FROM tokens WHERE identity = c.identity AND coalesce(ends_at > $2, true))

-- name: end_channel
DELETE FROM channels WHERE id = $1

-- name: humans_with_channels
-- Those in the partitions $2; with $3, only among these identities or in these tenants.
-- Also clears away their subscriptions whose sessions have ended.
WITH humans AS (
    SELECT identity FROM (
        SELECT identity FROM channels WHERE $3::uuid[] IS NULL
        UNION SELECT identity FROM channels WHERE identity = ANY ($3 || ARRAY(
            SELECT id FROM identities WHERE tenant = ANY ($3) AND kind = 'human'))) named
    WHERE partition_of(identity) = ANY ($2::integer[])
), swept AS (
    DELETE FROM channels c
    WHERE identity = ANY (ARRAY(TABLE humans)) AND (SELECT ends_at FROM tokens WHERE id = c.browser) <= $1)
SELECT i.id, i.name, i.tenant, ARRAY(SELECT circle::text FROM members WHERE identity = i.id) AS circles
FROM identities i WHERE i.id = ANY (ARRAY(TABLE humans))

-- name: has_work_that_can_stall
-- Whether one of this human's circles has an open task that has been approved.
SELECT true FROM members m, LATERAL (SELECT FROM tasks WHERE circle = m.circle AND open AND state <> 'proposed' LIMIT 1) work
WHERE m.identity = $1 LIMIT 1

-- name: channels_of
-- The webhook first, if she can still sign in. Then the subscription of each browser that is signed in.
SELECT c.*, i.owner, i.tenant, session.device, session.ends_at
FROM channels c JOIN identities i ON i.id = c.identity LEFT JOIN tokens session ON session.id = c.browser
WHERE c.identity = $1 AND EXISTS (
    SELECT FROM tokens WHERE identity = $1 AND id = coalesce(c.browser, id) AND coalesce(ends_at > $2, true))
ORDER BY c.browser NULLS FIRST

-- name: begin_call
-- Returns nothing if another call has begun since the one at $2.
UPDATE channels SET called_at = $3, told = $4, outcome = $5 WHERE id = $1 AND called_at IS NOT DISTINCT FROM $2
RETURNING true

-- name: end_call
UPDATE channels SET told = $3, outcome = $4, failures = $5, retry_at = $6 WHERE id = $1 AND called_at = $2

-- name: keep_push_key
-- Returns the private key: this one, unless there was one already.
INSERT INTO push_key (private, public) VALUES ($1, $2) ON CONFLICT (only_one) DO UPDATE SET only_one = true
RETURNING private

-- name: public_push_key
SELECT public FROM push_key

-- name: tenants_with_more_waiting
-- Those in whose queues time alone put something between $1 and $2: an ask older than $3, or a proposal to adopt.
SELECT DISTINCT unnest(array_remove(ARRAY[tenant, partner], NULL)) FROM circles WHERE id = ANY (ARRAY(
    SELECT circle FROM open_asks WHERE at > $1::timestamptz - $3::interval AND at <= $2::timestamptz - $3
    UNION SELECT id FROM circles, jsonb_each(tensions) WHERE tensions <> '{}'
        AND (value #>> '{proposal,consent_ends_at}')::timestamptz BETWEEN $1 AND $2))
    AND array_position($4::integer[], partition_of(id)) IS NOT NULL  -- `= ANY` would invite a scan of those partitions
