-- name: add_link
INSERT INTO links VALUES ($1, $2, $3, $4, $5)

-- name: redeem_link
-- Deleting the link is what makes it single-use. The session can do no more than the token that asked for it.
-- It hangs on a terminal's token, also if a browser asked, and lasts no longer than that.
WITH taken AS (DELETE FROM links WHERE fingerprint = $1 AND expires_at > $2 RETURNING token, enrols, vouched), session AS (
    INSERT INTO tokens (identity, fingerprint, ceiling, parent, ends_at, issuer, issued_at, device, from_browser)
    SELECT t.identity, $3, t.ceiling, terminal.id, least(terminal.ends_at, $4), t.issuer, t.issued_at, $5, t.from_browser
    FROM taken JOIN tokens t ON t.id = taken.token JOIN tokens terminal ON terminal.id = coalesce(t.parent, t.id)
    WHERE coalesce(t.ends_at > $2, true) RETURNING id, identity
), enrolling AS (INSERT INTO enrolments SELECT id, vouched, $6 FROM session, taken WHERE enrols)
SELECT id, identity FROM session

-- name: replace_browser
-- Ends the session with the fingerprint $1. Its push goes on under the session $2, if that is of the same human, $3.
WITH ended AS (UPDATE tokens SET ends_at = $4 WHERE fingerprint = $1 AND parent IS NOT NULL RETURNING id)
UPDATE channels SET browser = $2 WHERE browser IN (TABLE ended) AND identity = $3

-- name: end_oldest_browsers
UPDATE tokens SET ends_at = $4 WHERE id IN (
    SELECT id FROM tokens WHERE identity = $1 AND parent IS NOT NULL AND ends_at > $2 ORDER BY created_at DESC OFFSET $3)

-- name: account
SELECT
    to_jsonb(ARRAY(
        SELECT jsonb_build_object('id', left(id::text, 8), 'since', created_at, 'ends_at', ends_at, 'this', id = $2,
            'device', device)
        FROM tokens WHERE identity = $1 AND parent IS NOT NULL AND ends_at > $3 ORDER BY created_at DESC)) AS browsers,
    (SELECT to_jsonb(w) FROM (
        SELECT url, called_at, outcome FROM channels WHERE identity = $1 AND browser IS NULL) w) AS webhook
