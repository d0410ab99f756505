-- name: seats
-- An identity's place in its circles: enough to work out its rights. With $2 only in those circles, with $3 only in
-- those that this name may mean, and otherwise in all.
SELECT c.id, c.known AS name, c.head, c.head_hash, c.policy, c.found, c.closed, c.archived, m.roles,
    CASE WHEN c.partner IS NOT NULL THEN i.name || '@' || tenant_name(i.tenant) END AS known_as,
    c.tenant, CASE WHEN c.tenant = i.tenant THEN 0 ELSE shared_at(c.id) END AS reads_from,
    (SELECT coalesce(jsonb_object_agg(r.id, r), '{}') FROM roles r WHERE r.circle = c.id) AS custom_roles
FROM identities i,
    unnest(CASE WHEN $3::text IS NULL THEN coalesce($2::uuid[], some_circles($1, NULL)) ELSE circles_called($1, $3) END) AS wanted (id),
    LATERAL (SELECT roles FROM members WHERE circle = wanted.id AND identity = $1 OFFSET 0) m,
    LATERAL (SELECT *, known_as(circles, i.tenant) AS known FROM circles WHERE id = wanted.id OFFSET 0) c
WHERE i.id = $1 ORDER BY 2

-- name: circles_to_look_in
-- Those in which something may wait for a human: all of hers if she has at most $2, and otherwise the busy ones.
-- Any two of hers are added, so that the queue does not take her for a member of only one circle.
WITH own AS MATERIALIZED (SELECT ids, cardinality(ids) > $2 AS many FROM some_circles($1, $2::integer + 1) AS ids)
SELECT unnest(CASE WHEN many THEN ids[:2] ELSE ids END) FROM own
UNION SELECT circle FROM inbox WHERE (SELECT many FROM own) AND identity = $1
UNION SELECT circle FROM (SELECT DISTINCT circle FROM busy_circles() OFFSET 0) busy
WHERE (SELECT many FROM own) AND (SELECT true FROM members WHERE circle = busy.circle AND identity = $1)

-- name: menu_circles
SELECT unnest(menu_circles($1, $2, $3))

-- name: some_circles
SELECT unnest(some_circles($1, $2))

-- name: circles_called
SELECT unnest(circles_called($1, $2))

-- name: circle_page
-- An identity's circles in order of name, each with how many there are in all. With $3 also the archived ones.
SELECT c.id, count(*) OVER () AS total FROM members m JOIN circles c ON c.id = m.circle
WHERE m.identity = $1 AND ($3 OR NOT c.archived) ORDER BY known_as(c, $2) OFFSET $4 LIMIT $5

-- name: circles_in_common
SELECT id, circles_in_common(id, $2, $3, $4, $5) AS circles FROM unnest($1::uuid[]) AS id

-- name: circles_under_switches
-- The circles whose moderators may resume a tenant's switches: those that are on, or with $2 all. An admin needs none.
SELECT DISTINCT unnest(s.target || some_circles(s.identity, NULL)) FROM identities me, switches s
WHERE me.id = $1 AND NOT me.admin AND s.tenant = me.tenant AND ($2 OR s.resumed_at IS NULL)

-- name: circles_claimed_in
SELECT DISTINCT circle FROM tasks WHERE assignee = ANY ($1::uuid[]) AND state = 'claimed'
