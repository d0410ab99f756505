-- name: count_agents_of
SELECT count(*) FROM identities WHERE human = $1 AND removed_at IS NULL

-- name: agents_of
SELECT id FROM identities WHERE human = $1 AND removed_at IS NULL

-- name: count_admins
SELECT count(*) FROM identities WHERE tenant = $1 AND admin

-- name: rename_identity
-- Returns nothing if the name is taken. The last five names are kept, so that a machine can follow a rename.
UPDATE identities i SET name = $2, former_names = (name || array_remove(former_names, $2))[:5]
WHERE id = $1 AND NOT EXISTS (SELECT FROM identities WHERE tenant = i.tenant AND name = $2 AND removed_at IS NULL) RETURNING id

-- name: set_human
UPDATE identities SET human = $2 WHERE id = $1

-- name: set_admin
UPDATE identities SET admin = $2 WHERE id = $1

-- name: set_owner
UPDATE identities SET owner = $2, admin = true WHERE id = $1

-- name: circles_beyond_human
-- How many circles this agent is in without its human.
SELECT count(*) FROM members m JOIN identities i ON i.id = m.identity
WHERE i.id = $1 AND NOT EXISTS (SELECT FROM members WHERE circle = m.circle AND identity = i.human)

-- name: what_goes_with
-- An identity, and a human's agents and machines; and the valid tokens that end with them.
WITH going AS (SELECT id, name FROM identities WHERE (id = $1 OR human = $1) AND removed_at IS NULL),
hers AS (SELECT id, name FROM machines WHERE human = $1),
ending AS (
    SELECT id, identity FROM tokens WHERE coalesce(ends_at > $2, true) AND (
        identity = ANY (ARRAY(SELECT id FROM going)) OR given_to = $1 OR machine = ANY (ARRAY(SELECT id FROM hers))))
SELECT ARRAY(SELECT id FROM going ORDER BY id) AS identities, ARRAY(SELECT name FROM going WHERE id <> $1 ORDER BY name) AS agents,
    ARRAY(SELECT id FROM hers ORDER BY name) AS machine_ids, ARRAY(SELECT name FROM hers ORDER BY name) AS machines,
    ARRAY(SELECT id FROM ending) AS tokens,
    ARRAY(SELECT name FROM identities WHERE id = ANY (ARRAY(SELECT identity FROM ending EXCEPT SELECT id FROM going)) ORDER BY name)
        AS also_signed_out

-- name: open_with
-- What these identities have open, in all their circles.
WITH seats AS (SELECT DISTINCT circle FROM members WHERE identity = ANY ($1::uuid[]))
SELECT (SELECT count(*) FROM seats) AS circles,
    (SELECT count(*) FROM seats JOIN reservations USING (circle) WHERE holder = ANY ($1) AND expires_at > $2) AS reservations,
    (SELECT count(*) FROM inbox WHERE identity = ANY ($1) AND reason IN ('ask', 'handoff')) AS asks,
    to_jsonb(ARRAY(
        SELECT jsonb_build_object('circle', circle, 'task', to_jsonb(t) || t.more) FROM seats JOIN tasks t USING (circle)
        WHERE open AND (assignee = ANY ($1) OR requester = ANY ($1)) ORDER BY position)) AS tasks,
    ARRAY(
        SELECT c.name FROM seats JOIN circles c ON c.id = seats.circle WHERE NOT c.found AND NOT EXISTS (
            SELECT FROM members WHERE circle = c.id AND 'lead-link' = ANY (roles) AND identity <> ALL ($1))
        ORDER BY 1) AS leaderless

-- name: remove_identities
-- With all that would let them act again, or would go on naming them as if they were here.
WITH
    invites AS (DELETE FROM invites WHERE human = ANY ($1::uuid[]) OR identities && $1),
    channels AS (DELETE FROM channels WHERE identity = ANY ($1)),
    offers AS (DELETE FROM share_offers WHERE offered_by = ANY ($1)),
    losses AS (DELETE FROM inbox_losses WHERE identity = ANY ($1)),
    switches AS (
        UPDATE switches SET resumed_at = $3, resumed_by = $2, message = NULL WHERE resumed_at IS NULL AND identity = ANY ($1))
UPDATE identities SET removed_at = $3, removed_by = $2, admin = false WHERE id = ANY ($1)

-- name: end_these_tokens
-- And the browsers that were signed in from them. Returns whose they were.
UPDATE tokens SET ends_at = $2
WHERE id = ANY ($1::uuid[]) OR parent = ANY ($1) RETURNING identity

-- name: end_invites_of
DELETE FROM invites WHERE made_by = ANY (ARRAY(SELECT id FROM tokens WHERE identity = $1))

-- name: note_members_due
INSERT INTO members_due (circle, identity, demoted)
SELECT circle, identity, $2 FROM members m JOIN circles c ON c.id = m.circle
WHERE identity = ANY ($1::uuid[]) AND (c.found OR NOT $2) RETURNING circle

-- name: members_due
-- In the circles $1, or in any.
SELECT circle, array_agg(id) AS ids FROM members_due WHERE $1::uuid[] IS NULL OR circle = ANY ($1)
GROUP BY circle ORDER BY random() LIMIT $2

-- name: members_caught_up
DELETE FROM members_due WHERE id = ANY ($1::bigint[])

-- name: directory_news
-- In the shape of `DirectoryNews`. `waiting` has the open asks and handoffs that involve a member who was removed.
WITH changed AS (
    SELECT i.id, i.name, i.removed_by, bool_or(d.demoted) AND NOT i.admin AS demoted
    FROM members_due d JOIN identities i ON i.id = d.identity WHERE d.circle = $1 GROUP BY i.id
), gone AS (SELECT ARRAY(SELECT id FROM changed WHERE removed_by IS NOT NULL) AS ids
), posts AS (
    SELECT seq FROM open_asks WHERE circle = $1
    UNION SELECT seq FROM inbox, gone WHERE circle = $1 AND identity = ANY (ids) AND reason IN ('ask', 'handoff'))
SELECT jsonb_build_object(
    'changed', ARRAY(SELECT to_jsonb(changed) FROM changed ORDER BY id),
    'admins', ARRAY(
        SELECT as_member(i, c.tenant, false) FROM circles c JOIN identities i ON i.tenant = c.tenant
        WHERE c.id = $1 AND c.found AND i.admin ORDER BY i.name),
    'waiting', ARRAY(
        SELECT jsonb_build_object('seq', seq, 'author', e.json -> 'actor', 'is_ask', e.kind = 'post.ask', 'asked', asked)
        FROM posts, gone,
            LATERAL (SELECT kind, entry::jsonb AS json FROM entries WHERE circle = $1 AND seq = posts.seq) e,
            LATERAL (SELECT coalesce(
                nullif(ARRAY(SELECT identity FROM inbox WHERE circle = $1 AND seq = posts.seq AND reason IN ('ask', 'handoff')), '{}'),
                ARRAY(SELECT jsonb_array_elements_text(e.json #> '{data,to}')::uuid)) AS asked) a
        WHERE (asked || (e.json ->> 'actor')::uuid) && ids ORDER BY seq))

-- name: leaderless_circles
-- For an admin: the tenant's circles in which none of its Lead Links is left, or can sign in. With $2, only that one.
SELECT c.id, known_as(c, me.tenant) AS name,
    (SELECT (entry::jsonb ->> 'at')::timestamptz FROM entries WHERE circle = c.id AND seq = c.head) AS since
FROM identities me, circles c
WHERE me.id = $1 AND me.admin AND c.id = ANY (ARRAY(
        SELECT id FROM circles WHERE $2::text IS NULL AND tenant = me.tenant AND unled AND NOT found AND NOT archived
        UNION SELECT id FROM (
            SELECT unnest(some_circles(id, NULL)) AS id FROM identities i
            WHERE $2 IS NULL AND tenant = me.tenant AND kind = 'human'
                AND (SELECT true FROM tokens WHERE identity = i.id AND coalesce(ends_at > $3, true) LIMIT 1) IS NULL) locked_out
        WHERE (SELECT tenant = me.tenant AND NOT found AND NOT archived FROM circles WHERE id = locked_out.id)
        UNION SELECT id FROM circles WHERE $2 IS NOT NULL AND tenant = me.tenant AND $2 IN (name, id::text)
        UNION SELECT id FROM circles shared WHERE partner IS NOT NULL AND partner = me.tenant
            AND coalesce($2 IN (known_as(shared, me.tenant), id::text), NOT archived)))
    AND NOT EXISTS (
        SELECT FROM members m JOIN identities i ON i.id = m.identity
        WHERE m.circle = c.id AND 'lead-link' = ANY (m.roles) AND i.tenant = me.tenant
            AND EXISTS (SELECT FROM tokens WHERE identity = i.id AND coalesce(ends_at > $3, true)))
ORDER BY 2 LIMIT $4

-- name: leavings_pointed_at
SELECT i.id, i.circle, i.seq, i.task, i.at, e.entry::jsonb #>> '{data,identity}' AS who
FROM inbox i JOIN entries e USING (circle, seq)
WHERE i.identity = $1 AND i.reason = 'left' AND i.circle = ANY ($2::uuid[]) ORDER BY i.position

-- name: stopped_by_another
-- Whether a switch that this human did not throw is on for the agent, or for one of its tokens.
SELECT true FROM switches WHERE resumed_at IS NULL AND identity = $1 AND stopped_by <> $2 LIMIT 1
