-- Finding the few circles that a read concerns, among the thousands that one human may be in.
DROP INDEX members_identity_idx, circles_tenant_idx1;
CREATE INDEX ON members (identity, circle);
CREATE INDEX ON circles (tenant, name) WHERE NOT found AND NOT archived;
CREATE INDEX ON circles (tenant, name) WHERE found AND NOT closed AND NOT archived;
CREATE INDEX ON identities (tenant) WHERE kind = 'human';

-- Whether no human of the circle's own tenant is its Lead Link. Each commit that changes the members sets it.
ALTER TABLE circles ADD COLUMN unled boolean NOT NULL DEFAULT false;
UPDATE circles c SET unled = true WHERE NOT EXISTS (
    SELECT FROM members m JOIN identities i ON i.id = m.identity
    WHERE m.circle = c.id AND 'lead-link' = ANY (m.roles) AND i.tenant = c.tenant AND i.kind = 'human');
CREATE INDEX ON circles (tenant) WHERE unled AND NOT found AND NOT archived;
