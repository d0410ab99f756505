-- name: set_sensor
-- What the earlier sensor sent goes: no ruling can reach it, and whoever enrols the machine anew must not get to read it.
WITH closed AS (UPDATE prompts SET connection = NULL WHERE machine = $1 AND connection IS NOT NULL),
words AS (DELETE FROM last_words WHERE machine = $1)
UPDATE machines SET sensor = gen_random_uuid(), fingerprint = $2 WHERE id = $1

-- name: machine_named
SELECT id, human FROM machines WHERE tenant = $1 AND name = $2

-- name: machine_of_sensor
SELECT name, human FROM machines WHERE id = $1 AND sensor = $2

-- name: reports_since
SELECT true FROM machines WHERE tenant = $1 AND name = $2 AND reported_at > $3

-- name: rename_machine
UPDATE machines SET name = $2 WHERE id = $1

-- name: remove_machine
-- Returns the identities whose tokens end with it. One statement cannot both update and unlink those, so this is first.
UPDATE tokens SET ends_at = $2, machine = NULL
WHERE machine = $1 OR parent = ANY (ARRAY(SELECT id FROM tokens WHERE machine = $1)) RETURNING identity

-- name: spare_owner
-- Only the owner can end the owner's tokens, so hers outlive a machine that someone else removes.
UPDATE tokens SET machine = NULL WHERE machine = $1 AND identity = (SELECT id FROM identities WHERE owner AND id <> $2)
RETURNING identity

-- name: unbind_humans
UPDATE tokens t SET machine = NULL FROM identities i WHERE t.machine = $1 AND i.id = t.identity AND i.kind = 'human'
RETURNING identity

-- name: delete_machine
-- Its audit rows keep its label. Returns the checkers that go with it.
WITH labelled AS (UPDATE audit SET label = $2 WHERE target = $1), deleted AS (DELETE FROM machines WHERE id = $1)
SELECT id FROM checkers WHERE machine = $1

-- name: report_fleet
-- Returns nothing if the sensor's token has been replaced. A minute keeps its highest load.
-- Otherwise it says whether the sessions that wait have changed.
WITH reported AS (
    UPDATE machines SET reported_at = $3, sessions = $4, load = $5 WHERE id = $1 AND sensor = $2 RETURNING id
), kept AS (
    INSERT INTO machine_load
    SELECT id, date_trunc('minute', $3::timestamptz), l.cpu, l.ram, l.tokens_per_minute
    FROM reported, jsonb_populate_record(NULL::machine_load, $5) l WHERE $5 IS NOT NULL
    ON CONFLICT (machine, minute) DO UPDATE
    SET cpu = greatest(machine_load.cpu, excluded.cpu), ram = greatest(machine_load.ram, excluded.ram),
        tokens_per_minute = greatest(machine_load.tokens_per_minute, excluded.tokens_per_minute))
SELECT jsonb_path_query_array(m.sessions, '$[*] ? (@.state == "waiting")') <> jsonb_path_query_array($4, '$[*] ? (@.state == "waiting")')
FROM reported JOIN machines m USING (id)

-- name: sweep_load
DELETE FROM machine_load WHERE minute < $1

-- name: fleet
SELECT name, (SELECT name FROM identities WHERE id = m.human) AS human, reported_at, load, sessions, count(*) OVER () AS total
FROM machines m WHERE tenant = $1
ORDER BY reported_at IS NULL, name LIMIT $2

-- name: load_of
SELECT date_bin('5 minutes', minute, 'epoch') AS at, round(avg(cpu)::numeric, 1)::float AS cpu,
    round(avg(ram)::numeric, 1)::float AS ram, avg(tokens_per_minute)::integer AS tokens_per_minute,
    jsonb_build_object('cpu', max(cpu), 'ram', max(ram), 'tokens_per_minute', max(tokens_per_minute)) AS peak
FROM machine_load WHERE machine = $1 AND minute >= $2 GROUP BY 1 ORDER BY 1

-- name: recent_posts
-- Among a circle's entries after a seq, with the author of what each replies to.
SELECT e.kind, e.json ->> 'actor' AS author, e.json #> '{data,to}' AS named, (
    SELECT entry::jsonb ->> 'actor' FROM entries WHERE circle = $1 AND seq = (e.json #>> '{data,reply_to}')::bigint
) AS replied_to
FROM (SELECT kind, entry::jsonb AS json FROM entries WHERE circle = $1 AND seq > $2 AND kind LIKE 'post.%') e
WHERE (e.json ->> 'at')::timestamptz > $3

-- name: agents_foreign_to_machine
-- Those of these names that cannot run on it: its human is not theirs, is no admin, and was never given a token of theirs.
SELECT i.name FROM machines m JOIN identities h ON h.id = m.human JOIN identities i ON i.tenant = m.tenant
WHERE m.id = $1 AND NOT h.admin AND i.name = ANY ($2::text[]) AND i.removed_at IS NULL AND i.human <> h.id
    AND NOT EXISTS (SELECT FROM tokens WHERE identity = i.id AND (given_to = h.id OR machine = m.id))

-- name: renamed_on_machine
-- A session goes by the name that its agent had when it started. These are the machine's agents' earlier names.
SELECT former, i.name FROM machines m JOIN identities i ON i.tenant = m.tenant, unnest(i.former_names) AS former
WHERE m.id = $1 AND i.former_names && $2::text[] AND i.kind = 'agent' AND i.removed_at IS NULL AND former = ANY ($2)
    AND NOT EXISTS (SELECT FROM identities WHERE tenant = m.tenant AND name = former AND removed_at IS NULL)
