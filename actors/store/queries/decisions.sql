-- name: decisions_between
-- Entries of these kinds, in the tenant's circles and in the circles $2, in order of time, after the place $4 to $6.
SELECT e.entry::jsonb ->> 'at' AS at, e.circle, e.seq, known_as(c, $1) AS name, e.entry::jsonb ->> 'actor' AS actor,
    (SELECT shown_name(i) FROM identities i WHERE id = (e.entry::jsonb #>> '{data,issuer}')::uuid) AS issuer,
    EXISTS (SELECT FROM verifications WHERE circle = c.id AND fault IS NOT NULL) AS broken
FROM entries e JOIN circles c ON c.id = e.circle
WHERE e.kind NOT LIKE 'post.%' AND (e.kind || '') = ANY ($3::text[]) AND (c.tenant = $1 OR c.id = ANY ($2::uuid[]))
    AND ((e.entry::jsonb ->> 'at') COLLATE "C", e.circle, e.seq) > ($4::text COLLATE "C", $5::uuid, $6::bigint)
    AND (e.entry::jsonb ->> 'at') COLLATE "C" < $7::text
ORDER BY (e.entry::jsonb ->> 'at') COLLATE "C", e.circle, e.seq LIMIT $8
