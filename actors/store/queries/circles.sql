-- name: circles
-- Whole circles, in the shape of `Circle`: members, custom roles, reservations, open tasks, their predecessors and steps.
SELECT jsonb_build_object(
    'id', c.id, 'tenant', c.tenant, 'name', c.name, 'head', c.head, 'head_hash', c.head_hash, 'policy', c.policy,
    'found', c.found, 'closed', c.closed, 'archived', c.archived, 'tensions', c.tensions, 'checkers', c.checkers,
    'sharing', CASE WHEN c.partner IS NOT NULL THEN
        jsonb_build_object('tenant', c.partner, 'home', tenant_name(c.tenant), 'partner', tenant_name(c.partner),
            'since', shared_at(c.id), 'guests', ARRAY(
                SELECT DISTINCT entry::jsonb #>> '{data,identity}' FROM entries
                WHERE circle = c.id AND kind = 'role.assigned' AND seq > shared_at(c.id) AND entry::jsonb -> 'data' ? 'tenant'))
        END,
    'reservations', (
        SELECT coalesce(jsonb_object_agg(seq, to_jsonb(r) || words::jsonb), '{}')
        FROM reservations r JOIN shown_contents USING (circle, seq) WHERE circle = c.id AND words IS NOT NULL),
    'custom_roles', (SELECT coalesce(jsonb_object_agg(r.id, r), '{}') FROM roles r WHERE r.circle = c.id),
    'members', (
        SELECT coalesce(jsonb_object_agg(
            i.id, as_member(i, c.tenant, c.partner IS NOT NULL) || jsonb_build_object('roles', m.roles,
                'name', m.name || CASE WHEN c.partner IS NULL THEN '' ELSE '@' || tenant_name(i.tenant) END)), '{}')
        FROM members m JOIN identities i ON i.id = m.identity WHERE m.circle = c.id),
    'tasks', (
        SELECT coalesce(jsonb_object_agg(t.id, to_jsonb(t) || t.more), '{}') FROM tasks t
        WHERE t.id = ANY (ARRAY(SELECT unnest(o.depends_on || o.id || ARRAY(SELECT jsonb_array_elements_text(o.more -> 'steps')::uuid))
            FROM tasks o WHERE o.circle = c.id AND o.open)))
) AS circle
FROM circles c WHERE c.id = ANY ($1::uuid[]) ORDER BY c.name

-- name: prepare_batch
-- What every batch needs first: how far the circle is, the brakes, and the receipts of any copies and retries.
-- Keys are looked up one by one: given `= ANY`, a plan made on a small table reads all of the circle's receipts.
SELECT c.head, c.commits, brakes(c.tenant, $4, $5) AS brakes, last_braked(ARRAY[c.tenant, c.partner]) AS braked, (
    SELECT jsonb_agg(r) FROM (
        SELECT * FROM receipts WHERE command = ANY ($2::uuid[])
        UNION ALL SELECT found.* FROM unnest($3::uuid[]) AS wanted (key),
            LATERAL (SELECT * FROM receipts WHERE circle = $1 AND key = wanted.key LIMIT 1) found) r
) AS receipts
FROM circles c WHERE c.id = $1

-- name: look_up
-- What a batch refers to: entries by seq and those that they reply to, tasks by a range of ids, identities by name,
-- and the words of them all. With $6 also the specs of open tasks; with $8 the reserved paths and the open proposals.
-- With $7 what an erasure needs: all entries of the tasks, and those that may be copies (see rules/copies.py).
WITH named AS (
    SELECT t.* FROM unnest($3::uuid[], $4::uuid[]) AS ref (low, high),
    LATERAL (SELECT * FROM tasks WHERE id BETWEEN ref.low AND ref.high AND circle = $1 LIMIT 2) t
), erased_tasks AS (
    SELECT id, from_ask FROM named WHERE $7
    UNION SELECT jsonb_array_elements_text(more -> 'steps')::uuid, NULL FROM named WHERE $7
    UNION SELECT t.id, t.from_ask FROM entries e JOIN tasks t ON t.id = e.task
    WHERE $7 AND e.circle = $1 AND e.seq = ANY ($2::bigint[])
), related AS (
    SELECT from_ask AS seq FROM erased_tasks
    UNION SELECT seq FROM entries WHERE $7 AND task = ANY (ARRAY(
        SELECT id FROM erased_tasks
        UNION SELECT id FROM tasks WHERE circle = $1 AND from_ask = ANY ($2 || ARRAY(SELECT from_ask FROM erased_tasks))))
    UNION SELECT seq FROM artifacts WHERE $7 AND id = ANY (ARRAY(SELECT id FROM artifacts WHERE circle = $1 AND seq = ANY ($2)))
)
SELECT
    (SELECT jsonb_agg(entry::jsonb) FROM entries WHERE circle = $1 AND seq = ANY ($2 || ARRAY(TABLE related) || ARRAY(
        SELECT (entry::jsonb #>> '{data,reply_to}')::bigint FROM entries WHERE circle = $1 AND seq = ANY ($2)))
    ) AS entries,
    (SELECT jsonb_agg(jsonb_build_array(seq, e.task, c.quarantined)) FROM shown_contents c JOIN entries e USING (circle, seq)
        WHERE circle = $1 AND seq = ANY ($2 || ARRAY(TABLE related))
    ) AS stored,
    (SELECT jsonb_agg(to_jsonb(named) || named.more) FROM named) AS tasks,
    (SELECT jsonb_agg(as_member(i, c.tenant, c.partner IS NOT NULL))
        FROM circles c JOIN identities i ON i.tenant = ANY (ARRAY[c.tenant, c.partner])
        WHERE c.id = $1 AND i.name = ANY ($5::text[]) AND i.removed_at IS NULL
    ) AS identities,
    (SELECT jsonb_object_agg(seq, words) FROM shown_contents WHERE circle = $1 AND NOT quarantined AND seq = ANY ($2 || ARRAY(
        SELECT unnest(ARRAY[spec_seq, note_seq, rework_seq]) FROM named
        UNION SELECT jsonb_array_elements_text(more -> 'progress')::bigint FROM named
        UNION SELECT spec_seq FROM tasks WHERE id = ANY (ARRAY(  -- a change of a proposed step rewrites its plan
            SELECT unnest(p.id || ARRAY(SELECT jsonb_array_elements_text(p.more -> 'steps')::uuid)) FROM tasks p
            WHERE p.state = 'proposed' AND p.id = ANY (ARRAY(SELECT coalesce((more ->> 'plan')::uuid, id) FROM named))))
        UNION SELECT spec_seq FROM tasks WHERE $6 AND circle = $1 AND open
        UNION SELECT seq FROM reservations WHERE $8 AND circle = $1
        UNION SELECT (value #>> '{proposal,seq}')::bigint FROM circles, jsonb_each(tensions) WHERE $8 AND id = $1))
    ) AS words

-- name: commit_batch
SELECT commit_batch($1)

-- name: add_circle
INSERT INTO circles (id, tenant, name) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING id

-- name: count_circles
SELECT count(*) FROM circles WHERE tenant = $1 AND NOT found

-- name: circle_counts
SELECT c.id,
    (SELECT count(*) FROM members WHERE circle = c.id) AS members,
    (SELECT count(*) FROM members m JOIN identities i ON i.id = m.identity WHERE circle = c.id AND i.kind = 'agent') AS agents,
    (SELECT count(*) FROM tasks WHERE circle = c.id AND open) AS open_tasks
FROM unnest($1::uuid[]) AS c (id)

-- name: circles_with_open_tasks
SELECT DISTINCT circle FROM tasks WHERE circle = ANY ($1::uuid[]) AND open

-- name: circles_with_tensions
SELECT id FROM circles WHERE id = ANY ($1::uuid[]) AND tensions <> '{}'

-- name: circles_with_claims_due
SELECT DISTINCT circle FROM tasks WHERE expires_at <= $1 AND partition_of(circle) = ANY ($2::integer[]) LIMIT 200

-- name: receipt_by_key
SELECT jsonb_agg(r) FROM receipts r WHERE circle = $1 AND key = $2

-- name: add_receipt
INSERT INTO receipts SELECT * FROM jsonb_populate_record(NULL::receipts, $1)

-- name: sweep_receipts
WITH swept AS (
    DELETE FROM receipts WHERE command = ANY (ARRAY(SELECT command FROM receipts WHERE expires_at < $1 LIMIT $2))
    RETURNING 1)
SELECT count(*) FROM swept

-- name: live_reservations
SELECT r.circle, r.holder, c.words::jsonb -> 'paths' AS paths, r.shared, r.claim AS task, r.expires_at
FROM reservations r JOIN shown_contents c USING (circle, seq)
WHERE r.circle = ANY ($1::uuid[]) AND r.expires_at > $2 AND c.words IS NOT NULL ORDER BY r.circle, r.seq LIMIT $3

-- name: circle_names_taken
SELECT name FROM circles WHERE tenant = (SELECT tenant FROM circles WHERE id = $1) AND name = ANY ($2::text[]) AND id <> $1

-- name: count_open_asks
SELECT count(*) FROM open_asks WHERE circle = $1

-- name: recent_claims
-- The last posts of the kind claim.
SELECT e.entry::jsonb AS entry, c.words FROM (
    SELECT * FROM entries WHERE circle = $1 AND kind = 'post.claim' ORDER BY seq DESC LIMIT $2) e
JOIN shown_contents c USING (circle, seq) WHERE c.words IS NOT NULL

-- name: circle_of_key
SELECT found.circle FROM unnest($1::uuid[]) AS mine (circle),
LATERAL (SELECT circle FROM receipts WHERE circle = mine.circle AND key = $2 LIMIT 1) found

-- name: circles_with_seq
-- For each of these circles that has this seq: whether it is a post or a tension, and whether it points at the identity $3.
SELECT circle, kind LIKE 'post.%' OR kind = 'tension.raised' AS is_post,
    EXISTS (SELECT FROM inbox WHERE circle = e.circle AND seq = $2 AND identity = $3) AS pointed
FROM entries e WHERE circle = ANY ($1::uuid[]) AND seq = $2

-- name: await_standby
-- A lock is the smallest write. Like any write, it commits only once a synchronous standby has all that came before.
SELECT id FROM circles WHERE id = $1 FOR KEY SHARE
