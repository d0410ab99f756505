-- name: artifact_versions
-- Of each artifact named: its first version, its last, its last that can be read, and the one wanted.
SELECT DISTINCT wanted.name, a.id AS artifact, a.version, a.seq, a.author, a.shown
FROM unnest($2::text[], $3::bigint[]) AS wanted (name, version)
CROSS JOIN LATERAL (SELECT id FROM artifacts WHERE circle = $1 AND name = wanted.name LIMIT 1) named
JOIN artifacts a ON a.id = named.id AND a.version = ANY (ARRAY[
    1, wanted.version,
    (SELECT max(version) FROM artifacts WHERE id = named.id),
    (SELECT max(version) FROM artifacts WHERE id = named.id AND shown)])

-- name: artifact
-- One version, by default the last that can be read.
SELECT a.seq, a.version, a.type, a.author, a.at, c.words, c.quarantined, c.before_sharing,
    (SELECT max(version) FROM shown_artifacts WHERE id = a.id AND shown) AS latest
FROM shown_artifacts a LEFT JOIN shown_contents c USING (circle, seq)
WHERE a.id = (SELECT id FROM shown_artifacts WHERE circle = $1 AND name = $2 AND shown LIMIT 1)
    AND coalesce(a.version = $3, a.shown)
ORDER BY a.version DESC LIMIT 1

-- name: artifact_page
SELECT *, count(*) OVER () AS total FROM (
    SELECT DISTINCT ON (name) name, version, type, author, at FROM shown_artifacts WHERE circle = $1 AND shown
    ORDER BY name, version DESC) latest
ORDER BY name OFFSET $2 LIMIT $3

-- name: artifacts_cited
SELECT a.name || '@' || a.version FROM entries e, jsonb_array_elements(e.entry::jsonb #> '{data,cites}') AS cited
JOIN shown_artifacts a ON a.circle = $1 AND a.seq = cited::bigint WHERE e.circle = $1 AND e.seq = $2 AND a.shown
