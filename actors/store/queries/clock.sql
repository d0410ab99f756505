-- name: clock_watch
SELECT seen_at, jumps FROM clock_watch WHERE only_row

-- name: save_clock_watch
UPDATE clock_watch SET seen_at = $1, jumps = $2 WHERE only_row

-- name: circles_written_after
-- Those in the partitions $2 whose last entry is dated after $1.
SELECT c.id FROM circles c JOIN entries e ON e.circle = c.id AND e.seq = c.head
WHERE (e.entry::jsonb ->> 'at')::timestamptz > $1 AND partition_of(c.id) = ANY ($2::integer[])

-- name: forget_talks_across_circles
-- The loop watch orders them by their entries' times, so after a step back it has to count afresh.
DELETE FROM meters WHERE scope IN (SELECT id FROM tenants)

-- name: tokens_run_out
-- Those whose end is past by $2, or lies between $3 and $4, and is not yet moved back to $1.
SELECT t.id, i.tenant, i.id AS identity FROM tokens t JOIN identities i ON i.id = t.identity
WHERE ((t.ends_at > $1 AND t.ends_at <= $2) OR (t.ends_at > greatest($1, $3) AND t.ends_at <= $4))
    AND partition_of(i.tenant) = ANY ($6::integer[]) LIMIT $5

-- name: end_tokens_for_good
-- They are all of the tenant $3.
UPDATE tokens SET ends_at = $2 FROM pull_brakes($3) WHERE id = ANY ($1::uuid[])

-- name: delete_codes_run_out
-- The invites and sign-in links whose end is past by $1, or lies between $2 and $3.
WITH gone AS (DELETE FROM invites WHERE expires_at <= $1 OR (expires_at > $2 AND expires_at <= $3))
DELETE FROM links WHERE expires_at <= $1 OR (expires_at > $2 AND expires_at <= $3)
