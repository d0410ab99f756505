-- name: seqs_of_kinds
-- The first seqs of these kinds between two seqs, counted from the end if $6. Only one branch runs, on the index.
-- With $7, only that actor's. An entry's bytes begin with its actor, since its keys are sorted.
SELECT seq FROM unnest($2::text[]) AS wanted (kind), LATERAL (
    (SELECT seq FROM entries WHERE NOT $6 AND circle = $1 AND kind = wanted.kind AND seq > $3 AND seq < $4
        AND starts_with(entry, '{"actor":"' || coalesce($7, '')) ORDER BY seq LIMIT $5)
    UNION ALL
    (SELECT seq FROM entries WHERE $6 AND circle = $1 AND kind = wanted.kind AND seq > $3 AND seq < $4
        AND starts_with(entry, '{"actor":"' || coalesce($7, '')) ORDER BY seq DESC LIMIT $5)) found
ORDER BY CASE WHEN $6 THEN -seq ELSE seq END LIMIT $5

-- name: seqs_of_thread
-- The same for the thread that holds seq $7; here the kind is optional.
WITH root AS (SELECT coalesce(thread, seq) AS seq FROM entries WHERE circle = $1 AND seq = $7)
SELECT seq FROM (
    SELECT e.seq, e.kind FROM entries e, root WHERE e.circle = $1 AND e.seq = root.seq
    UNION ALL SELECT e.seq, e.kind FROM entries e, root WHERE e.circle = $1 AND e.thread = root.seq) thread
WHERE kind = coalesce($2, kind) AND seq > $3 AND seq < $4
ORDER BY CASE WHEN $6 THEN -seq ELSE seq END LIMIT $5

-- name: entries_at
-- Entries with their words, in the order asked for.
SELECT e.entry, c.words, c.quarantined, c.before_sharing FROM unnest($2::bigint[]) WITH ORDINALITY AS wanted (seq, place)
JOIN entries e ON e.circle = $1 AND e.seq = wanted.seq LEFT JOIN shown_contents c ON c.circle = $1 AND c.seq = wanted.seq
ORDER BY wanted.place

-- name: words_at
-- Content by circle and seq, given as two arrays of the same length.
SELECT c.circle, c.seq, c.words FROM unnest($1::uuid[], $2::bigint[]) AS wanted (circle, seq)
JOIN shown_contents c USING (circle, seq) WHERE c.words IS NOT NULL

-- name: export_page
-- As many links after a seq as fit in $5 bytes; always at least one.
SELECT seq, entry, hash, salt, words, before_sharing FROM (
    SELECT e.seq, e.entry, encode(e.hash, 'hex') AS hash, encode(c.salt, 'hex') AS salt, c.words, c.before_sharing,
        sum(octet_length(e.entry) + coalesce(octet_length(c.words), 0) + 200)
            OVER (ORDER BY e.seq ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS bytes_before
    FROM (SELECT * FROM entries WHERE circle = $1 AND seq > $2 AND seq <= $3 ORDER BY seq LIMIT $4) e
    LEFT JOIN LATERAL (SELECT * FROM shown_contents WHERE circle = $1 AND seq = e.seq LIMIT 1) c ON true) page
WHERE coalesce(bytes_before, 0) < $5 ORDER BY seq

-- name: asks_by
-- An identity's own open asks in these circles, newest first, each with how many there are in all.
SELECT circle, seq, at, count(*) OVER () AS total FROM shown_asks
WHERE author = $1 AND circle = ANY ($2::uuid[]) ORDER BY at DESC, seq DESC LIMIT $3

-- name: asks_waiting_for
-- Asks that point at a human, and, in the circles that they lead, anyone else's that have been open since before $4.
-- Here and below, the last argument may list the only authors wanted. They are compared as text, since the planner
-- may test entries whose actor is `system`.
SELECT circle, seq, author, at, count(*) OVER () AS total FROM (
    SELECT i.circle, i.seq, e.entry::jsonb ->> 'actor' AS author, i.at
    FROM inbox i JOIN entries e USING (circle, seq)
    WHERE i.identity = $1 AND i.reason = 'ask' AND i.circle = ANY ($2::uuid[])
    UNION SELECT circle, seq, author::text, at FROM shown_asks WHERE circle = ANY ($3::uuid[]) AND at <= $4 AND author <> $1
) asks WHERE coalesce(author = ANY ($6::text[]), true) ORDER BY at, seq LIMIT $5

-- name: posts_to_read
-- Notes, handoffs and answers that point at a human.
SELECT i.id, i.circle, i.seq, i.reason, e.entry::jsonb ->> 'actor' AS author, i.at, count(*) OVER () AS total
FROM inbox i JOIN entries e USING (circle, seq)
WHERE i.identity = $1 AND i.reason IN ('note', 'handoff', 'answer') AND i.circle = ANY ($2::uuid[])
    AND coalesce(e.entry::jsonb ->> 'actor' = ANY ($4::text[]), true)
ORDER BY i.at, i.seq LIMIT $3

-- name: links_at
-- Links as an export has them, in the order asked for, each with the hash before it and what became of its thread.
SELECT e.seq, e.thread, e.entry, encode(e.hash, 'hex') AS hash, encode(c.salt, 'hex') AS salt, c.words, c.quarantined,
    c.before_sharing, (SELECT encode(hash, 'hex') FROM entries WHERE circle = $1 AND seq = e.seq - 1) AS hash_before,
    (SELECT count(*) FROM entries WHERE circle = $1 AND thread = e.seq) AS replies,
    EXISTS (SELECT FROM shown_asks WHERE circle = $1 AND seq = e.seq) AS open
FROM unnest($2::bigint[]) WITH ORDINALITY AS wanted (seq, place) JOIN entries e ON e.circle = $1 AND e.seq = wanted.seq
LEFT JOIN shown_contents c ON c.circle = $1 AND c.seq = wanted.seq ORDER BY wanted.place

-- name: role_names
-- Of all the custom roles that the circle has had.
SELECT DISTINCT e.entry::jsonb #>> '{data,role}' AS id, c.words::jsonb ->> 'name' AS name
FROM entries e JOIN shown_contents c USING (circle, seq)
WHERE e.circle = $1 AND e.kind = 'role.defined' AND c.words IS NOT NULL

-- name: quarantine_of_tenant
-- The one statement that reads quarantined words. It gives only those that the tenant $2 moderates: in a shared circle,
-- the guests' own since the sharing, and for the host all the others.
SELECT c.circle, c.seq, c.words, c.quarantined_at, e.entry, count(*) OVER () AS total
FROM contents c JOIN entries e USING (circle, seq) JOIN circles here ON here.id = c.circle
WHERE c.circle = ANY ($1::uuid[]) AND c.quarantined_at IS NOT NULL AND $2::uuid = CASE
    WHEN here.partner = (SELECT tenant FROM identities WHERE id = (e.entry::jsonb ->> 'actor')::uuid)
        AND c.seq > shared_at(c.circle) THEN here.partner
    ELSE here.tenant END AND coalesce(e.entry::jsonb ->> 'actor' = ANY ($5::text[]), true)
ORDER BY c.quarantined_at, c.seq OFFSET $3 LIMIT $4
