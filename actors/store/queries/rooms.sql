-- name: room_access
-- With the admins who can still sign in at $2.
SELECT found_rooms AS access, ARRAY(
    SELECT name FROM identities i
    WHERE tenant = $1 AND admin AND EXISTS (SELECT FROM tokens WHERE identity = i.id AND coalesce(ends_at > $2, true))
    ORDER BY name) AS admins
FROM tenants WHERE id = $1

-- name: unseated
-- Which of the roles that a join gives someone else took from these identities, and did not give back.
SELECT who, role FROM unnest($2::uuid[]) AS who, unnest(ARRAY['lead-link', 'sponsor']) AS role WHERE CASE
    WHEN EXISTS (SELECT FROM members WHERE circle = $1 AND identity = who AND roles && ARRAY['lead-link', role]) THEN false
    ELSE (
        SELECT kind = 'role.unassigned' AND entry::jsonb ->> 'actor' <> 'system'
            AND (role = 'lead-link' OR entry::jsonb ->> 'actor' <> who::text)
        FROM entries WHERE circle = $1 AND kind IN ('role.assigned', 'role.unassigned')
            AND entry::jsonb -> 'data' @> jsonb_build_object('identity', who, 'role', role) ORDER BY seq DESC LIMIT 1) END

-- name: live_joins
-- The open rooms that an identity is in by a join that has not lapsed by $2, the latest first.
SELECT circle, kind, repo, until_ms FROM members m JOIN rooms r USING (circle) JOIN circles c ON c.id = r.circle,
LATERAL (SELECT (meter ->> 'member_until_ms')::bigint AS until_ms FROM meters WHERE scope = r.circle AND key = m.identity::text) joined
WHERE m.identity = $1 AND until_ms > $2 AND NOT c.closed AND NOT c.archived ORDER BY until_ms DESC

-- name: engaged_members
SELECT identity FROM members WHERE circle = $1 AND member_is_engaged($1, identity)

-- name: circles_with_lapses
-- Those with a membership that has run out by $1, in milliseconds, and either has nothing open or has the mark $2.
SELECT DISTINCT scope FROM (
    SELECT scope, key, (meter ->> 'member_until_ms')::bigint AS until_ms FROM meters
    WHERE due_at <= to_timestamp($1::bigint / 1000.0) AND partition_of(scope) = ANY ($3::integer[])) due
WHERE CASE WHEN until_ms BETWEEN 1 AND $1 THEN until_ms = $2 OR NOT member_is_engaged(scope, key::uuid) END LIMIT 200

-- name: tenant_to_set
-- The caller's own, or for the owner the one named.
SELECT t.id, t.name, t.found_rooms FROM identities me JOIN tenants t
    ON coalesce(t.name = $2, t.id = me.tenant) AND (me.owner OR t.id = me.tenant) WHERE me.id = $1

-- name: set_room_access
-- Every membership by joining is marked with `SHUT_OUT_MS`. Moving `commits` makes each room's actor load its meters again.
WITH changed AS (UPDATE tenants SET found_rooms = $2 WHERE id = $1),
fenced AS (UPDATE circles SET commits = commits + 1 WHERE tenant = $1 AND found RETURNING id)
UPDATE meters SET meter = meter || '{"member_until_ms": 1}', due_at = 'epoch'
WHERE scope IN (SELECT id FROM fenced) AND (meter ->> 'member_until_ms')::bigint > 0

-- name: find_room
-- Notes the join on the way.
UPDATE rooms r SET repo = $3, spellings = ARRAY(SELECT DISTINCT unnest(r.spellings || $4::text[])), joined_at = $5
FROM circles c WHERE r.tenant = $1 AND r.key = $2 AND c.id = r.circle RETURNING c.id, c.name, r.kind, c.closed OR c.archived AS closed

-- name: lock_tenant
SELECT id FROM tenants WHERE id = $1 FOR NO KEY UPDATE

-- name: count_rooms
SELECT count(*) FROM rooms WHERE tenant = $1 AND joined_at > $2::timestamptz - interval '30 days'

-- name: add_room
INSERT INTO rooms (tenant, key, repo, spellings, joined_at, circle, kind, ticket) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)

-- name: rooms_joined
-- Those of a repo's rooms that an identity is in.
SELECT c.id, c.name, r.kind, c.closed OR c.archived AS closed, r.ticket
FROM members m JOIN rooms r USING (circle) JOIN circles c ON c.id = r.circle
WHERE m.identity = $1 AND $2 = ANY (r.spellings) ORDER BY c.name

-- name: open_ticket
SELECT r.repo, r.ticket FROM rooms r JOIN circles c ON c.id = r.circle WHERE r.circle = $1 AND NOT c.closed

-- name: closed_by_pull
SELECT EXISTS (
    SELECT FROM entries WHERE circle = $1 AND kind = 'circle.closed' AND (entry::jsonb #>> '{data,pull}')::bigint = $2)

-- name: posts_by_others
-- In each circle, after a seq, among its last 1,000 entries.
SELECT wanted.circle, count(e.seq), min(e.seq) AS first, max(e.seq) AS last
FROM unnest($2::uuid[], $3::bigint[]) AS wanted (circle, after) LEFT JOIN entries e
    ON e.circle = wanted.circle AND e.seq > greatest(wanted.after, (SELECT head - 1000 FROM circles WHERE id = wanted.circle))
    AND e.kind LIKE 'post.%' AND e.entry::jsonb ->> 'actor' <> $1
GROUP BY wanted.circle

-- name: circles_with_retention
SELECT id, (policy ->> 'retention_days')::integer AS days FROM circles
WHERE partition_of(id) = $1 AND (policy ->> 'retention_days')::integer > 0

-- name: posts_after
-- A page of the posts that still have a body. One is due if it is no younger than $4, and not open.
SELECT seq, at, CASE WHEN at <= $4 THEN NOT post_is_open($1, seq) ELSE false END AS due FROM (
    SELECT seq, (e.entry::jsonb ->> 'at')::timestamptz AS at FROM contents c JOIN entries e USING (circle, seq)
    WHERE circle = $1 AND c.seq > $2 AND e.seq > $2 AND (e.kind || '') LIKE 'post.%' ORDER BY seq LIMIT $3) page
ORDER BY seq

-- name: open_posts
SELECT seq FROM unnest($2::bigint[]) AS seq WHERE post_is_open($1, seq)
