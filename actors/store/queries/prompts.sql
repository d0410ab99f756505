-- name: whose_machine
SELECT m.name AS machine, i.name AS human, i.id AS human_id FROM machines m JOIN identities i ON i.id = m.human
WHERE m.id = $1 AND m.sensor = $2

-- name: agent_with_token
SELECT i.id FROM tokens t JOIN identities i ON i.id = t.identity
WHERE t.fingerprint = $1 AND i.tenant = $2 AND i.kind = 'agent' AND coalesce(t.ends_at > $3, true)

-- name: count_open_prompts
SELECT count(*) FROM prompts WHERE machine = $1 AND connection IS NOT NULL AND id <> $2

-- name: open_prompt
-- Returns nothing if the id belongs to another prompt.
INSERT INTO prompts (id, machine, agent, client, repo, human, hash, shown, opened_at, connection)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
ON CONFLICT (id) DO UPDATE SET connection = $10, closed_at = NULL
WHERE (prompts.machine, prompts.agent, prompts.hash) IS NOT DISTINCT FROM ($2, $3, $7) RETURNING ruling

-- name: trim_prompts
DELETE FROM prompts WHERE machine = $1 AND connection IS NULL AND unrecorded IS NULL
    AND opened_at <= (SELECT opened_at FROM prompts WHERE machine = $1 ORDER BY opened_at DESC OFFSET $2 LIMIT 1)

-- name: close_prompt
UPDATE prompts SET connection = NULL, closed_at = $3 WHERE id = $1 AND connection = $2 RETURNING true

-- name: connected_prompts
SELECT p.id, p.connection, m.tenant, p.ruling IS NOT NULL AS ruled
FROM prompts p JOIN machines m ON m.id = p.machine WHERE p.connection IS NOT NULL AND partition_of(p.id) = ANY ($1::integer[])

-- name: own_prompts
-- Those on a human's machines whose id is in a range, also if they wait no longer. $2 is her token.
SELECT p.id, p.agent, i.name AS agent_name, m.name AS machine, p.client, p.repo, p.opened_at, p.hash, p.shown,
    speaks_for($2, m, p.human) AS readable, p.ruling ->> 'verdict' AS verdict, p.connection IS NOT NULL AS connected
FROM prompts p JOIN machines m ON m.id = p.machine JOIN identities i ON i.id = p.agent
WHERE p.id BETWEEN $3 AND $4 AND m.human = $1 LIMIT 2

-- name: waiting_prompts
-- The same for all that wait, oldest first. With $3, only those of that circle's members; with $4, only those agents'.
SELECT p.id, p.agent, i.name AS agent_name, m.name AS machine, p.client, p.repo, p.opened_at, p.hash, p.shown,
    speaks_for($2, m, p.human) AS readable, count(*) OVER () AS total
FROM machines m JOIN prompts p ON p.machine = m.id JOIN identities i ON i.id = p.agent
WHERE m.human = $1 AND p.connection IS NOT NULL AND p.ruling IS NULL AND coalesce(p.agent = ANY ($4::uuid[]), true)
    AND ($3::uuid IS NULL OR EXISTS (SELECT FROM members WHERE circle = $3 AND identity = p.agent))
ORDER BY p.opened_at LIMIT $5

-- name: sessions_waiting
-- Those that a sensor saw waiting after $2, and that have no prompt which is open, or was until $3.
SELECT m.name AS machine, s.id, s.identity, i.id AS agent, s.client, s.repo, s.since
FROM machines m CROSS JOIN jsonb_to_recordset(m.sessions)
    AS s (id text, identity text, client text, repo text, state text, since timestamptz)
LEFT JOIN identities i ON i.tenant = m.tenant AND i.name = s.identity AND i.removed_at IS NULL
WHERE m.human = $1 AND m.reported_at > $2 AND s.state = 'waiting'
    AND NOT EXISTS (SELECT FROM prompts WHERE agent = i.id AND machine = m.id AND connection IS NOT NULL)
    AND NOT EXISTS (SELECT FROM prompts WHERE closed_at > $3 AND agent = i.id AND machine = m.id)
    AND ($4::uuid IS NULL OR EXISTS (SELECT FROM members WHERE circle = $4 AND identity = i.id))
    AND ($5::uuid[] IS NULL OR i.id IS NULL OR i.id = ANY ($5))

-- name: rule_on_prompt
-- Returns nothing if it has been decided, or waits no longer.
UPDATE prompts p SET ruling = $2, passkey = $3,
    unrecorded = (SELECT jsonb_object_agg(id, circle) FROM tasks WHERE assignee = p.agent AND state = 'claimed')
WHERE id = $1 AND ruling IS NULL AND connection IS NOT NULL RETURNING true

-- name: unrecorded_rulings
-- All, or only that of one prompt.
SELECT id, agent, human, hash, ruling ->> 'verdict' AS verdict, passkey, unrecorded FROM prompts
WHERE unrecorded IS NOT NULL AND id = coalesce($1, id) LIMIT $2

-- name: ruling_recorded
UPDATE prompts SET unrecorded = nullif(unrecorded - $2::text, '{}') WHERE id = $1

-- name: keep_last_words
INSERT INTO last_words SELECT $1, $2, $3, $4, $5 WHERE EXISTS (SELECT FROM tasks WHERE assignee = $1 AND state = 'claimed')
ON CONFLICT (agent) DO UPDATE SET machine = $2, human = $3, text = $4, at = $5

-- name: last_words_of
SELECT w.agent, w.text, w.at FROM last_words w JOIN machines m ON m.id = w.machine
WHERE w.agent = ANY ($1::uuid[]) AND speaks_for($2, m, w.human)

-- name: erase_prompts
WITH words AS (DELETE FROM last_words WHERE at < $1) DELETE FROM prompts WHERE opened_at < $1
