-- Who else has held a human's token, and since when. A token that its holder made from it inherits both.
ALTER TABLE tokens ADD COLUMN issuer uuid REFERENCES identities, ADD COLUMN issued_at timestamptz;

-- For earlier tokens the audit list knows it: the last time that someone else made or rotated this identity.
UPDATE tokens t SET (issuer, issued_at) = (
    SELECT a.identity, a.at FROM audit a
    WHERE a.tenant = i.tenant AND a.target = i.id AND a.identity <> i.id AND a.code IS NULL
        AND a.action IN ('create_identity', 'rotate_token')
        AND a.at < coalesce((SELECT created_at FROM tokens WHERE id = t.parent), t.created_at) + interval '2 seconds'
    ORDER BY a.id DESC LIMIT 1)
FROM identities i WHERE i.id = t.identity AND i.kind = 'human' AND coalesce(t.ends_at > now(), true);

-- The hash of the key with which a request that issued a token can be repeated.
ALTER TABLE tokens ADD COLUMN key text;
CREATE INDEX ON tokens (key) WHERE key IS NOT NULL;
ALTER TABLE invites ADD COLUMN key text, ADD COLUMN made_by uuid REFERENCES tokens;

-- A holder names a token by the start of its fingerprint.
CREATE INDEX ON tokens (left(fingerprint, 16));
CREATE INDEX ON machines (left(fingerprint, 16));

DELETE FROM webhooks w WHERE NOT EXISTS (SELECT FROM tokens WHERE identity = w.identity AND coalesce(ends_at > now(), true));
