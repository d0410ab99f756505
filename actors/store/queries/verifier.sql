-- name: name_signer
-- Returns the name that holds, which is $1 only for the first to ask.
INSERT INTO signer (name) VALUES ($1) ON CONFLICT (only_row) DO UPDATE SET name = signer.name RETURNING name

-- name: verification
SELECT c.id AS circle, c.tenant, c.partner, c.name, c.head, c.head_hash, coalesce(v.size, 0) AS size, v.note, v.checked_at,
    v.full_at, v.fault_seq, v.fault, v.failed_at,
    (SELECT encode(hash, 'hex') FROM entries WHERE circle = c.id AND kind = 'circle.restored' ORDER BY seq DESC LIMIT 1) AS fork
FROM circles c LEFT JOIN verifications v ON v.circle = c.id WHERE c.id = $1

-- name: circles_to_verify
-- In the partitions $1, the longest unchecked first: those that have moved; or with the time $2, those due a full check.
-- That is due after a day, or after a day for each $3 entries that the last one read.
SELECT c.id FROM circles c LEFT JOIN verifications v ON v.circle = c.id
WHERE partition_of(c.id) = ANY ($1::integer[]) AND CASE
    WHEN $2::timestamptz IS NULL THEN v.fault IS NULL AND v.size IS DISTINCT FROM c.head
    ELSE coalesce(v.full_at < $2 - interval '1 day' * greatest(v.full_size / $3::float, 1), true) END
ORDER BY CASE WHEN $2 IS NULL THEN v.checked_at ELSE v.full_at END NULLS FIRST LIMIT $4

-- name: count_faults
SELECT count(*) FROM verifications WHERE fault IS NOT NULL

-- name: faults_in
SELECT circle, fault_seq, fault, failed_at FROM verifications WHERE circle = ANY ($1::uuid[]) AND fault IS NOT NULL

-- name: verified
-- Only a full check, which is given as $5, clears a fault.
INSERT INTO verifications AS v (circle, size, note, checked_at, full_at, full_size)
VALUES ($1, $2, $3, $4, $5, CASE WHEN $5::timestamptz IS NULL THEN 0 ELSE $2::bigint END)
ON CONFLICT (circle) DO UPDATE SET
    size = CASE WHEN $5 IS NULL THEN greatest(v.size, $2) ELSE $2 END,
    note = CASE WHEN v.size > $2 AND v.fault IS NULL THEN v.note ELSE coalesce($3, v.note) END,
    checked_at = $4, full_at = coalesce($5, v.full_at), full_size = CASE WHEN $5 IS NULL THEN v.full_size ELSE $2 END,
    fault = CASE WHEN $5 IS NULL THEN v.fault END

-- name: verification_failed
-- The first finding stands, since it was made closest to the cause.
INSERT INTO verifications AS v (circle, fault_seq, fault, failed_at, checked_at, full_at) VALUES ($1, $2, $3, $4, $4, $4)
ON CONFLICT (circle) DO UPDATE SET checked_at = $4, full_at = $4, full_size = 0, fault = coalesce(v.fault, $3),
    fault_seq = CASE WHEN v.fault IS NULL THEN $2 ELSE v.fault_seq END,
    failed_at = CASE WHEN v.fault IS NULL THEN $4 ELSE v.failed_at END

-- name: links_after
-- With what is in quarantine, which is checked like all else.
-- Given a plain join, the planner may read all of the circle's content for each page. `LIMIT 1` makes it look each row up.
SELECT e.seq, e.entry, encode(e.hash, 'hex') AS hash, encode(c.salt, 'hex') AS salt, c.words
FROM (SELECT * FROM entries WHERE circle = $1 AND seq > $2 ORDER BY seq LIMIT $3) e
LEFT JOIN LATERAL (SELECT * FROM contents WHERE circle = $1 AND seq = e.seq LIMIT 1) c ON true ORDER BY e.seq

-- name: save_subtrees
-- Returns where the first one starts that was not stored just so.
WITH saved AS (
    INSERT INTO subtrees AS s SELECT $1, * FROM unnest($2::bigint[], $3::bigint[], $4::bytea[]) AS grown (start, width, hash)
    -- A conflict would lock the row, which makes a write of every full check.
    WHERE hash IS DISTINCT FROM (SELECT hash FROM subtrees WHERE (circle, start, width) = ($1, grown.start, grown.width))
    ON CONFLICT (circle, start, width) DO UPDATE SET hash = excluded.hash WHERE s.hash <> excluded.hash
    RETURNING start, width)
SELECT start FROM saved ORDER BY start + width, width LIMIT 1

-- name: subtrees
-- Stored subtrees by start and width, and single entries' hashes, by seq, with a width of 0.
SELECT start, width, hash FROM unnest($2::bigint[], $3::bigint[]) AS wanted (start, width),
LATERAL (SELECT hash FROM subtrees WHERE (circle, start, width) = ($1, wanted.start, wanted.width) LIMIT 1) stored
UNION ALL SELECT seq - 1, 0, hash FROM entries WHERE circle = $1 AND seq = ANY ($4::bigint[])

-- name: tasks_by_id
-- By id alone, or the planner may read all of the circle's tasks for each page.
SELECT to_jsonb(t) || t.more FROM unnest($2::uuid[]) AS wanted (id), LATERAL (SELECT * FROM tasks WHERE id = wanted.id LIMIT 1) t
WHERE t.circle = $1

-- name: count_tasks
SELECT count(*) FROM tasks WHERE circle = $1

-- name: task_proof_seqs
-- The circle's first entry and its last renaming; since the task's last spec, its last entry of each kind; and for each
-- actor, and whoever issued that actor's token: the entries that name them at that step, and their last change.
WITH steps AS (
    SELECT DISTINCT ON (kind) seq, entry::jsonb ->> 'actor' AS actor, entry::jsonb #>> '{data,issuer}' AS issuer
    FROM entries
    WHERE task = $2 AND seq >= $3 AND kind = ANY ($4::text[]) ORDER BY kind, seq DESC
), namings AS (
    SELECT seq, kind, entry::jsonb #>> '{data,identity}' AS who FROM entries
    WHERE circle = $1 AND kind IN ('role.assigned', 'member.renamed', 'member.removed'))
SELECT seq FROM (
    SELECT 1::bigint AS seq UNION SELECT seq FROM steps
    UNION SELECT max(seq) FROM entries WHERE circle = $1 AND kind = 'circle.renamed'
    UNION SELECT unnest(ARRAY[
        coalesce(max(n.seq) FILTER (WHERE n.kind = 'role.assigned' AND n.seq < steps.seq), min(n.seq)),
        max(n.seq) FILTER (WHERE n.kind = 'member.renamed' AND n.seq < steps.seq),
        max(n.seq) FILTER (WHERE n.kind = 'member.renamed'), max(n.seq) FILTER (WHERE n.kind = 'member.removed')])
    FROM steps JOIN namings n ON n.who IN (steps.actor, steps.issuer) GROUP BY steps.seq, n.who) wanted
WHERE seq IS NOT NULL ORDER BY 1
