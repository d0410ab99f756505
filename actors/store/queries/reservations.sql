-- name: reservations_nearby
-- In the shape of `Nearby`. `tenants` are those whose members can read it: a guest cannot, if it is from before the sharing.
SELECT r.circle, r.seq, r.holder, r.shared, r.expires_at, s.words::jsonb -> 'paths' AS paths,
    array_remove(ARRAY[c.tenant, CASE WHEN r.seq > shared_at(c.id) THEN c.partner END], NULL) AS tenants,
    as_member(i, c.tenant, c.partner IS NOT NULL) ->> 'name' AS holder_name
FROM (SELECT * FROM reservations_nearby($1, $2) LIMIT $3) r
JOIN shown_contents s USING (circle, seq) JOIN circles c ON c.id = r.circle JOIN identities i ON i.id = r.holder
ORDER BY r.circle, r.seq

-- name: readable_circles
-- Which of these circles each of these identities has a role to read, and its name for them. Built-in roles all read.
SELECT m.identity, m.circle, known_as(c, i.tenant) AS name
FROM members m JOIN circles c ON c.id = m.circle JOIN identities i ON i.id = m.identity
WHERE m.identity = ANY ($1::uuid[]) AND m.circle = ANY ($2::uuid[])
    AND NOT m.roles <@ ARRAY(SELECT id::text FROM roles WHERE circle = m.circle AND 'read' <> ALL (rights))
