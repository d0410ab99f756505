-- The last epoch that concerned the whole server, and the last that concerned each tenant.
-- They are not in `tenants`, because a stop must not wait for whoever has locked that row.
ALTER TABLE brake_epoch ADD COLUMN of_server bigint NOT NULL DEFAULT 0;
CREATE TABLE tenant_epochs (
    tenant uuid PRIMARY KEY,
    epoch bigint NOT NULL
);
DROP FUNCTION IF EXISTS pull_brakes();  -- its signature changes

-- The first hex digit of an id, as in bus/transport/subjects.py. Hosts share their jobs by it.
CREATE FUNCTION partition_of(id uuid) RETURNS integer LANGUAGE sql IMMUTABLE RETURN get_byte(uuid_send(id), 0) / 16;
CREATE INDEX ON circles (partition_of(id));

-- How long the log was at its last full check. That decides when the next is due.
ALTER TABLE verifications ADD COLUMN full_size bigint NOT NULL DEFAULT 0;
UPDATE verifications SET full_size = size WHERE full_at IS NOT NULL;

-- For what the jobs ask again and again.
CREATE INDEX ON verifications (circle) WHERE fault IS NOT NULL;
CREATE INDEX ON open_asks (at);
CREATE INDEX ON contents (quarantined_at) WHERE quarantined_at IS NOT NULL;
