-- name: tasks_between
-- Tasks of these circles whose id is in a range. Two are enough to show that a prefix is ambiguous.
SELECT circle, to_jsonb(t) AS task FROM tasks t WHERE id BETWEEN $2 AND $3 AND circle = ANY ($1::uuid[]) LIMIT 2

-- name: task_page
-- Newest first, each with how many match from the cursor on. A null filter lets all through.
SELECT t.circle, t.position, to_jsonb(t) AS task, page.total
FROM (
    SELECT id, position, count(*) OVER () AS total FROM tasks
    WHERE circle = ANY ($1::uuid[]) AND state = ANY ($2::text[]) AND spec_seq >= reads_from(circle)
        AND ($3::uuid IS NULL OR $3 IN (assignee, requester, proposer))
        AND ($4::uuid[] IS NULL OR id = ANY ($4))
        AND ($5::bigint IS NULL OR position < $5)
    ORDER BY position DESC LIMIT $6) page
JOIN tasks t USING (id) ORDER BY t.position DESC

-- name: task_history
-- A task's last entries with their words, newest first.
SELECT e.entry, c.words, c.quarantined, c.before_sharing, count(*) OVER () AS total
FROM entries e LEFT JOIN shown_contents c USING (circle, seq)
WHERE e.task = $1 ORDER BY e.seq DESC LIMIT $2
