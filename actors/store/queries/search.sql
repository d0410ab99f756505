-- name: search
-- By the index, for terms that are rare: it stops at $8 hits, and `hits` says if it did. OFFSET 0 keeps that plan.
SELECT circle, seq, hits FROM (
    SELECT circle, seq, count(*) OVER () AS hits FROM (
        SELECT circle, seq FROM (SELECT circle, seq FROM shown_terms WHERE terms @> $2 OFFSET 0) indexed
        WHERE circle = ANY ($1::uuid[]) AND seq > $4 AND seq < $5 LIMIT $8) bounded) hit,
LATERAL (SELECT kind, entry FROM entries WHERE circle = hit.circle AND seq = hit.seq AND hits < $8 UNION ALL
    SELECT $3, '{}' WHERE hits = $8) e
WHERE (e.kind = $3 OR $3 IS NULL) AND (hits = $8 OR $7::text[] = '{}'
    OR (SELECT words FROM shown_contents WHERE circle = hit.circle AND seq = hit.seq) ~* ALL ($7))
ORDER BY CASE WHEN cardinality($1) > 1 THEN e.entry::jsonb ->> 'at' END DESC, seq DESC LIMIT $6

-- name: search_from_the_end
-- For terms that are common, reading backwards is quicker. `|| '{}'` keeps the index out of it.
SELECT wanted.circle, hit.seq FROM unnest($1::uuid[]) AS wanted (circle) CROSS JOIN LATERAL (
    SELECT seq FROM shown_terms c WHERE circle = wanted.circle AND seq > $4 AND seq < $5
        AND (terms || '{}') @> $2
        AND ($3::text IS NULL OR $3 = (SELECT kind FROM entries WHERE circle = c.circle AND seq = c.seq))
        AND ($7::text[] = '{}' OR (SELECT words FROM shown_contents WHERE circle = c.circle AND seq = c.seq) ~* ALL ($7))
    ORDER BY seq DESC LIMIT $6) hit
JOIN entries e ON e.circle = wanted.circle AND e.seq = hit.seq
ORDER BY CASE WHEN cardinality($1) > 1 THEN e.entry::jsonb ->> 'at' END DESC, hit.seq DESC LIMIT $6

-- name: specs_between
-- Where the specs are of the tasks whose id is in a range.
SELECT t.circle, t.spec_seq AS seq FROM tasks t JOIN shown_contents c ON c.circle = t.circle AND c.seq = t.spec_seq
WHERE t.id BETWEEN $2 AND $3 AND t.circle = ANY ($1::uuid[]) AND c.words IS NOT NULL AND c.seq > $4 AND c.seq < $5 LIMIT 5
