-- name: tasks_between
-- Tasks of these circles whose id is in a range. Two are enough to show that a prefix is ambiguous.
SELECT circle, to_jsonb(t) || t.more AS task FROM tasks t WHERE id BETWEEN $2 AND $3 AND circle = ANY ($1::uuid[]) LIMIT 2

-- name: task_page
-- Newest first, each with how many match from the cursor on. A null filter lets all through.
SELECT t.circle, t.position, to_jsonb(t) || t.more AS task, page.total
FROM (
    SELECT id, position, count(*) OVER () AS total FROM tasks
    WHERE circle = ANY ($1::uuid[]) AND state = ANY ($2::text[]) AND spec_seq >= reads_from(circle)
        AND ($3::uuid IS NULL OR $3 IN (assignee, requester, proposer))
        AND ($4::uuid[] IS NULL OR id = ANY ($4))
        AND ($5::bigint IS NULL OR position < $5)
    ORDER BY position DESC LIMIT $6) page
JOIN tasks t USING (id) ORDER BY t.position DESC

-- name: task_history
-- A task's last entries with their words, newest first. Rulings on prompts would crowd out its steps.
SELECT e.entry, CASE WHEN e.kind = 'task.checked' THEN '{}' ELSE c.words END AS words, c.quarantined, c.before_sharing, count(*) OVER () AS total
FROM entries e LEFT JOIN shown_contents c USING (circle, seq)
WHERE e.task = $1 AND e.kind <> 'prompt.ruled' ORDER BY e.seq DESC LIMIT $2

-- name: titles
SELECT t.id, c.words::jsonb ->> 'title' AS title FROM tasks t
JOIN shown_contents c ON c.circle = t.circle AND c.seq = t.spec_seq WHERE t.circle = $1 AND t.id = ANY ($2::uuid[])

-- name: seqs_of_task
-- The first between two seqs, counted from the end if $5.
SELECT seq FROM entries WHERE task = $1 AND seq > $2 AND seq < $3 ORDER BY CASE WHEN $5 THEN -seq ELSE seq END LIMIT $4

-- name: task_steps
-- Who took a task's latest steps, and which spec to compare with: that at $2, or the last approved, or the first.
WITH steps AS (SELECT seq, kind, entry::jsonb ->> 'actor' AS actor FROM entries WHERE task = $1 AND kind <> 'task.renewed'),
specs AS (SELECT * FROM steps WHERE kind IN ('task.proposed', 'task.revised')),
approved AS (SELECT max(seq) AS seq FROM specs WHERE seq < (SELECT max(seq) FROM steps WHERE kind = 'task.approved'))
SELECT (SELECT actor FROM specs ORDER BY seq DESC LIMIT 1) AS written_by,
    (SELECT actor FROM steps WHERE kind = 'task.submitted' ORDER BY seq DESC LIMIT 1) AS delivered_by,
    (SELECT actor FROM steps WHERE kind IN ('task.rework', 'task.bounced') ORDER BY seq DESC LIMIT 1) AS returned_by,
    (SELECT max(seq) FROM steps WHERE kind = 'delegation.asked') AS delegation,
    coalesce((SELECT seq FROM specs WHERE seq = $2), approved.seq, (SELECT min(seq) FROM specs)) AS earlier_spec,
    CASE WHEN approved.seq IS NULL THEN 'first' ELSE 'approved' END AS earlier_was
FROM approved

-- name: circles_with_pools
-- Of the tenants in these partitions.
SELECT id, head FROM circles WHERE partition_of(tenant) = ANY ($1::integer[]) AND id = ANY (ARRAY(
    SELECT DISTINCT circle FROM tasks WHERE state IN ('approved', 'claimed', 'rework') AND more ->> 'pooled' = 'true'))

-- name: pools_of_tenants
SELECT id, head FROM circles c, LATERAL (
    SELECT FROM tasks WHERE circle = c.id AND state IN ('approved', 'claimed', 'rework') AND more ->> 'pooled' = 'true' LIMIT 1) pooled
WHERE tenant = ANY ($1::uuid[])
