-- name: schema_version
SELECT coalesce(max(version), 0) FROM migrations

-- name: has_tables
SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema())

-- name: catalog_tables
-- Those with the same schema and owner as `migrations`; none if the database holds no room. The reserve is unlogged.
SELECT c.relname AS name, c.oid::regclass::text AS quoted, greatest(c.reltuples, 0)::bigint AS estimated_rows, ARRAY(
    SELECT attname::text FROM pg_attribute
    WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum) AS columns
FROM pg_class c JOIN pg_class m USING (relnamespace, relowner)
WHERE m.oid = to_regclass('migrations') AND c.oid <> m.oid AND c.relkind = 'r' AND c.relpersistence = 'p'
ORDER BY c.relname

-- name: catalog_sequences
SELECT sequencename AS name, last_value FROM pg_sequences WHERE schemaname = current_schema() ORDER BY 1

-- name: catalog_foreign_keys
SELECT conrelid::regclass::text AS "of", quote_ident(conname) AS name, pg_get_constraintdef(k.oid) AS definition
FROM pg_constraint k JOIN pg_namespace n ON n.oid = k.connamespace
WHERE contype = 'f' AND conparentid = 0 AND nspname = current_schema() ORDER BY k.oid

-- name: set_sequences
SELECT count(setval(to_regclass(quote_ident(name)), last_value))
FROM unnest($1::text[], $2::bigint[]) AS saved (name, last_value)

-- name: every_circle
SELECT id FROM circles ORDER BY id

-- name: left_out_of_backup
SELECT seq FROM contents WHERE circle = $1 AND quarantined_at IS NOT NULL AND words = '{}' ORDER BY seq

-- name: end_access_of_humans
WITH invites AS (DELETE FROM invites), links AS (DELETE FROM links), offers AS (DELETE FROM share_offers),
    checkers AS (DELETE FROM checkers), passkeys AS (UPDATE passkeys SET ceiling = NULL)
UPDATE tokens SET ends_at = $1 WHERE identity IN (SELECT id FROM identities WHERE kind = 'human')

-- name: agents_with_tokens
-- Those that are not stopped already. A restore's stop would take the place of one by the agent's own human.
SELECT id, name, tenant FROM identities i
WHERE kind = 'agent' AND EXISTS (SELECT FROM tokens WHERE identity = i.id AND coalesce(ends_at > $1, true))
    AND NOT EXISTS (SELECT FROM switches WHERE target = i.id AND resumed_at IS NULL)
ORDER BY name DESC
