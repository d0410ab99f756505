-- name: vacuums_due
-- The erasures that every open snapshot has seen. Until then, a vacuum would have to keep their dead rows.
SELECT id FROM vacuums_due WHERE age(xmin) > ALL (
    SELECT age(backend_xmin) FROM pg_stat_activity WHERE datname = current_database() AND backend_xmin IS NOT NULL)
ORDER BY id LIMIT $1

-- name: vacuum
-- The tables in which an erasure leaves dead rows, and the statistics that an earlier version kept on content.
-- INDEX_CLEANUP keeps PostgreSQL from skipping the indexes when few rows are dead. Truncating would block commits.
VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) contents, artifacts, receipts, pg_statistic

-- name: vacuums_done
DELETE FROM vacuums_due WHERE id = ANY ($1::bigint[])
