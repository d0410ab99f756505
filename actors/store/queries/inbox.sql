-- name: inbox_page
-- Here and below, the last argument lists circles to leave out: those that are stopped.
SELECT position, id, circle, seq, reason, task FROM inbox WHERE identity = $1 AND position > $2 AND circle <> ALL ($4::uuid[])
ORDER BY position LIMIT $3

-- name: inbox_counts
SELECT (SELECT count(*) FROM inbox WHERE identity = $1 AND circle <> ALL ($2::uuid[])) AS total,
    coalesce((SELECT dropped FROM inbox_losses WHERE identity = $1), 0) AS dropped

-- name: pointers_at
-- The pointers that some entries made and that are still open.
SELECT identity, id, circle, seq, reason, task FROM inbox WHERE circle = $1 AND seq = ANY ($2::bigint[])
ORDER BY position

-- name: reminder_rounds
SELECT after_s, position FROM reminders ORDER BY after_s

-- name: pointers_to_remind_of
-- After a position, and up to the first that is too young: one dated between $2 and $3. One that is dated later than
-- that was made before the clock stepped back.
SELECT i.tenant, p.position, p.identity, p.id, p.circle, p.seq, p.reason, p.task FROM (
    SELECT *, bool_and(at <= $2 OR at > $3) OVER (ORDER BY position) AS due
    FROM (SELECT * FROM inbox WHERE position > $1 ORDER BY position LIMIT $4) page) p
JOIN identities i ON i.id = p.identity WHERE p.due ORDER BY p.position

-- name: save_reminder_round
-- Unless a resume has sent the round back meanwhile.
UPDATE reminders SET position = $3 WHERE after_s = $1 AND position = $2

-- name: dismiss
-- By id, or all of one circle up to a seq.
WITH gone AS (
    DELETE FROM inbox WHERE identity = $1 AND (id = ANY ($2::text[]) OR (circle = $3 AND seq <= $4))
        AND circle <> ALL ($5::uuid[])
    RETURNING 1)
SELECT count(*) FROM gone

-- name: dismiss_losses
DELETE FROM inbox_losses WHERE identity = $1 RETURNING dropped
