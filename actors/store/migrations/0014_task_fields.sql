-- The fields of a task that no query filters by. A new one then needs no migration.
ALTER TABLE tasks ADD COLUMN more jsonb NOT NULL DEFAULT '{}';
