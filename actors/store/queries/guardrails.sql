-- name: brakes
SELECT brakes($1, $2, NULL)

-- name: share_brakes
-- For a write outside `commit_batch`: no stop can come between this and the end of the transaction.
SELECT share_brakes()

-- name: pull_brakes
-- For one tenant, or with null for all.
SELECT pull_brakes($1)

-- name: stop
-- With its audit row, in one round trip. Returns nothing if this switch is already on.
-- But a stop by an agent's own human gives way to a moderator's, so that she cannot lift that one.
WITH added AS (
    INSERT INTO switches (level, target, name, tenant, identity, reason, stopped_by, message)
    SELECT $1, $2, $3, $4, $5, $6, $7, $8 FROM pull_brakes($4)
    ON CONFLICT (target) WHERE resumed_at IS NULL DO UPDATE
    SET stopped_by = $7, reason = $6, message = coalesce($8, switches.message), stopped_at = clock_timestamp()
    WHERE switches.stopped_by <> $7 AND EXISTS (
        SELECT FROM identities agent JOIN identities her ON her.id = agent.human
        WHERE agent.id = switches.identity AND her.id = switches.stopped_by AND NOT her.admin)
    RETURNING *
), audited AS (
    INSERT INTO audit (at, tenant, identity, action, target)
    SELECT stopped_at, tenant, stopped_by, 'stop_' || level, target FROM added)
SELECT id FROM added

-- name: resume
-- The last round of reminders starts again, because it has passed over the pointers that the switch withheld.
-- With $4, only a stop that the caller made herself ends.
WITH ended AS (
    UPDATE switches SET resumed_at = clock_timestamp(), resumed_by = $2, resumed_epoch = epoch, message = NULL
    FROM pull_brakes($5) AS epoch
    WHERE resumed_at IS NULL AND target IS NOT DISTINCT FROM $1 AND id = coalesce($3, id)
        AND (stopped_by = $2 OR NOT $4) RETURNING switches.*
), restarted AS (
    UPDATE reminders SET position = 0 WHERE after_s = (SELECT max(after_s) FROM reminders) AND EXISTS (SELECT FROM ended)
), audited AS (
    INSERT INTO audit (at, tenant, identity, action, target)
    SELECT resumed_at, tenant, resumed_by, 'resume_' || level, target FROM ended)
SELECT id FROM ended

-- name: switch
SELECT s.level, s.target AS id, switch_name(s) AS name, s.tenant, s.identity, me.owner AS by_owner FROM switches s, identities me
WHERE s.id = $1 AND me.id = $2 AND (me.owner OR coalesce(s.tenant = me.tenant, true))

-- name: stopper
SELECT i.name FROM switches s JOIN identities i ON i.id = s.stopped_by WHERE s.resumed_at IS NULL AND s.target = $1

-- name: switch_targets
-- What a name can mean at a level, with the caller's rank and the circles whose moderators may throw the switch.
-- A token is named by the start of its id, or by its agent.
SELECT me.admin, me.owner, target.* FROM identities me LEFT JOIN LATERAL (
    SELECT t.id, left(t.id::text, 8) AS name, i.tenant, i.id AS identity, i.kind, i.human,
        ARRAY(SELECT circle FROM members WHERE identity = i.id) AS circles
    FROM identities i JOIN tokens t ON t.identity = i.id
    WHERE $2 = 'token' AND i.tenant = me.tenant AND i.removed_at IS NULL AND (
        (length($3) >= 8 AND starts_with(t.id::text, $3)) OR (i.name = $3 AND coalesce(t.ends_at > $4, true)))
    UNION ALL SELECT i.id, i.name, i.tenant, i.id, i.kind, i.human, ARRAY(SELECT circle FROM members WHERE identity = i.id)
    FROM identities i WHERE $2 = 'identity' AND i.tenant = me.tenant AND i.name = $3 AND i.removed_at IS NULL
    UNION ALL SELECT c.id, c.name, c.tenant, NULL, NULL, NULL, ARRAY[c.id] FROM circles c
    WHERE $2 = 'circle' AND c.tenant = me.tenant AND (
        $3 IN (c.name, c.id::text) OR ($3 IS NULL AND c.id IN (SELECT circle FROM members WHERE identity = me.id)))
    UNION ALL SELECT t.id, t.name, t.id, NULL, NULL, NULL, '{}' FROM tenants t
    WHERE $2 = 'tenant' AND (me.owner OR t.id = me.tenant) AND coalesce(t.name = $3, t.id = me.tenant)
) target ON true WHERE me.id = $1 LIMIT 20

-- name: switch_page
-- A tenant's and the server's, newest first; all tenants' for the owner.
-- $5 lists the circles that the caller moderates.
SELECT s.id, s.level, switch_name(s) AS name, shown_name(agent) AS agent, t.name AS tenant, s.reason,
    s.message, shown_name(stopper) AS stopped_by, s.stopped_at, shown_name(resumer) AS resumed_by, s.resumed_at,
    me.owner OR (s.level <> 'server' AND (me.admin OR CASE WHEN agent.human = me.id THEN s.stopped_by = me.id
        ELSE s.target = ANY ($5::uuid[]) OR EXISTS (SELECT FROM members WHERE identity = s.identity AND circle = ANY ($5))
        END)) AS may_resume,
    count(*) OVER () AS total
FROM identities me, switches s LEFT JOIN tenants t ON t.id = s.tenant LEFT JOIN identities agent ON agent.id = s.identity
JOIN identities stopper ON stopper.id = s.stopped_by LEFT JOIN identities resumer ON resumer.id = s.resumed_by
WHERE me.id = $1 AND ($2 OR s.resumed_at IS NULL) AND (me.owner OR s.level = 'server' OR (s.tenant = me.tenant AND (
    me.admin OR s.level = 'tenant' OR agent.human = me.id OR EXISTS (
        SELECT FROM members mine JOIN members theirs USING (circle)
        WHERE mine.identity = me.id AND (theirs.identity = s.identity OR mine.circle = s.target)))))
ORDER BY s.id DESC OFFSET $3 LIMIT $4

-- name: agents_with_pointers
-- In a switch's scope: by tenant, identity or circle, each of which may be null.
SELECT i.tenant, i.id FROM identities i
WHERE i.kind = 'agent' AND i.id = coalesce($2, i.id) AND EXISTS (
    SELECT FROM inbox p JOIN circles c ON c.id = p.circle
    WHERE p.identity = i.id AND c.id = coalesce($3, c.id) AND coalesce($1, c.tenant) IN (c.tenant, c.partner))

-- name: agents_by_one_circle
-- In the same kind of scope. Each agent stands under one of its circles: an unshared, named one, if it has that.
SELECT circle, array_agg(identity) AS agents FROM (
    SELECT DISTINCT ON (m.identity) m.identity, m.circle
    FROM members m JOIN identities i ON i.id = m.identity JOIN circles c ON c.id = m.circle
    WHERE i.kind = 'agent' AND NOT c.closed AND i.id = coalesce($2, i.id) AND c.id = coalesce($3, c.id)
        AND ($3 IS NOT NULL OR i.tenant = coalesce($1, i.tenant))
    ORDER BY m.identity, c.partner IS NOT NULL, c.found, c.name) chosen
GROUP BY circle

-- name: circles_with_claims
-- In the same kind of scope.
SELECT DISTINCT t.circle FROM tasks t JOIN circles c ON c.id = t.circle
WHERE t.expires_at IS NOT NULL AND coalesce($1, c.tenant) IN (c.tenant, c.partner) AND t.assignee = coalesce($2, t.assignee)
    AND t.circle = coalesce($3, t.circle)

-- name: meters
-- All of a scope's, or those with these keys.
SELECT key, meter FROM meters WHERE scope = $1 AND ($2::text[] IS NULL OR key = ANY ($2))

-- name: meters_of
SELECT scope, key, meter FROM meters WHERE scope = ANY ($1::uuid[]) AND key = ANY ($2::text[])

-- name: save_meters
SELECT save_meters($1, $2)

-- name: circles_with_refusals_due
SELECT DISTINCT scope FROM meters WHERE due_at <= $1 AND meter -> 'refusals' <> '{}' AND partition_of(scope) = ANY ($2::integer[]) LIMIT 200

-- name: sweep_talks_across_circles
-- The loop watch's meters of the agents that have heard nothing since $2, in the tenants of the partition $1.
DELETE FROM meters WHERE scope = ANY (ARRAY(SELECT id FROM tenants WHERE partition_of(id) = $1)) AND key <> 'circle'
    AND NOT EXISTS (SELECT FROM jsonb_each(meter -> 'heard') WHERE (value ->> 'at_ms')::bigint > $2)

-- name: sweep_post_counts
-- Counts that are dated in the future, since the database's clock has stepped back, move to this minute.
WITH gone AS (DELETE FROM post_counts WHERE minute < now() - interval '2 hours' OR minute > now() RETURNING *)
INSERT INTO post_counts SELECT circle, date_trunc('minute', now()), sum(posts) FROM gone WHERE minute > now() GROUP BY circle
ON CONFLICT (circle, minute) DO UPDATE SET posts = post_counts.posts + excluded.posts

-- name: speaker
-- What the loop watch needs to know of an identity.
SELECT kind, (SELECT count(*) > 1 FROM (SELECT FROM members WHERE identity = $1 LIMIT 2) m) AS spans_circles
FROM identities WHERE id = $1

-- name: quarantine_due
SELECT circle, seq FROM contents WHERE quarantined_at IS NOT NULL AND quarantined_at <= $1 AND partition_of(circle) = ANY ($2::integer[]) LIMIT 200

-- name: erased_after
-- Whether an entry after $2 erased content with a seq from $3, exclusive, to $4.
SELECT EXISTS (
    SELECT FROM entries, jsonb_array_elements(entry::jsonb #> '{data,seqs}') AS erased
    WHERE circle = $1 AND kind = 'content.erased' AND seq > $2 AND erased::bigint > $3 AND erased::bigint <= $4)

-- name: loops_pointed_at
SELECT i.circle, i.seq, i.at, e.entry::jsonb #> '{data,agents}' AS agents FROM inbox i JOIN entries e USING (circle, seq)
WHERE i.identity = $1 AND i.reason = 'loop' AND i.circle = ANY ($2::uuid[])

-- name: attempts_pointed_at
-- One row for each agent and circle.
SELECT i.circle, e.entry::jsonb ->> 'actor' AS agent, max(i.seq) AS seq, min(i.at) AS at, array_agg(i.id) AS pointers,
    array_agg(e.entry::jsonb #>> '{data,tried}' ORDER BY i.seq) AS tried
FROM inbox i JOIN entries e USING (circle, seq)
WHERE i.identity = $1 AND i.reason = 'attempt' AND i.circle = ANY ($2::uuid[]) GROUP BY 1, 2

-- name: audit
INSERT INTO audit (at, tenant, identity, action, target, label) VALUES ($1, $2, $3, $4, $5, $6)

-- name: audit_refusals
INSERT INTO audit (at, tenant, identity, action, code, times)
SELECT at, tenant, identity, action, code, times FROM jsonb_populate_recordset(NULL::audit, $1) noted
WHERE tenant IS NULL OR EXISTS (SELECT FROM tenants WHERE id = noted.tenant)
ON CONFLICT (at, identity, action, code) WHERE code IS NOT NULL DO UPDATE SET times = audit.times + excluded.times

-- name: audit_page
-- A tenant's rows, and for the owner also those that belong to none.
SELECT a.id, a.at, shown_name(i) AS identity, a.action, a.code, a.times, a.seq, a.label, a.target AS target_id,
    coalesce((SELECT shown_name(t) FROM identities t WHERE id = a.target), (SELECT name FROM circles WHERE id = a.target),
        (SELECT name FROM tenants WHERE id = a.target), (SELECT name FROM machines WHERE id = a.target),
        (SELECT name FROM identities WHERE id = (SELECT identity FROM tokens WHERE id = a.target)),
        a.label, left(a.target::text, 8)) AS target
FROM audit a LEFT JOIN identities i ON i.id = a.identity
WHERE (a.tenant = $1 OR ($2 AND a.tenant IS NULL)) AND ($3::text IS NULL OR i.name = $3)
    AND a.id < coalesce($4, 9223372036854775807) AND coalesce(a.at >= $6 AND a.at < $7, true)
ORDER BY a.id DESC LIMIT $5
